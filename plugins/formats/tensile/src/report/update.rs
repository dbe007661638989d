//! The library update: the table of winners, for the 8th item of a library logic file.

use kernmark_report::printable;

use super::cells;
use super::sheet::{Entry, Measurement, Sheet};

pub fn text(sheet: &Sheet) -> String {
    sheet.entries.values().map(|entry| lines(sheet, entry)).collect()
}

/// One problem's lines. The table points into Tensile's own list of kernels, so any other winner gets only a comment.
fn lines(sheet: &Sheet, entry: &Entry) -> String {
    let sizes = entry.contraction.sizes();
    let line = entry.merged();
    let Some((winner_column, winner)) = line.best(|_| true) else {
        return format!("# {sizes:?} no valid solutions.\n");
    };
    let name = |column: usize| printable(&sheet.solutions[column]);
    let listed = line.best(|measurement| measurement.is_checked && measurement.index.is_some());
    let mut text = String::new();
    if listed.is_none_or(|(column, _)| column != winner_column) {
        let lack = if winner.index.is_some() { "is unchecked" } else { "declares no Tensile index" };
        text +=
            &format!("# {sizes:?} is won by {} at {} GFLOP/s, which {lack}.\n", name(winner_column), gflops(winner));
    }
    if let Some((column, listed)) = listed
        && let Some(index) = listed.index
    {
        let comment = if listed.is_emulated {
            format!(" # {} (emulated)", name(column))
        } else if sheet.style.comment {
            format!(" # {}", name(column))
        } else {
            String::new()
        };
        text += &format!("  - - {sizes:?}\n    - [{index}, {}]{comment}\n", gflops(listed));
    }
    text
}

/// The speed with the result file's digits, but with no exponent: to Tensile's parser, `1e+06` is a string.
fn gflops(measurement: &Measurement) -> f64 {
    let gflops = measurement.speed.gflops;
    cells::number(gflops).parse().unwrap_or(gflops)
}
