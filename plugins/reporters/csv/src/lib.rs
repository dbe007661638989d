//! Reporter: results as CSV.

mod columns;
#[cfg(test)]
mod tests;

use kernmark_plugin_api::{About, Event, Plugin, Ranking, Reporter, Result, Setup, export};
use kernmark_report::record::{Field, Record};
use kernmark_report::run_info::RunInfo;
use kernmark_report::values::ValueColumns;
use kernmark_report::{ReportFile, printable_lines};

use columns::{COLUMNS, FURTHER_TITLES, further_cells, write_cell, write_value};

export!(reporter: Csv);

struct Csv {
    file: ReportFile,
    run: u64,
    info: RunInfo,
    /// The keys of the values that the option gives columns of their own.
    value_keys: Vec<String>,
}

impl Plugin for Csv {
    fn about() -> About {
        let summary = "Writes results.csv, a line for each problem and solution";
        ValueColumns::declare(About::new("csv", env!("CARGO_PKG_VERSION"), summary))
    }

    fn new(setup: &Setup) -> Result<Self> {
        let titles: Vec<_> = COLUMNS.iter().map(|column| column.title()).chain(FURTHER_TITLES).collect();
        let mut value_keys = ValueColumns::read(&setup.options).named;
        value_keys.retain(|key| !titles.contains(&key.as_str()));
        let mut csv = csv::Writer::from_writer(Vec::new());
        for title in titles.into_iter().chain(value_keys.iter().map(String::as_str)) {
            write_field(&mut csv, |cell| write_cell(cell, Field::Text(title)))?;
        }
        csv.write_record(None::<&str>)?;
        let file = ReportFile::create(setup, "results.csv", String::from_utf8_lossy(&csv.into_inner()?), &[])?;
        Ok(Self { file, run: 0, info: RunInfo::default(), value_keys })
    }
}

impl Reporter for Csv {
    fn event(&mut self, event: Event) -> Result<()> {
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

impl Csv {
    fn write(&mut self, ranking: Ranking) -> Result<()> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        for record in Record::all(ranking, self.run) {
            let fields = record.fields();
            for column in COLUMNS {
                write_field(&mut csv, |cell| write_cell(cell, column.field(&fields, record.row)))?;
            }
            for text in further_cells(record.row, &self.info) {
                write_field(&mut csv, |cell| write_cell(cell, Field::Text(&text)))?;
            }
            for key in &self.value_keys {
                write_field(&mut csv, |cell| write_value(cell, record.row.values.get(key)))?;
            }
            csv.write_record(None::<&str>)?;
        }
        self.file.append(&csv.into_inner()?, &[])
    }
}

fn write_field(csv: &mut csv::Writer<Vec<u8>>, fill: impl FnOnce(&mut String) -> std::fmt::Result) -> Result<()> {
    let mut cell = String::new();
    fill(&mut cell)?;
    Ok(csv.write_field(printable_lines(&cell).as_bytes())?)
}
