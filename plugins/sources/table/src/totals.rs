//! Rows that sum up the others, as in a spreadsheet. Their numbers would pass for sizes.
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
    (Function::Least, &["min", "minimum"]),
    (Function::Most, &["max", "maximum"]),
];

/// The cells of a row that tell whether it is a total.
pub struct Cells<'a> {
    /// The first that isn't empty.
    pub first: &'a str,
    /// The first note that has a letter.
    pub label: &'a str,
    /// The required numbers, with NaN for other text and `None` for an empty cell.
    pub sizes: Vec<Option<f64>>,
    /// The other fields that make up the problem, such as its type and batch.
    pub settings: Vec<&'a str>,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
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
    /// Takes in the next row.
    pub fn judge(&mut self, row: &Cells) -> Result<Verdict> {
        let named = Function::named(row.label);
        self.labels_name_cases |= self.whole.rows == 0 && named.is_some_and(|function| function != Function::Sum);
        let function = named.filter(|&function| function == Function::Sum || !self.labels_name_cases);
        let summed_up =
            [&self.part, &self.whole].into_iter().find(|block| function.is_some_and(|it| block.gives(it, row)));
        let is_headed_total = TOTALS.contains(&row.first.trim_end_matches(':').to_lowercase().as_str());
        if is_headed_total || summed_up.is_some_and(|block| block.has_the_settings_of(row)) {
            self.part_is_over = true;
            return Ok(Verdict::Total);
        }
        if summed_up.is_some_and(|block| block.is_beyond_chance(function)) {
            return Err(Error::input(
                "this row sums up those above it, but has settings of its own; if it is a total, remove it, and if it \
                 is a problem, give it another label",
            ));
        }
        let is_doubtful = self.whole.rows > 1 && (function == Some(Function::Sum) || self.whole.is_added_up_by(row));
        if std::mem::take(&mut self.part_is_over) {
            self.part = Block::default();
        }
        self.whole.add(row);
        self.part.add(row);
        Ok(if is_doubtful { Verdict::Doubtful } else { Verdict::Problem })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Function {
    Sum,
    Mean,
    Least,
    Most,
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

/// Some rows that have all their sizes.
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
    least: f64,
    most: f64,
}

impl Block {
    fn add(&mut self, row: &Cells) {
        let Some(sizes) = row.sizes.iter().copied().collect::<Option<Vec<_>>>() else { return };
        if self.rows == 0 {
            self.sizes = sizes.iter().map(|&first| Column { first, sum: 0.0, least: first, most: first }).collect();
            self.settings = row.settings.iter().map(|&cell| Some(cell.into())).collect();
        }
        self.rows += 1;
        for (column, size) in self.sizes.iter_mut().zip(sizes) {
            column.sum += size;
            column.least = column.least.min(size);
            column.most = column.most.max(size);
        }
        for (shared, cell) in self.settings.iter_mut().zip(&row.settings) {
            shared.take_if(|shared| shared != cell);
        }
    }

    /// Whether each size that the row has is this function of its column. A spreadsheet may show a mean rounded.
    fn gives(&self, function: Function, row: &Cells) -> bool {
        let value = |column: &Column| match function {
            Function::Sum => column.sum,
            Function::Mean => column.sum / f64::from(self.rows),
            Function::Least => column.least,
            Function::Most => column.most,
        };
        let mut columns = self.sizes.iter().zip(&row.sizes);
        self.rows > 0 && columns.all(|(column, size)| size.is_none_or(|size| (value(column) - size).abs() <= 0.5))
    }

    fn has_the_settings_of(&self, row: &Cells) -> bool {
        self.settings.iter().zip(&row.settings).all(|(shared, cell)| cell.is_empty() || shared.as_deref() == Some(cell))
    }

    /// Whether the function gives sizes that a problem is unlikely to have. An extreme only repeats sizes.
    fn is_beyond_chance(&self, function: Option<Function>) -> bool {
        match function {
            Some(Function::Sum) => self.rows > 1,
            Some(Function::Mean) => self.sizes.iter().any(|column| column.least < column.most),
            _ => false,
        }
    }

    /// Where all sizes grow in proportion, as in 1024³, 2048³ and 3072³, a sum is chance.
    fn is_added_up_by(&self, row: &Cells) -> bool {
        let is_scaled = |pair: &[Column]| pair[0].sum * pair[1].first == pair[1].sum * pair[0].first;
        !row.sizes.contains(&None) && self.gives(Function::Sum, row) && !self.sizes.windows(2).all(is_scaled)
    }
}
