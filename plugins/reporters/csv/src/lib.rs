//! Reporter: results as CSV.

mod columns;
#[cfg(test)]
mod tests;

use std::fmt::Write;

use kernmark_plugin_api::{About, Event, Plugin, Ranking, Reporter, Result, Setup, export};
use kernmark_report::{ReportFile, is_formula, printable_lines};

use columns::{COLUMNS, Field, Record};

export!(reporter: Csv);

struct Csv {
    file: ReportFile,
    run: u64,
}

impl Plugin for Csv {
    fn about() -> About {
        About::new("csv", env!("CARGO_PKG_VERSION"), "Writes results.csv, a line for each problem and solution")
    }

    fn new(setup: &Setup) -> Result<Self> {
        let titles: Vec<_> = COLUMNS.iter().map(|(title, _)| *title).collect();
        Ok(Self { file: ReportFile::create(setup, "results.csv", titles.join(",") + "\n", &[])?, run: 0 })
    }
}

impl Reporter for Csv {
    fn event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::PreBenchmarkRun(run) => {
                self.run = run.index;
                self.file.append(&[], &[])?;
            }
            Event::Ranking(ranking) => self.write(ranking)?,
            _ => {}
        }
        Ok(())
    }
}

impl Csv {
    fn write(&mut self, ranking: Ranking) -> Result<()> {
        let (problem, baseline) = (ranking.problem, ranking.baseline());
        let mut cell = String::new();
        let mut csv = csv::Writer::from_writer(Vec::new());
        for row in ranking.rows {
            let record = Record { run: self.run, problem, row, baseline };
            for (_, field) in COLUMNS {
                let field = field(&record);
                cell.clear();
                write!(cell, "{field}")?;
                if matches!(field, Field::Text(_) | Field::Pairs(_)) && is_formula(&cell) {
                    cell.insert(0, '\'');
                }
                csv.write_field(printable_lines(&cell).as_bytes())?;
            }
            csv.write_record(None::<&str>)?;
        }
        self.file.append(&csv.into_inner()?, &[])
    }
}
