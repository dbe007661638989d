//! The result file: a row for each problem, and each solution's GFLOP/s in a column of its own.

use super::cells;
use super::contraction::Contraction;
use super::sheet::{Line, Measurement, Sheet};
use crate::style::Style;

/// The number that stands for a solution without a valid result, and for the winner where there is none.
const NONE: f64 = -1.0;

pub fn text(sheet: &Sheet) -> String {
    let mut rows = vec![header(sheet)];
    if sheet.style.merge {
        for (index, entry) in sheet.entries.values().enumerate() {
            rows.push(row(sheet, index, &entry.contraction, &entry.merged()));
        }
    } else {
        let pass_count = sheet.entries.values().map(|entry| entry.passes.len()).max().unwrap_or(0);
        for pass in 0..pass_count {
            for (index, entry) in sheet.entries.values().enumerate() {
                if let Some(line) = entry.passes.get(pass) {
                    rows.push(row(sheet, index, &entry.contraction, line));
                }
            }
        }
    }
    rows.iter().map(|row| row.join(", ") + "\n").collect()
}

fn header(sheet: &Sheet) -> Vec<String> {
    // The first heading names the unit, but the cells below it hold the problem's index.
    let mut titles = vec!["GFlops", "SizeI", "SizeJ", "SizeK"];
    if sheet.style.batched {
        titles.push("SizeL");
    }
    titles.extend(["LDD", "LDC", "LDA", "LDB"]);
    titles.extend(summary_titles(sheet.style));
    titles.into_iter().map(String::from).chain(sheet.solutions.iter().map(|name| cells::text(name))).collect()
}

/// The columns between the leading dimensions and the solutions.
fn summary_titles(style: Style) -> Vec<&'static str> {
    let winner: &[_] = if style.winners { &["WinnerGFlops", "WinnerTimeUS", "WinnerIdx", "WinnerName"] } else { &[] };
    if !style.lite {
        [&["WinnerFreq"], winner, &["TotalFlops", "WinnerPower", "WinnerTemperature"]].concat()
    } else if style.winners {
        [&["TotalFlops", "TilesPerCu", "TotalGranularity"], winner].concat()
    } else {
        vec!["TotalFlops"]
    }
}

fn row(sheet: &Sheet, index: usize, contraction: &Contraction, line: &Line) -> Vec<String> {
    let mut row = vec![index.to_string()];
    row.extend(contraction.sizes().iter().map(u64::to_string));
    row.extend(contraction.leading_dimensions().iter().map(u64::to_string));
    let winner = line.best(|_| true);
    for title in summary_titles(sheet.style) {
        row.push(match (title, winner) {
            ("TotalFlops", _) => contraction.flops.to_string(),
            (_, Some((column, winner))) => winner_cell(sheet, title, column, winner),
            ("WinnerGFlops" | "WinnerTimeUS" | "WinnerIdx", None) => cells::number(NONE),
            (_, None) => String::new(),
        });
    }
    for column in 0..sheet.solutions.len() {
        let gflops = line.get(column).map_or(NONE, |measurement| measurement.speed.gflops);
        row.push(cells::number(gflops));
    }
    row
}

fn winner_cell(sheet: &Sheet, title: &str, column: usize, winner: &Measurement) -> String {
    match title {
        "WinnerGFlops" => cells::number(winner.speed.gflops),
        "WinnerTimeUS" => cells::number(winner.speed.time_us),
        "WinnerIdx" => column.to_string(),
        "WinnerName" => cells::text(&sheet.solutions[column]),
        _ => winner.detail(title).into(),
    }
}
