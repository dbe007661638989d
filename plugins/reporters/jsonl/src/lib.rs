//! Reporter: results as JSON Lines.

mod line;
#[cfg(test)]
mod tests;

use kernmark_plugin_api::{About, Event, OptionKind, Plugin, Ranking, Reporter, Result, Setup, export};
use kernmark_report::exclusion::Exclusions;
use kernmark_report::record::Record;
use kernmark_report::run_info::RunInfo;
use kernmark_report::{ReportFile, printable_json};

use line::Line;

export!(reporter: JsonLines);

struct JsonLines {
    file: ReportFile,
    with_samples: bool,
    run: u64,
    info: RunInfo,
    exclusions: Exclusions,
}

impl Plugin for JsonLines {
    fn about() -> About {
        About::new("jsonl", env!("CARGO_PKG_VERSION"), "Writes results.jsonl, an object for each problem and solution")
            .option("samples", OptionKind::Flag, Some("false"), "Adds each row's raw samples, as `samples_us`")
    }

    fn new(setup: &Setup) -> Result<Self> {
        let file = ReportFile::create(setup, "results.jsonl", "", &[])?;
        Ok(Self {
            file,
            with_samples: setup.options.flag("samples"),
            run: 0,
            info: RunInfo::default(),
            exclusions: Exclusions::default(),
        })
    }
}

impl Reporter for JsonLines {
    fn event(&mut self, event: Event) -> Result<()> {
        self.exclusions.observe(event);
        match event {
            Event::PreBenchmarkRun(run) => {
                self.run = run.index;
                self.info = RunInfo::of(run);
                self.file.append(&[], &[])?;
            }
            Event::Ranking(ranking) => self.write(ranking)?,
            _ => {}
        }
        Ok(())
    }
}

impl JsonLines {
    fn write(&mut self, ranking: Ranking) -> Result<()> {
        let mut lines = String::new();
        // Only the first line of a problem has them.
        let mut excluded = self.exclusions.all();
        for record in Record::all(ranking, self.run) {
            let line = Line {
                record,
                info: &self.info,
                excluded: std::mem::take(&mut excluded),
                with_samples: self.with_samples,
            };
            lines += &printable_json(&serde_json::to_string(&line)?);
            lines.push('\n');
        }
        self.file.append(lines.as_bytes(), &[])
    }
}
