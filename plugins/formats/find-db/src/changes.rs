//! What is to be added to a database or taken out of it, and the text that results.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use crate::item::{self, Generation, Item};
use crate::text;

#[derive(Default)]
pub struct Changes {
    /// By key and then by solver: its new item, or `None` to remove it.
    records: IndexMap<String, IndexMap<String, Option<String>>>,
    /// Lines of other databases that are no records.
    strays: IndexSet<Vec<u8>>,
}

/// Whom an item is about. One that can't be read is known by its id.
fn solver(text: &str) -> &str {
    Item::parse(text).map_or(item::id(text), |item| item.timing.solver.as_str())
}

fn without_repeats<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    let mut ids = HashSet::new();
    items.into_iter().filter(move |text| ids.insert(item::id(text.as_ref()).to_owned()))
}

impl Changes {
    pub fn set(&mut self, key: &str, solver: &str, item: Option<String>) {
        self.records.entry(key.into()).or_default().insert(solver.into(), item);
    }

    /// Takes in another database, with the items of which `takes` approves the key and the solver.
    pub fn absorb(&mut self, contents: &[u8], takes: impl Fn(&str, &str) -> bool) {
        let mut keys = HashSet::new();
        for (_, line) in text::lines(contents) {
            match text::record(line).filter(|(key, _)| keys.insert(*key)) {
                Some((key, items)) => {
                    for text in without_repeats(items).filter(|text| takes(key, solver(text))) {
                        self.set(key, solver(text), Some(text.into()));
                    }
                }
                None => _ = self.strays.insert(line.into()),
            }
        }
    }

    /// The database after these changes. Without a `generation`, whatever they don't touch stays as it was written.
    pub fn apply(&self, contents: &[u8], generation: Option<Generation>) -> Vec<u8> {
        let mut result = Vec::with_capacity(contents.len());
        let mut write = |line: &[u8]| [line, b"\n"].into_iter().for_each(|bytes| result.extend_from_slice(bytes));
        let mut strays: HashSet<_> = self.strays.iter().map(Vec::as_slice).collect();
        // Of each revised key, whether anything is left.
        let mut is_left = HashMap::<&str, bool>::new();
        for (_, line) in text::lines(contents) {
            strays.remove(line);
            let record = text::record(line).filter(|(key, _)| generation.is_some() || self.records.contains_key(*key));
            match record {
                // A repeat of a key counts for nothing, and mustn't come to count because the first is gone.
                Some((key, _)) if is_left.get(key) == Some(&false) => {}
                Some((key, items)) if !is_left.contains_key(key) => {
                    let revised = self.revise(key, items, generation);
                    revised.iter().for_each(|line| write(line.as_bytes()));
                    is_left.insert(key, revised.is_some());
                }
                _ => write(line),
            }
        }
        let new = self.records.keys().filter(|key| !is_left.contains_key(key.as_str()));
        new.filter_map(|key| self.revise(key, std::iter::empty(), generation)).for_each(|line| write(line.as_bytes()));
        self.strays.iter().filter(|line| strays.contains(line.as_slice())).for_each(|line| write(line));
        result
    }

    /// A record's line, from fast to slow, unless nothing is left of it.
    fn revise<'a>(
        &'a self,
        key: &str,
        old: impl Iterator<Item = &'a str>,
        generation: Option<Generation>,
    ) -> Option<String> {
        let changed = self.records.get(key);
        let new = changed.into_iter().flat_map(IndexMap::values).filter_map(Option::as_deref);
        let kept =
            without_repeats(old).filter(|text| changed.is_none_or(|changed| !changed.contains_key(solver(text))));
        let mut items: Vec<_> = new.chain(kept).map(|text| (text, Item::parse(text).ok())).collect();
        let time = |item: &Option<Item>| {
            item.filter(|item| item.timing.is_measured()).map_or(f64::MAX, |item| item.timing.time_ms)
        };
        items.sort_by(|a, b| time(&a.1).total_cmp(&time(&b.1)));
        let spelt = items.into_iter().map(|(text, item)| match item.zip(generation) {
            Some((item, generation)) if item.generation() != generation => item.spell(generation),
            _ => text.into(),
        });
        // The legacy generation has room for one solver of each algorithm, which is then the fastest.
        let items: Vec<_> = without_repeats(spelt).collect();
        (!items.is_empty()).then(|| format!("{key}={}", items.join(";")))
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
            changes.absorb(source.as_bytes(), |_, _| true);
            let once = after(&changes, "", None);
            prop_assert_eq!(after(&changes, &once, None), once);
        }
    }
}
