//! Writes each problem's winner, and its gain over the baseline, to a file in the run's folder.

use std::fs::File;
use std::io::Write;

use kernmark_plugin_api::{About, Error, Event, OptionKind, Plugin, Reporter, Result, Row, Setup, export};

export!(reporter: Winners);

const NAME: &str = "my-project";

struct Winners(File);

impl Plugin for Winners {
    fn about() -> About {
        let about = About::new(NAME, env!("CARGO_PKG_VERSION"), "Lists each problem's winner");
        about.option("file", OptionKind::Text, Some("winners.txt"), "The file's name")
    }

    fn new(setup: &Setup) -> Result<Self> {
        let path = setup.out_dir().join(setup.options.text("file").unwrap_or_default());
        if path.exists() && !std::fs::read_to_string(&path)?.lines().all(|line| line.contains(" is won by ")) {
            return Err(Error::input("it is no list of winners, so it is not overwritten").at(path.display()));
        }
        Ok(Self(File::create(path)?))
    }
}

impl Reporter for Winners {
    fn event(&mut self, event: Event) -> Result<()> {
        let Event::Ranking(ranking) = event else { return Ok(()) };
        let time = |row: Option<&Row>| row?.time_us.into_option();
        let gain = time(ranking.baseline()).zip(time(ranking.winner())).map(|(baseline, winner)| baseline / winner);
        let gain = gain.map_or(String::new(), |gain| format!(", {gain:.2}x the baseline"));
        let winner = ranking.winner().map_or("nothing", |row| &row.solution.name);
        Ok(writeln!(self.0, "{} is won by {winner}{gain}", ranking.problem.key)?)
    }
}

#[cfg(test)]
mod tests {
    use kernmark_plugin_kit::{Host, Recording};

    use super::*;

    #[test]
    fn each_problem_gets_a_line() -> Result<()> {
        let host = Host::new()?;
        // `Recording::of_journal("out/run.jsonl")` has the events of a real run.
        Recording::sample().play(&mut host.create::<Winners>(&[])?)?;
        let text = std::fs::read_to_string(host.out_dir().join("winners.txt"))?;
        assert_eq!(text, "small is won by tiled, 1.50x the baseline\nlarge is won by nothing\n");
        Ok(())
    }
}
