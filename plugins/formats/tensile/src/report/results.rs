//! The result file: a row for each problem, and each solution's GFLOP/s in a column of its own.

use super::cells;
use super::contraction::Contraction;
use super::sheet::{Line, Sheet};
use crate::style::Style;

/// What stands for a solution that is out, and for the winner where there is none.
const NONE: f64 = -1.0;

pub fn text(sheet: &Sheet) -> String {
    let sizes = &["SizeI", "SizeJ", "SizeK", "SizeL"][..if sheet.style.batched { 4 } else { 3 }];
    // The first heading names the unit, but the cells below it hold the problem's index.
    let titles = [&["GFlops"], sizes, &["LDD", "LDC", "LDA", "LDB"], &summary_titles(sheet.style)].concat();
    let header = titles.into_iter().map(String::from).chain(sheet.solutions.iter().map(|name| cells::text(name)));
    let mut rows = vec![header.collect()];
    let entries = || sheet.entries.values().enumerate();
    if sheet.style.merge {
        rows.extend(entries().map(|(index, entry)| row(sheet, index, &entry.contraction, &entry.merged())));
    } else {
        for pass in 0..entries().map(|(_, entry)| entry.passes.len()).max().unwrap_or(0) {
            let of_pass = entries().filter_map(|(index, entry)| Some((index, entry, entry.passes.get(pass)?)));
            rows.extend(of_pass.map(|(index, entry, line)| row(sheet, index, &entry.contraction, line)));
        }
    }
    rows.iter().map(|row| row.join(", ") + "\n").collect()
}

/// The columns between the leading dimensions and the solutions.
fn summary_titles(style: Style) -> Vec<&'static str> {
    let winner: &[_] = if style.winners { &["WinnerGFlops", "WinnerTimeUS", "WinnerIdx", "WinnerName"] } else { &[] };
    match (style.lite, style.winners) {
        (false, _) => [&["WinnerFreq"], winner, &["TotalFlops", "WinnerPower", "WinnerTemperature"]].concat(),
        (true, false) => vec!["TotalFlops"],
        (true, true) => [&["TotalFlops", "TilesPerCu", "TotalGranularity"], winner].concat(),
    }
}

fn row(sheet: &Sheet, index: usize, contraction: &Contraction, line: &Line) -> Vec<String> {
    let winner = line.best(|_| true);
    let summary = summary_titles(sheet.style).into_iter().map(|title| match (title, winner) {
        ("TotalFlops", _) => contraction.flops.to_string(),
        ("WinnerGFlops" | "WinnerTimeUS" | "WinnerIdx", None) => cells::number(NONE),
        (_, None) => String::new(),
        ("WinnerGFlops", Some((_, mark))) => cells::number(mark.speed.gflops),
        ("WinnerTimeUS", Some((_, mark))) => cells::number(mark.speed.time_us),
        ("WinnerIdx", Some((column, _))) => column.to_string(),
        ("WinnerName", Some((column, _))) => cells::text(&sheet.solutions[column]),
        (_, Some((_, mark))) => mark.detail(title).into(),
    });
    let speeds = (0..sheet.solutions.len()).map(|column| line.mark(column).map_or(NONE, |mark| mark.speed.gflops));
    let numbers = [index as u64].into_iter().chain(contraction.sizes()).chain(contraction.leading_dimensions());
    numbers.map(|number| number.to_string()).chain(summary).chain(speeds.map(cells::number)).collect()
}
