//! Reads a `.shapes` file, in which each line is an f32 GEMM: `M N K`.

use kernmark_gemm_problem::Gemm;
use kernmark_plugin_api::{
    About, DataType, Error, Input, Level, Log, Plugin, Problem, Problems, Result, Setup, Source, export,
};

export!(source: Shapes);

const NAME: &str = "my-project";

struct Shapes {
    log: Log,
}

impl Plugin for Shapes {
    fn about() -> About {
        About::new(NAME, env!("CARGO_PKG_VERSION"), "Reads GEMMs from .shapes files")
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self { log: setup.log()? })
    }
}

impl Source for Shapes {
    fn recognises(&mut self, input: &Input) -> Result<bool> {
        Ok(input.path().is_some() && input.name.ends_with(".shapes"))
    }

    fn read(&mut self, input: &Input, problems: &mut Problems) -> Result<()> {
        let path = input.path().ok_or_else(|| Error::input("expected a file"))?;
        let text = std::fs::read_to_string(path).map_err(|error| Error::input(error).at(&input.name))?;
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            let origin = format!("{}:{number}", input.name);
            if line.starts_with('#') {
                self.log.write(Level::Normal, format_args!("{origin}: {line}"));
            } else {
                let problem = parse(line).map_err(|error| error.at(&origin))?;
                problems.push(Problem { origin: origin.into(), ..problem })?;
            }
        }
        Ok(())
    }
}

fn parse(line: &str) -> Result<Problem> {
    let sizes: Result<Vec<u64>, _> = line.split_whitespace().map(str::parse).collect();
    match sizes.as_deref() {
        Ok(&[m, n, k]) => Gemm::new(m, n, k, DataType::F32).problem(),
        _ => Err(Error::input("expected three sizes, as in `64 64 128`")),
    }
}

#[cfg(test)]
mod tests {
    use kernmark_plugin_kit::{Host, read_problems};

    use super::*;

    #[test]
    fn a_line_is_a_problem_a_comment_or_an_error() -> Result<()> {
        let host = Host::new()?;
        let mut source = host.create::<Shapes>(&[])?;
        let file = host.out_dir().join("test.shapes");

        std::fs::write(&file, "# small\n2 3 4\n")?;
        let keys: Vec<_> = read_problems(&mut source, &file)?.into_iter().map(|problem| problem.key).collect();
        assert_eq!(keys, ["gemm-f32-NN-2x3x4"]);
        assert!(host.messages()[0].1.ends_with("test.shapes:1: # small"));

        std::fs::write(&file, "2 3 4\n2 3\n")?;
        assert!(read_problems(&mut source, &file).unwrap_err().message.contains("test.shapes:2: expected three"));
        Ok(())
    }
}
