//! Expanding a `Range`.

use super::node::{Node, Parsed};

/// The values of one index.
enum Axis {
    Own(Vec<u64>),
    /// Always the same value as this earlier index.
    Follows(usize),
}

/// Every combination of the indices' values, with the first index varying fastest.
///
/// A combination has `rank` sizes and then four leading dimensions, of which 0 stands for the smallest that fits.
pub struct Range {
    axes: Vec<Axis>,
    count: usize,
}

impl Range {
    /// Returns `None` if there are more than `room` combinations. Finding that out lists no more than `room` values.
    pub fn read(entries: &[Node], rank: usize, room: usize) -> Parsed<Option<Self>> {
        let mut axes = Vec::new();
        let mut count = 1;
        for index in 0..rank + 4 {
            let axis = match entries.get(index) {
                Some(entry) => Axis::read(entry, index, rank, room / count + 1)?,
                None if (1..rank).contains(&index) => Axis::Follows(0),
                None => Axis::Own(vec![0]),
            };
            if let Axis::Own(values) = &axis {
                count *= values.len();
            }
            if count > room {
                return Ok(None);
            }
            axes.push(axis);
        }
        Ok(Some(Self { axes, count }))
    }

    pub fn combinations(&self) -> impl Iterator<Item = Vec<u64>> {
        (0..self.count).map(|index| self.combination(index))
    }

    fn combination(&self, index: usize) -> Vec<u64> {
        let mut rest = index;
        let mut numbers = Vec::with_capacity(self.axes.len());
        for axis in &self.axes {
            match axis {
                Axis::Own(values) => {
                    numbers.push(values[rest % values.len()]);
                    rest /= values.len();
                }
                Axis::Follows(earlier) => numbers.push(numbers[*earlier]),
            }
        }
        numbers
    }
}

impl Axis {
    /// Reads the entry for an index, and lists at most `max_values` of its values.
    fn read(entry: &Node, index: usize, rank: usize, max_values: usize) -> Parsed<Self> {
        let Some(items) = entry.items() else { return Self::read_reference(entry, index) };
        let is_leading_dimension = index >= rank;
        let mut numbers = Vec::new();
        for item in items {
            numbers.push(if is_leading_dimension { item.whole_or_default()?.unwrap_or(0) } else { item.whole()? });
        }
        let sequence = match numbers[..] {
            [only] => return Ok(Self::Own(vec![only])),
            [first, last] => Sequence { first, step: first, growth: 0, last },
            [first, step, last] => Sequence { first, step, growth: 0, last },
            [first, step, growth, last] => Sequence { first, step, growth, last },
            _ => {
                return Err(
                    entry.unexpected("[size], [first, last], [first, step, last] or [first, step, growth, last]")
                );
            }
        };
        if sequence.is_endless() {
            let remedy = "write [first, step, last] with a step above 0";
            return Err(
                entry.error(format_args!("{} has a step of 0, and would never end; {remedy}", entry.excerpt(1)))
            );
        }
        Ok(Self::Own(sequence.values(max_values)))
    }

    /// Reads a bare number, which refers to an earlier index.
    fn read_reference(entry: &Node, index: usize) -> Parsed<Self> {
        let followed = entry.integer()?;
        match usize::try_from(followed) {
            Ok(earlier) if earlier < index => Ok(Self::Follows(earlier)),
            _ => {
                let cause = format!("a bare {followed} means the same as index {followed}, which is no earlier one");
                Err(entry.error(format_args!("{cause}; for a size, write [{followed}]")))
            }
        }
    }
}

/// Values from `first` up to `last`, with a step that increases by `growth` each time.
struct Sequence {
    first: u64,
    step: u64,
    growth: u64,
    last: u64,
}

impl Sequence {
    fn is_endless(&self) -> bool {
        self.step == 0 && self.growth == 0 && self.first <= self.last
    }

    /// The first value is listed even if it is above the last.
    fn values(&self, max_values: usize) -> Vec<u64> {
        let mut values = vec![self.first];
        let mut value = self.first;
        let mut step = self.step;
        while values.len() < max_values
            && let Some(next) = value.checked_add(step)
            && next <= self.last
        {
            values.push(next);
            value = next;
            step = step.saturating_add(self.growth);
        }
        values
    }
}
