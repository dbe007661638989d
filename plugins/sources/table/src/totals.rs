//! Detecting rows that sum up the others, as in a spreadsheet. Their numbers would be taken for sizes.
//!
//! A layer may have any name, and sizes add up by chance, so it takes both a label and the arithmetic to make a total.

use kernmark_plugin_api::{Error, Result};

/// Labels that no problem has.
const TOTALS: [&str; 4] = ["total", "totals", "subtotal", "grand total"];
/// What spreadsheets call their functions, in common languages. Each may name a layer or a case too.
#[rustfmt::skip]
const LABELS: [(Function, &[&str]); 4] = [
    (Function::Sum, &["sum", "overall", "σ", "summe", "gesamt", "somme", "suma", "totale", "итого", "合计", "总计", "合計"]),
    (Function::Mean, &["average", "avg", "mean", "mittelwert", "moyenne", "promedio", "среднее", "平均", "平均值"]),
    (Function::Min, &["min", "minimum"]),
    (Function::Max, &["max", "maximum"]),
];

/// The cells of a row that tell whether it is a total.
pub struct Cells<'a> {
    /// The first cell that isn't empty.
    pub first: &'a str,
    /// The first note that has a letter.
    pub label: &'a str,
    /// The required numbers, with NaN for other text and `None` for an empty cell.
    pub sizes: Vec<Option<f64>>,
    /// The other fields that make up the problem, such as its type and batch.
    pub settings: Vec<&'a str>,
}

#[derive(Debug, PartialEq)]
pub enum RowKind {
    Problem,
    /// A problem that has either the label of a total or its sizes.
    Doubtful,
    Total,
}

/// What is known of the rows so far.
#[derive(Default)]
pub struct Totals {
    whole: Block,
    /// The rows since the last total.
    part: Block,
    /// Whether the last row was a total, so that the next problem starts a new part.
    part_is_over: bool,
    /// Whether the first row has a label such as `min`, which shows that such labels name cases.
    labels_name_cases: bool,
}

impl Totals {
    /// Classifies the next row, and remembers it if it is a problem.
    pub fn classify(&mut self, row: &Cells) -> Result<RowKind> {
        let function = self.function_of(row);
        let summed_up = function.and_then(|function| self.block_summed_up_by(function, row));
        let is_headed_total = TOTALS.contains(&row.first.trim_end_matches(':').to_lowercase().as_str());
        if is_headed_total || summed_up.is_some_and(|block| block.has_the_settings_of(row)) {
            self.part_is_over = true;
            return Ok(RowKind::Total);
        }
        if summed_up.is_some_and(|block| block.is_beyond_chance(function)) {
            return Err(Error::input(
                "this row sums up those above it, but has settings of its own; if it is a total, remove it, and if it \
                 is a problem, give it another label",
            ));
        }
        let is_doubtful = self.whole.rows > 1 && (function == Some(Function::Sum) || self.whole.is_added_up_by(row));
        if self.part_is_over {
            self.part = Block::default();
            self.part_is_over = false;
        }
        self.whole.add(row);
        self.part.add(row);
        Ok(if is_doubtful { RowKind::Doubtful } else { RowKind::Problem })
    }

    /// The function that a row's label names, unless such labels name cases in this table.
    fn function_of(&mut self, row: &Cells) -> Option<Function> {
        let function = Function::named(row.label)?;
        if function == Function::Sum {
            return Some(function);
        }
        if self.whole.rows == 0 {
            self.labels_name_cases = true;
        }
        if self.labels_name_cases { None } else { Some(function) }
    }

    /// The rows of which this row is the function: those since the last total, or all of them.
    fn block_summed_up_by(&self, function: Function, row: &Cells) -> Option<&Block> {
        [&self.part, &self.whole].into_iter().find(|block| block.gives(function, row))
    }
}

/// A spreadsheet's function of a column.
#[derive(Clone, Copy, PartialEq)]
enum Function {
    Sum,
    Mean,
    Min,
    Max,
}

impl Function {
    /// The function that a label names, as `Max:`, `Sum (2 layers)` and `Encoder total` do, and `max batch` doesn't.
    fn named(label: &str) -> Option<Self> {
        let label = label.to_lowercase();
        let name = label.split('(').next()?.trim_end_matches([' ', '.', ':']);
        if name.starts_with("sum of ") || name.split(' ').any(|word| TOTALS.contains(&word)) {
            return Some(Self::Sum);
        }
        LABELS.iter().find(|(_, names)| names.contains(&name)).map(|(function, _)| *function)
    }
}

/// Statistics of some rows. Only rows that have all their sizes count.
#[derive(Default)]
struct Block {
    rows: u32,
    sizes: Vec<Column>,
    /// Each setting, if all the rows agree on it.
    settings: Vec<Option<String>>,
}

struct Column {
    first: f64,
    sum: f64,
    min: f64,
    max: f64,
}

impl Block {
    fn add(&mut self, row: &Cells) {
        let Some(sizes) = row.sizes.iter().copied().collect::<Option<Vec<_>>>() else { return };
        if self.rows == 0 {
            self.sizes = sizes.iter().map(|&first| Column { first, sum: 0.0, min: first, max: first }).collect();
            self.settings = row.settings.iter().map(|&cell| Some(cell.into())).collect();
        }
        self.rows += 1;
        for (column, size) in self.sizes.iter_mut().zip(sizes) {
            column.sum += size;
            column.min = column.min.min(size);
            column.max = column.max.max(size);
        }
        for (shared, cell) in self.settings.iter_mut().zip(&row.settings) {
            if shared.as_deref() != Some(cell) {
                *shared = None;
            }
        }
    }

    /// Whether each size that the row has is this function of its column. A spreadsheet may show a mean rounded.
    fn gives(&self, function: Function, row: &Cells) -> bool {
        let value = |column: &Column| match function {
            Function::Sum => column.sum,
            Function::Mean => column.sum / f64::from(self.rows),
            Function::Min => column.min,
            Function::Max => column.max,
        };
        let mut given = self.sizes.iter().zip(&row.sizes).filter_map(|(column, &size)| Some((column, size?)));
        self.rows > 0 && given.all(|(column, size)| (value(column) - size).abs() <= 0.5)
    }

    fn has_the_settings_of(&self, row: &Cells) -> bool {
        self.settings.iter().zip(&row.settings).all(|(shared, cell)| cell.is_empty() || shared.as_deref() == Some(cell))
    }

    /// Whether the function gives sizes that a problem is unlikely to have. An extreme only repeats sizes.
    fn is_beyond_chance(&self, function: Option<Function>) -> bool {
        match function {
            Some(Function::Sum) => self.rows > 1,
            Some(Function::Mean) => self.sizes.iter().any(|column| column.min < column.max),
            _ => false,
        }
    }

    /// Whether a row is the sum of these rows. If all sizes grow in proportion (1024³, 2048³, 3072³), that is chance.
    fn is_added_up_by(&self, row: &Cells) -> bool {
        let is_scaled = |pair: &[Column]| pair[0].sum * pair[1].first == pair[1].sum * pair[0].first;
        !row.sizes.contains(&None) && self.gives(Function::Sum, row) && !self.sizes.windows(2).all(is_scaled)
    }
}
