//! Keeps winners in a text file, one per line: `KEY SOLUTION MILLISECONDS WORKSPACE`. The last line for a key wins.
//!
//! The reporter writes the file, and the database reads it. They share a name, so one `-p` adds both.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use kernmark_plugin_api::{
    About, Database, DeviceInfo, Error, Event, OptionKind, Plugin, RSome, Records, Reporter, Result, Setup, Status,
    Timing, export,
};

export!(reporter: Ledger, database: Ledger);

const NAME: &str = "my-project";

struct Ledger {
    path: PathBuf,
}

impl Plugin for Ledger {
    fn about() -> About {
        let about = About::new(NAME, env!("CARGO_PKG_VERSION"), "Keeps winners in a text file");
        about.option("path", OptionKind::Text, Some("ledger.txt"), "The file; give each kind of device its own")
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self { path: setup.options.text("path").unwrap_or_default().into() })
    }
}

fn append(path: &Path, text: &str) -> Result<()> {
    if path.exists() && load(path)?.lines().next().is_some_and(|line| parse(line).is_none()) {
        return Err(Error::input("it is no ledger, so nothing is added to it").at(path.display()));
    }
    let file = File::options().create(true).append(true).open(path);
    let written = file.and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| Error::from(error).at(path.display()))
}

fn load(path: &Path) -> Result<String> {
    fs::read_to_string(path).map_err(|error| Error::input(error).at(path.display()))
}

fn parse(line: &str) -> Option<(&str, Timing<'_>)> {
    let [key, solver, time_ms, workspace] = line.split(' ').collect::<Vec<_>>().try_into().ok()?;
    let time_ms = time_ms.parse().ok()?;
    let workspace = workspace.parse().ok()?;
    Some((key, Timing { solver: solver.into(), algorithm: NAME.into(), time_ms, workspace }))
}

impl Reporter for Ledger {
    fn event(&mut self, event: Event) -> Result<()> {
        if let Event::Ranking(ranking) = event
            && let Some(row) = ranking.winner().filter(|row| row.status == Status::Passed)
            && let RSome(time_us) = row.time_us
        {
            let key = &ranking.problem.key;
            let solution = &row.solution;
            append(&self.path, &format!("{key} {} {} {}\n", solution.name, time_us / 1000.0, solution.workspace))?;
        }
        Ok(())
    }
}

impl Database for Ledger {
    fn locate(&mut self, _: &DeviceInfo) -> Result<PathBuf> {
        Ok(self.path.clone())
    }

    fn read(&mut self, path: &Path, only: Option<&str>, records: &mut Records) -> Result<()> {
        let text = load(path)?;
        let latest: Option<BTreeMap<_, _>> = text.lines().map(parse).collect();
        let latest = latest.ok_or_else(|| Error::input("a line is damaged, or it is no ledger").at(path.display()))?;
        for (key, timing) in latest {
            if only.is_none_or(|only| only == key) {
                records.push(key, &[timing])?;
            }
        }
        Ok(())
    }

    fn merge(&mut self, sources: &[&Path], target: &Path) -> Result<()> {
        for source in sources {
            append(target, &load(source)?)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use kernmark_plugin_kit::{Host, Recording, fixtures, read_records};

    use super::*;

    #[test]
    fn the_latest_winner_is_the_answer() -> Result<()> {
        let host = Host::new()?;
        let path = host.out_dir().join("ledger.txt");
        let mut ledger = host.create::<Ledger>(&[("path", &path.to_string_lossy())])?;
        Recording::sample().play(&mut ledger)?;
        Recording::default().with(fixtures::problem("small", 1), &[fixtures::winner("new", 5.0)]).play(&mut ledger)?;

        let stored = read_records(&mut ledger, &path, None)?;
        let times: Vec<_> = stored.iter().map(|timing| (timing.solver.as_str(), timing.time_ms)).collect();
        assert_eq!(times, [("new", 0.005)]);
        assert_eq!(read_records(&mut ledger, &path, Some("large"))?, []);
        Ok(())
    }
}
