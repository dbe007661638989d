//! Reporter: results as CSV.

mod columns;
#[cfg(test)]
mod tests;

use kernmark_plugin_api::{About, Event, Plugin, Ranking, Reporter, Result, Setup, export};
use kernmark_report::record::Record;
use kernmark_report::{ReportFile, printable_lines};

use columns::{COLUMNS, write_cell};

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
        let titles: Vec<_> = COLUMNS.iter().map(|column| column.title()).collect();
        let file = ReportFile::create(setup, "results.csv", titles.join(",") + "\n", &[])?;
        Ok(Self { file, run: 0 })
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
        let mut cell = String::new();
        let mut csv = csv::Writer::from_writer(Vec::new());
        for record in Record::all(ranking, self.run) {
            let fields = record.fields();
            for column in COLUMNS {
                cell.clear();
                write_cell(&mut cell, column.field(&fields, record.row))?;
                csv.write_field(printable_lines(&cell).as_bytes())?;
            }
            csv.write_record(None::<&str>)?;
        }
        self.file.append(&csv.into_inner()?, &[])
    }
}
