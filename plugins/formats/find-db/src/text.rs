//! The lines of a database: a record each, as `KEY=ITEM;ITEM`.

use foldhash::HashSet;
use kernmark_plugin_api::{Result, Timing};
use kernmark_text::Omissions;

use crate::item::{self, Item, split};

/// The lines that aren't blank, with their numbers. They stay bytes, so that invalid text can be written back
/// unchanged.
pub fn lines(contents: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    let mut number = 1;
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', contents).chain([contents.len()]);
    let lines = ends.map(move |end| {
        let line = (number, &contents[start..end]);
        if contents.get(end) == Some(&b'\n') {
            number += 1;
        }
        start = end + 1;
        line
    });
    lines.filter(|(_, line)| !line.trim_ascii().is_empty())
}

pub fn push_line(contents: &mut Vec<u8>, line: &[u8]) {
    contents.extend_from_slice(line);
    contents.push(b'\n');
}

/// A line's key and its items, if the line is a record.
pub fn record(line: &[u8]) -> Option<(&str, impl Iterator<Item = &str>)> {
    let (key, items) = str::from_utf8(line).ok()?.trim_ascii().split_once('=')?;
    if key.is_empty() {
        return None;
    }
    Some((key.trim_ascii_end(), split(items, b';').filter(|item| !item.is_empty())))
}

/// The key and items of each record.
pub fn records(contents: &[u8]) -> impl Iterator<Item = (&str, impl Iterator<Item = &str>)> {
    lines(contents).filter_map(|(_, line)| record(line))
}

/// The timings of all items that can be parsed.
pub fn timings(contents: &[u8]) -> impl Iterator<Item = Timing<'_>> {
    let items = records(contents).filter(|(key, _)| could_be_a_key(key)).flat_map(|(_, items)| items);
    items.filter_map(|text| Some(Item::parse(text).ok()?.timing))
}

/// Prose, JSON and code have `=` too, but what stands before it doesn't look like a problem's key.
fn could_be_a_key(text: &str) -> bool {
    !text.contains(|letter: char| letter.is_whitespace() || ":;,".contains(letter))
}

pub fn keys(contents: &[u8]) -> impl Iterator<Item = &str> {
    records(contents).map(|(key, _)| key)
}

/// What reading a file has found.
#[derive(Default)]
pub struct Summary {
    pub has_timings: bool,
    pub omissions: Omissions,
}

/// Passes the timings of each record that has any to `push`. With `only`, passes just those of that key.
pub fn read(
    contents: &[u8],
    only: Option<&str>,
    mut push: impl FnMut(&str, &[Timing]) -> Result<()>,
) -> Result<Summary> {
    let mut summary = Summary::default();
    let mut keys = HashSet::default();
    let mut timings = Vec::new();
    let mut ids = HashSet::default();
    for (number, line) in lines(contents) {
        let Some((key, items)) = record(line) else {
            summary.omissions.add(number, "no record, which is `KEY=SOLVER:TIME,WORKSPACE,ALGORITHM`".into());
            continue;
        };
        if !keys.insert(key) {
            summary.omissions.add(number, "an earlier line has the same key".into());
            continue;
        }
        let is_wanted = only.is_none_or(|only| only == key);
        // Other records are parsed only until one has shown that the file is a database.
        if !is_wanted && summary.has_timings {
            continue;
        }
        timings.clear();
        ids.clear();
        for text in items.filter(|text| ids.insert(item::id(text))) {
            match Item::parse(text) {
                Ok(item) => timings.push(item.timing),
                Err(fault) => summary.omissions.add(number, fault.into()),
            }
        }
        summary.has_timings |= !timings.is_empty();
        if is_wanted && !timings.is_empty() {
            push(key, &timings)?;
        }
    }
    Ok(summary)
}
