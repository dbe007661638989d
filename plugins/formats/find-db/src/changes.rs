//! Pending additions to a database and removals from it, and the text that results from them.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use crate::item::{self, Generation, Item};
use crate::text;

#[derive(Default)]
pub struct Changes {
    /// By key and then by solver: the new item, or `None` to remove the item.
    records: IndexMap<String, IndexMap<String, Option<String>>>,
    /// Lines of merged databases that aren't records.
    other_lines: IndexSet<Vec<u8>>,
}

/// The solver of an item. An item that can't be parsed is known by its id.
fn solver(text: &str) -> &str {
    Item::parse(text).map_or(item::id(text), |item| item.timing.solver.as_str())
}

/// Keeps the first item of each id.
fn without_repeats<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    let mut ids = HashSet::new();
    items.into_iter().filter(move |text| ids.insert(item::id(text.as_ref()).to_owned()))
}

impl Changes {
    pub fn set(&mut self, key: &str, solver: &str, item: Option<String>) {
        self.records.entry(key.into()).or_default().insert(solver.into(), item);
    }

    /// Adds another database's lines. `is_wanted` selects the items by key and solver.
    pub fn add_database(&mut self, contents: &[u8], is_wanted: impl Fn(&str, &str) -> bool) {
        let mut keys = HashSet::new();
        for (_, line) in text::lines(contents) {
            if let Some((key, items)) = text::record(line)
                && keys.insert(key)
            {
                for text in without_repeats(items).filter(|text| is_wanted(key, solver(text))) {
                    self.set(key, solver(text), Some(text.into()));
                }
            } else {
                self.other_lines.insert(line.into());
            }
        }
    }

    /// Returns the database after these changes. Without a `generation`, untouched lines stay as they were written.
    pub fn apply(&self, contents: &[u8], generation: Option<Generation>) -> Vec<u8> {
        let mut result = Vec::with_capacity(contents.len());
        let mut missing_lines: HashSet<_> = self.other_lines.iter().map(Vec::as_slice).collect();
        // For each revised key, whether its record still has items.
        let mut has_items = HashMap::<&str, bool>::new();
        for (_, line) in text::lines(contents) {
            missing_lines.remove(line);
            let record = text::record(line).filter(|(key, _)| generation.is_some() || self.records.contains_key(*key));
            match record {
                // Readers ignore a repeated key. It must not start to count because the first record is gone.
                Some((key, _)) if has_items.get(key) == Some(&false) => {}
                Some((key, items)) if !has_items.contains_key(key) => {
                    let revised = self.revise(key, items, generation);
                    has_items.insert(key, revised.is_some());
                    if let Some(line) = revised {
                        text::push_line(&mut result, line.as_bytes());
                    }
                }
                _ => text::push_line(&mut result, line),
            }
        }
        for key in self.records.keys().filter(|key| !has_items.contains_key(key.as_str())) {
            if let Some(line) = self.revise(key, std::iter::empty(), generation) {
                text::push_line(&mut result, line.as_bytes());
            }
        }
        for line in self.other_lines.iter().filter(|line| missing_lines.contains(line.as_slice())) {
            text::push_line(&mut result, line);
        }
        result
    }

    /// Returns a record's new line, with its items from fast to slow, or `None` if no item is left.
    fn revise<'a>(
        &'a self,
        key: &str,
        old: impl Iterator<Item = &'a str>,
        generation: Option<Generation>,
    ) -> Option<String> {
        let unchanged = IndexMap::new();
        let changed = self.records.get(key).unwrap_or(&unchanged);
        let mut items: Vec<_> = changed.values().flatten().map(|text| WrittenItem::new(text)).collect();
        for text in without_repeats(old) {
            if changed.is_empty() || !changed.contains_key(solver(text)) {
                items.push(WrittenItem::new(text));
            }
        }
        items.sort_by(|a, b| a.time_ms().total_cmp(&b.time_ms()));
        // The legacy generation has room for one solver of each algorithm, so only the fastest stays.
        let items: Vec<_> = without_repeats(items.iter().map(|item| item.spell(generation))).collect();
        (!items.is_empty()).then(|| format!("{key}={}", items.join(";")))
    }
}

/// An item's text, and its meaning if it can be parsed.
struct WrittenItem<'a> {
    text: &'a str,
    parsed: Option<Item<'a>>,
}

impl<'a> WrittenItem<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, parsed: Item::parse(text).ok() }
    }

    /// The time by which to sort. An item without a measured time comes last.
    fn time_ms(&self) -> f64 {
        match self.parsed {
            Some(item) if item.timing.is_measured() => item.timing.time_ms,
            _ => f64::MAX,
        }
    }

    /// The text as it was written, unless another generation is wanted.
    fn spell(&self, generation: Option<Generation>) -> String {
        match (self.parsed, generation) {
            (Some(item), Some(generation)) if item.generation() != generation => item.spell(generation),
            _ => self.text.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn after(changes: &Changes, before: &str, generation: Option<Generation>) -> String {
        String::from_utf8(changes.apply(before.as_bytes(), generation)).unwrap()
    }

    fn setting(key: &str, solver: &str, item: Option<&str>) -> Changes {
        let mut changes = Changes::default();
        changes.set(key, solver, item.map(Into::into));
        changes
    }

    #[test]
    fn the_newer_time_stands_even_if_it_is_slower_and_the_rest_survives() {
        let before = "K=A:0.0,0,ALG;B:0.5,45685145600,ALG,extra;what;C:0.1,0,ALG\n";
        let expected = "K=B:0.5,45685145600,ALG,extra;C:0.7,0,ALG;A:0.0,0,ALG;what\n";
        assert_eq!(after(&setting("K", "C", Some("C:0.7,0,ALG")), before, None), expected);
    }

    #[test]
    fn a_record_goes_with_its_last_item_and_no_repeat_takes_its_place() {
        let before = "K=A:1,0,ALG\nL=A:1,0,ALG\nK=A:2,0,ALG\n";
        assert_eq!(after(&setting("K", "A", None), before, None), "L=A:1,0,ALG\n");
    }

    #[test]
    fn the_legacy_generation_holds_the_fastest_of_each_algorithm() {
        let before = "K=A:2,0,X;B:1,8,X;Y:C,3,0,cache,key\n";
        let expected = "K=X:B,1,8,X,<unused>;Y:C,3,0,cache,key\n";
        assert_eq!(after(&Changes::default(), before, Some(Generation::Legacy)), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_other_line_survives_an_update(before in proptest::collection::vec(proptest::sample::select(b"ab1=:;, \r\n\xff"), 0..60)) {
            let result = setting("K", "A", Some("A:1,0,ALG")).apply(&before, None);
            let lines = |contents| text::lines(contents).map(|(_, line)| line).collect::<Vec<_>>();
            prop_assert_eq!(lines(&result), [lines(&before), vec![b"K=A:1,0,ALG"]].concat());
        }

        #[test]
        fn merging_twice_is_merging_once(source in "([KL]=([AB]:[0-2],0,ALG;|junk;){1,3}\n|junk\n){0,4}") {
            let mut changes = Changes::default();
            changes.add_database(source.as_bytes(), |_, _| true);
            let once = after(&changes, "", None);
            prop_assert_eq!(after(&changes, &once, None), once);
        }
    }
}
