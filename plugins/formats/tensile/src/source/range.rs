//! Expanding a `Range`.

use super::node::{Node, Read};

/// The values of one index.
enum Axis {
    Own(Vec<u64>),
    /// Always those of this earlier index.
    Follows(usize),
}

/// Every combination, the first index varying fastest. Each has `rank` sizes and then four leading dimensions, of
/// which 0 stands for the least.
pub struct Range {
    axes: Vec<Axis>,
    count: usize,
}

impl Range {
    /// `None` if it has more than `room` combinations, which takes no longer to find out than to list that many.
    pub fn read(entries: &[Node], rank: usize, room: usize) -> Read<Option<Self>> {
        let (mut axes, mut count) = (Vec::new(), 1);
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
        (0..self.count).map(|mut rest| {
            let mut numbers = Vec::with_capacity(self.axes.len());
            for axis in &self.axes {
                numbers.push(match axis {
                    Axis::Own(values) => {
                        let place = rest % values.len();
                        rest /= values.len();
                        values[place]
                    }
                    Axis::Follows(index) => numbers[*index],
                });
            }
            numbers
        })
    }
}

impl Axis {
    /// It stops at `most` values.
    fn read(entry: &Node, index: usize, rank: usize, most: usize) -> Read<Self> {
        let Some(items) = entry.items() else {
            let followed = entry.integer()?;
            return usize::try_from(followed).ok().filter(|&earlier| earlier < index).map(Self::Follows).ok_or_else(
                || {
                    let cause =
                        format!("a bare {followed} means the same as index {followed}, which is no earlier one");
                    entry.flaw(format_args!("{cause}; for a size, write [{followed}]"))
                },
            );
        };
        let numbers = items.iter().map(|item| match item.whole_or_default()? {
            None if index >= rank => Ok(0),
            _ => item.whole(),
        });
        let [first, step, growth, last] = match numbers.collect::<Read<Vec<_>>>()?[..] {
            [only] => return Ok(Self::Own(vec![only])),
            [first, last] => [first, first, 0, last],
            [first, step, last] => [first, step, 0, last],
            [first, step, growth, last] => [first, step, growth, last],
            _ => return Err(entry.is_not("[size], [first, last], [first, step, last] or [first, step, growth, last]")),
        };
        if step == 0 && growth == 0 && first <= last {
            let remedy = "write [first, step, last] with a step above 0";
            return Err(entry.flaw(format_args!("{} has a step of 0, and would never end; {remedy}", entry.sketch(1))));
        }
        let next = |&(value, step): &(u64, u64)| {
            Some((value.checked_add(step).filter(|&next| next <= last)?, step.saturating_add(growth)))
        };
        Ok(Self::Own(std::iter::successors(Some((first, step)), next).map(|(value, _)| value).take(most).collect()))
    }
}
