//! `kernmark compare`: two runs' winners, problem by problem.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use kernmark_plugin_api::{Row, Run};
use serde_json::json;

use super::{say, say_table};
use crate::error::{Exit, Result, refuse};
use crate::journal::Archive;
use crate::replay::final_rows;

#[derive(clap::Args)]
pub struct Options {
    /// The earlier run's folder, or its journal
    a: PathBuf,
    /// The later run's
    b: PathBuf,
    /// The change below which two times are the same
    #[arg(long, value_name = "PERCENT", default_value = "2", value_parser = share)]
    threshold: f64,
    /// An object a line
    #[arg(long)]
    json: bool,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse::<f64>().ok().filter(|percent| (0.0..1e6).contains(percent));
    percent.map(|percent| percent / 100.0).ok_or("expected a percentage, such as 2")
}

/// The last pass of a run.
struct Side {
    run: Run,
    is_whole: bool,
    winners: IndexMap<String, Option<Row>>,
}

impl Side {
    fn read(path: &Path) -> Result<Self> {
        let archive = Archive::of_run(path)?;
        let is_whole = archive.exit.is_some();
        if !is_whole {
            crate::complain(
                "error",
                format_args!("{} didn't get to its end; go on with `run --resume`", path.display()),
            );
        }
        let pass = archive.passes.last().expect("a run has a pass");
        if pass.run.values.flag("once") {
            refuse!("{} has no times; run it again without --once", path.display());
        }
        let winner = |(key, chapter): (&String, _)| {
            Ok((key.clone(), final_rows(&archive, chapter, |_| ())?.0.into_iter().find(|row| row.winner)))
        };
        Ok(Self { run: pass.run.clone(), is_whole, winners: pass.chapters.iter().map(winner).collect::<Result<_>>()? })
    }

    /// What has to agree for times to be comparable.
    fn conditions(&self) -> [(&str, String); 6] {
        let of_device = |key| self.run.device.values.text(key).unwrap_or_default().to_owned();
        let of_winners = |key| {
            let values = self.winners.values().flatten().filter_map(|row| row.values.get(key)).map(ToString::to_string);
            values.collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" and ")
        };
        [
            ("devices", self.run.device.name.to_string()),
            ("drivers", of_device("driver")),
            ("compilers", of_device("compiler")),
            ("timers", of_winners("timer")),
            ("caches", of_winners("cache")),
            ("launches in a sample", self.run.values.unsigned("enqueues").unwrap_or(1).to_string()),
        ]
    }
}

impl Options {
    pub fn run(self) -> Result<Exit> {
        let (a, b) = (Side::read(&self.a)?, Side::read(&self.b)?);
        if !a.winners.keys().any(|key| b.winners.contains_key(key)) {
            refuse!("{} and {} have no problem in common", self.a.display(), self.b.display());
        }
        for ((what, before), (_, after)) in a.conditions().into_iter().zip(b.conditions()).filter(|(a, b)| a != b) {
            crate::complain("warning", format_args!("the {what} differ: {before}, and {after}"));
        }
        let (mut exit, mut table) =
            (if a.is_whole && b.is_whole { Exit::Success } else { Exit::Environment }, Vec::new());
        for key in a.winners.keys().chain(b.winners.keys().filter(|key| !a.winners.contains_key(*key))) {
            let rows = [&a, &b].map(|side| side.winners.get(key).and_then(Option::as_ref));
            let verdict = match rows {
                _ if !b.winners.contains_key(key) => "only-in-a",
                _ if !a.winners.contains_key(key) => "only-in-b",
                [Some(before), Some(after)] => self.verdict(before, after),
                [Some(_), None] => "broken",
                [None, Some(_)] => "mended",
                [None, None] => "unsolved",
            };
            exit.raise(if matches!(verdict, "slower" | "broken") { Exit::Failures } else { Exit::Success });
            let [a_us, b_us] = rows.map(|row| row.and_then(|row| row.time_us.into_option()));
            let [a_winner, b_winner] = rows.map(|row| row.map(|row| row.solution.name.as_str()));
            let change = a_us.zip(b_us).map(|(before, after)| after / before - 1.0);
            if self.json {
                say(
                    json!({ "problem": key, "verdict": verdict, "a_us": a_us, "b_us": b_us, "change": change, "a_winner": a_winner, "b_winner": b_winner }),
                )?;
            }
            let [a_us, b_us] = [a_us, b_us].map(|time| time.map(|time| format!("{time:.2}")).unwrap_or_default());
            let change = change.map(|change| format!("{:+.1}%", change * 100.0)).unwrap_or_default();
            table.push([key.clone(), a_us, b_us, change, verdict.into(), b_winner.unwrap_or_default().into()]);
        }
        if !self.json {
            say_table(["problem", "A (µs)", "B (µs)", "change", "verdict", "B's winner"], table)?;
        }
        Ok(exit)
    }

    fn verdict(&self, before: &Row, after: &Row) -> &'static str {
        let time = |row: &Row| row.time_us.unwrap_or(f64::NAN);
        let end = |row: &Row, key| row.values.float(key).unwrap_or(time(row));
        let (slow, fast, verdict) =
            if time(after) > time(before) { (after, before, "slower") } else { (before, after, "faster") };
        match () {
            () if time(slow) <= time(fast) * (1.0 + self.threshold) => "same",
            () if end(slow, "ci_low_us") <= end(fast, "ci_high_us") => "unclear",
            () => verdict,
        }
    }
}
