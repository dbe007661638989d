//! The library update: the table of winners, for the 8th item of a library logic file.

use kernmark_report::printable;

use super::cells;
use super::sheet::{Entry, Mark, Sheet};

pub fn text(sheet: &Sheet) -> String {
    sheet.entries.values().map(|entry| lines(sheet, entry)).collect()
}

/// The table points into Tensile's own list of kernels, so any other winner gets only a comment.
fn lines(sheet: &Sheet, entry: &Entry) -> String {
    let (sizes, line) = (entry.contraction.sizes(), entry.merged());
    let Some((winner, mark)) = line.best(|_| true) else { return format!("# {sizes:?} no valid solutions.\n") };
    let name = |column: usize| printable(&sheet.solutions[column]);
    let listed = line.best(|mark| mark.is_checked && mark.index.is_some());
    let mut text = String::new();
    if listed.is_none_or(|(column, _)| column != winner) {
        let lack = if mark.index.is_some() { "is unchecked" } else { "declares no Tensile index" };
        text += &format!("# {sizes:?} is won by {} at {} GFLOP/s, which {lack}.\n", name(winner), gflops(mark));
    }
    if let Some((column, mark @ Mark { index: Some(index), .. })) = listed {
        let comment = match (mark.is_emulated, sheet.style.comment) {
            (true, _) => format!(" # {} (emulated)", name(column)),
            (false, true) => format!(" # {}", name(column)),
            (false, false) => String::new(),
        };
        text += &format!("  - - {sizes:?}\n    - [{index}, {}]{comment}\n", gflops(mark));
    }
    text
}

/// The result file's digits, but with no exponent: to Tensile's parser, `1e+06` is a string.
fn gflops(mark: &Mark) -> f64 {
    cells::number(mark.speed.gflops).parse().unwrap_or(mark.speed.gflops)
}
