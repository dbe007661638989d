//! The lines of a database: a record each, as `KEY=ITEM;ITEM`.

use foldhash::HashSet;
use kernmark_plugin_api::{Result, Timing};
use kernmark_text::Omissions;

use crate::item::{self, Item, split};

/// The lines that aren't blank, with their numbers. They stay bytes, so that one that is no text can be written again.
pub fn lines(contents: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    let (mut number, mut start) = (1, 0);
    let lines = memchr::memchr2_iter(b'\n', b'\r', contents).chain([contents.len()]).map(move |end| {
        let line = (number, &contents[start..end]);
        (number, start) = (number + u64::from(contents.get(end) == Some(&b'\n')), end + 1);
        line
    });
    lines.filter(|(_, line)| !line.trim_ascii().is_empty())
}

/// A line's key and its items, if it is a record.
pub fn record(line: &[u8]) -> Option<(&str, impl Iterator<Item = &str>)> {
    let (key, items) = str::from_utf8(line).ok()?.trim_ascii().split_once('=')?;
    (!key.is_empty()).then(|| (key.trim_ascii_end(), split(items, b';').filter(|item| !item.is_empty())))
}

/// The items of all records, as far as they can be read.
pub fn timings(contents: &[u8]) -> impl Iterator<Item = Timing<'_>> {
    // Prose, JSON and code have `=` too, but what stands before it is no problem's key.
    let is_key = |key: &str| !key.contains(|letter: char| letter.is_whitespace() || ":;,".contains(letter));
    let records = lines(contents).filter_map(|(_, line)| record(line)).filter(move |(key, _)| is_key(key));
    records.flat_map(|(_, items)| items).filter_map(|text| Some(Item::parse(text).ok()?.timing))
}

pub fn keys(contents: &[u8]) -> impl Iterator<Item = &str> {
    lines(contents).filter_map(|(_, line)| Some(record(line)?.0))
}

/// What a pass over a file has found.
#[derive(Default)]
pub struct Survey {
    pub has_timings: bool,
    pub omissions: Omissions,
}

/// Gives `take` the timings of each record that has any, or only those of one key.
pub fn read(
    contents: &[u8],
    only: Option<&str>,
    mut take: impl FnMut(&str, &[Timing]) -> Result<()>,
) -> Result<Survey> {
    let (mut survey, mut keys) = (Survey::default(), HashSet::default());
    let (mut timings, mut ids) = (Vec::new(), HashSet::default());
    for (number, line) in lines(contents) {
        let Some((key, items)) = record(line) else {
            survey.omissions.add(number, "no record, which is `KEY=SOLVER:TIME,WORKSPACE,ALGORITHM`".into());
            continue;
        };
        if !keys.insert(key) {
            survey.omissions.add(number, "an earlier line has the same key".into());
            continue;
        }
        if only.is_some_and(|only| only != key) && survey.has_timings {
            continue;
        }
        timings.clear();
        ids.clear();
        for text in items.filter(|text| ids.insert(item::id(text))) {
            match Item::parse(text) {
                Ok(item) => timings.push(item.timing),
                Err(fault) => survey.omissions.add(number, fault.into()),
            }
        }
        survey.has_timings |= !timings.is_empty();
        if !timings.is_empty() && only.is_none_or(|only| only == key) {
            take(key, &timings)?;
        }
    }
    Ok(survey)
}
