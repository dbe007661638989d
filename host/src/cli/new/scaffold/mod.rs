//! `kernmark new kernel --from FILE` writes a kernel file for the functions in a source.
//!
//! The source is preprocessed into a [`Program`]. `candidate.rs` finds its launchers, kernels and references, and
//! `group.rs` chooses those of one operation. `problem.rs` and `launch.rs` work out the keys, and `document.rs` writes
//! them. All of this goes by tokens and names, so what it can't be sure of is left for the user to fill in.

mod arithmetic;
mod candidate;
mod code;
mod document;
mod fit;
mod geometry;
mod group;
mod launch;
mod names;
mod preprocess;
mod problem;
mod program;
mod types;
mod usage;

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use kernmark_expr::PLACEHOLDER;

use self::candidate::{Omission, Role};
use self::document::{Line, quoted};
use self::group::Group;
use self::preprocess::{Preprocessed, preprocess};
use self::program::{Program, Routine, declared_names};
use crate::cli::print_line;
use crate::error::{At, Result, bail_input};

/// The headers that the run-time compiler has too.
#[rustfmt::skip]
const COMMON_HEADERS: [&str; 10] = [
    "cuda_runtime.h", "cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h", "math.h", "cmath", "stdint.h", "cstdint", "float.h",
    "cfloat",
];

pub struct Request<'a> {
    pub source: &'a Path,
    pub name: Option<&'a str>,
    pub include: &'a [PathBuf],
    pub defines: &'a [String],
}

/// A kernel file's text, and what to tell the user about it.
struct Scaffold {
    text: String,
    findings: Vec<String>,
}

impl Request<'_> {
    pub fn run(&self) -> Result<()> {
        let preprocessed = preprocess(self.source, self.include, self.defines)?;
        let name = self.name()?;
        let Scaffold { text, findings } = self.scaffold(name, &preprocessed)?;
        let file = format!("{name}.toml");
        match File::create_new(&file) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail_input!(
                    "`{file}` exists already; move it away, or give a name, as in `new kernel NAME --from FILE`"
                )
            }
            created => created.and_then(|mut created| created.write_all(text.as_bytes())).at(&file)?,
        }
        print_line(format_args!("Created {file}.\n"))?;
        for finding in findings {
            print_line(finding)?;
        }
        print_next_steps(&file, &text)
    }

    /// The kernel file's name, without its ending.
    fn name(&self) -> Result<&str> {
        let Some(name) = self.name else { return utf8(Path::new(self.source.file_stem().unwrap_or_default())) };
        let name = name.strip_suffix(".toml").unwrap_or(name);
        if name.is_empty() || name.contains('/') {
            bail_input!("`{name}` is no file name; the kernel file is written in the current folder, as NAME.toml");
        }
        Ok(name)
    }

    fn scaffold(&self, name: &str, preprocessed: &Preprocessed) -> Result<Scaffold> {
        let program = Program::new(&preprocessed.text);
        let (candidates, mut omissions) = candidate::find(&program);
        let Some(group) = Group::best(&program, &candidates, name) else {
            let details = [omission_lines(&omissions), missing_header_lines(preprocessed)].concat();
            bail_input!(
                "{}: found no kernel or launcher that writes through a pointer; give the file that defines them{}",
                self.source.display(),
                details.iter().map(|line| format!("\n{line}")).collect::<String>()
            );
        };
        let is_common = |header: &String| COMMON_HEADERS.contains(&header.trim_matches(['"', '<', '>']));
        let has_host_function = program.routines.iter().any(|it| !it.is_kernel() && !it.has_specifier("__device__"));
        let needs_nvcc = has_host_function || !preprocessed.other_headers.iter().all(is_common);
        let op = name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
        let text = document::text(&op, self.code_lines()?, needs_nvcc, &group, &program);

        let fits = group.solutions.iter().chain([&group.reference]);
        let used: Vec<_> = fits.flat_map(|fit| program.reached_from(fit.candidate.routine)).collect();
        omissions.retain(|(routine, _)| used.iter().all(|it| it.index != routine.index));
        omissions.extend(group.omissions.iter().cloned());
        let parts = [
            found_lines(&group),
            omission_lines(&omissions),
            missing_header_lines(preprocessed),
            constant_lines(&program, &used),
        ];
        Ok(Scaffold { text, findings: parts.concat() })
    }

    fn code_lines(&self) -> Result<Vec<Line>> {
        let array = |items: Vec<String>| toml::Value::from(items).to_string();
        let mut lines = vec![Line::new("source", quoted(utf8(self.source)?))];
        if !self.include.is_empty() {
            let folders = self.include.iter().map(|folder| utf8(folder).map(String::from));
            lines.push(Line::new("include", array(folders.collect::<Result<_>>()?)));
        }
        if !self.defines.is_empty() {
            lines.push(Line::new("options", array(self.defines.iter().map(|it| format!("-D{it}")).collect())));
        }
        Ok(lines)
    }
}

fn utf8(path: &Path) -> Result<&str> {
    match path.to_str() {
        Some(text) => Ok(text),
        None => bail_input!("{}: a kernel file can't hold this path, which is not UTF-8; rename it", path.display()),
    }
}

fn found_lines(group: &Group) -> Vec<String> {
    let reference = group.reference.candidate;
    let remark = if reference.role == Role::Native { "" } else { ", since no C function fits" };
    let mut lines = vec![format!("Reference: {}{remark}", reference.routine.qualified_name())];
    for (title, role) in [("Launchers", Role::Launcher), ("Kernels", Role::Kernel)] {
        let own = group.solutions.iter().map(|fit| fit.candidate).filter(|candidate| candidate.role == role);
        let names: Vec<_> = own.map(|candidate| candidate.routine.qualified_name()).collect();
        if !names.is_empty() {
            lines.push(format!("{title}: {}", names.join(", ")));
        }
    }
    lines
}

fn omission_lines(omissions: &[Omission]) -> Vec<String> {
    let mut by_reason = IndexMap::<_, Vec<_>>::new();
    for (routine, reason) in omissions {
        by_reason.entry(reason).or_default().push(routine.qualified_name());
    }
    by_reason.iter().map(|(reason, names)| format!("Left out: {} ({reason})", names.join(", "))).collect()
}

fn missing_header_lines(preprocessed: &Preprocessed) -> Vec<String> {
    let is_own = |header: &&String| {
        let name = header.trim_matches('"');
        header.starts_with('"')
            && !COMMON_HEADERS.contains(&name)
            && !name.starts_with("kernmark")
            && !name.starts_with("cuda")
    };
    let missing = preprocessed.other_headers.iter().filter(is_own);
    missing
        .map(|header| format!("Not found: the header {header}; if it is your own, give its folder with -I"))
        .collect()
}

/// Only the user knows what belongs in `__constant__` memory that the host fills.
fn constant_lines(program: &Program, used: &[&Routine]) -> Vec<String> {
    let unset = program.globals.iter().filter(|it| it.contains(&"__constant__") && !it.contains(&"="));
    let is_open = |name: &&str| {
        let users: Vec<_> = used.iter().filter(|routine| routine.body.contains(name)).collect();
        !users.is_empty() && users.iter().all(|routine| !routine.is_on_host())
    };
    let names = unset.flat_map(|declaration| declared_names(declaration)).filter(is_open);
    names.map(|name| format!("Not set: the __constant__ `{name}`; add `constants.{name}` to its kernels")).collect()
}

fn print_next_steps(file: &str, text: &str) -> Result<()> {
    let placeholder = quoted(PLACEHOLDER);
    let open: Vec<_> = text.lines().enumerate().filter(|(_, line)| line.contains(&placeholder)).collect();
    if open.is_empty() {
        print_line("\nNothing is left to fill in. Check the sizes and the values, and then run:\n")?;
    } else {
        print_line(format_args!(
            "\nFill in each {placeholder}. A shape has a size for each axis, as in [\"rows\", \"2 * cols\"].\n"
        ))?;
        for (index, line) in open {
            print_line(format_args!("  line {}: {}", index + 1, line.split(' ').next().unwrap_or_default()))?;
        }
        print_line("\nCheck the sizes and the values, and then run:\n")?;
    }
    let path = if file.starts_with('-') { format!("./{file}") } else { file.into() };
    print_line(format_args!("  kernmark run {}", shlex::try_quote(&path).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn text_for(source: &str) -> Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, source).unwrap();
        let request = Request { source: file.path(), name: None, include: &[], defines: &[] };
        Ok(request.scaffold("op", &preprocess(file.path(), &[], &[])?)?.text)
    }

    #[test]
    fn macros_and_conditions_choose_the_types_and_make_functions() {
        let text = text_for(
            "#define V (1 << 3)\n#define LOOP LOOP LOOP\n\
             #if defined(NO) || V * 2 != 16\ntypedef float real;\n#elif !defined NO && V > 7\nusing real = __half;\n\
             #else\ntypedef double real;\n#endif\n\
             #define KERNEL(name, ...) \\\n __global__ void name##_kernel(__VA_ARGS__)\n\
             KERNEL(twice, real* y, size_t n) { int i = blockIdx.x * V + threadIdx.x; if (i < n) y[i] *= 2; LOOP; }",
        );
        let text = text.unwrap();
        assert!(text.contains(r#"tensors.y = { type = "f16", shape = ["n"], access = "read-write" }"#), "{text}");
        assert!(text.contains(r#"entry = "twice_kernel""#) && !text.contains("nvcc"), "{text}");
    }

    #[test]
    fn a_kernel_takes_its_grid_from_its_launch_or_else_from_its_bounds() {
        let kernel = "__global__ void k(float* y, int h, int w) { extern __shared__ float s[];\n\
                      int c = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;\n\
                      if (r < h && c < 2 * w) y[r * w + c] = 0; }";
        let guessed = text_for(kernel).unwrap();
        assert!(guessed.contains(r#"grid = ["ceil_div(2 * w, 16)", "ceil_div(h, 16)"]"#), "{guessed}");
        assert!(guessed.contains(r#"shared = "?""#), "{guessed}");
        let main = "int main() { int H = 1 << 4, W = 50; dim3 b(32, 4), g((W + b.x - 1) / b.x, cdiv(H, b.y));\n\
                    k<<<g, b, W * sizeof(float)>>>(y, H, W); }";
        let launched = text_for(&format!("{kernel}{main}")).unwrap();
        for line in ["h = 16, w = 50", r#"["(w + 32 - 1) / 32", "ceil_div(h, 4)"]"#, "[32, 4]", r#""w * 4""#] {
            assert!(launched.contains(line), "{launched}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_source_gives_toml_or_an_error(
            kernel in "(blockIdx.x| y| i| n|[()\\[\\]<>=*&+.,;{}]| if| else|_cast| 1){0,16}",
            host in "(k<<<|>>>\\(| y| n| dim3| switch| case|\n#if |\n#define n|[()<>=#,;{}]| 1|\n){0,16}",
        ) {
            let kernel = format!("__global__ void k(float* y, int n) {{ y[i] = 0; {kernel} }}");
            for function in ["void f(float* y, int n)", "int main()"] {
                if let Ok(text) = text_for(&format!("{kernel} {function} {{ {host} }}")) {
                    prop_assert!(text.parse::<toml::Table>().is_ok(), "{}", text);
                }
            }
        }
    }
}
