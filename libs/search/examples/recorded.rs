//! Searches recorded spaces, for `bench/sections/search.py`, and prints a line of JSON for each.
//!
//!     recorded [--learn] COMPILERS SEEDS BUDGET FILE...
//!
//! A file is a CSV table, which may be compressed with gzip. It has a column for each tunable, and the time in its
//! last column. With `--learn`, each search starts from those of the earlier files that have the same columns.
//! Files that are named after their problems' sizes, as `4096x64x4096.csv` is, have a distance as in kernmark.

use std::collections::{HashMap, VecDeque};
use std::error::Error;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Instant;

use kernmark_search::{EarlierProblem, List, Measurement, ModelSearch, Point, Search, Variant, max_pending};

struct Recording {
    sizes: Vec<f64>,
    columns: Vec<String>,
    /// Each tunable's values, in the order in which the file first has them.
    values: Vec<Vec<String>>,
    space: List,
    times: HashMap<Variant, Option<f64>>,
}

impl Recording {
    fn read(path: &str) -> Result<Self, Box<dyn Error>> {
        let file = File::open(path)?;
        let text: Box<dyn Read> =
            if path.ends_with(".gz") { Box::new(flate2::read::GzDecoder::new(file)) } else { Box::new(file) };
        let mut table = csv::Reader::from_reader(text);
        let columns: Vec<_> = table.headers()?.iter().map(String::from).collect();
        let mut values = vec![Vec::new(); columns.len().saturating_sub(1)];
        let mut variants = Vec::new();
        let mut times = HashMap::new();
        for row in table.records() {
            let row = row?;
            let variant: Variant = values.iter_mut().zip(&row).map(|(known, value)| index_of(known, value)).collect();
            times.insert(variant.clone(), row[values.len()].parse().ok());
            variants.push(variant);
        }
        let tunables = values.iter().map(|texts| texts.iter().map(|text| text.parse().ok()).collect()).collect();
        let name = Path::new(path).file_prefix().unwrap_or_default().to_string_lossy();
        let sizes = name.split('x').map(str::parse).collect::<Result<_, _>>().unwrap_or_default();
        Ok(Self { sizes, columns, values, space: List::new(tunables, variants), times })
    }

    /// Keeps as many variants pending as kernmark does on a GPU.
    fn search(&self, compilers: usize, seed: u64, budget: usize, earlier: &[EarlierProblem]) -> Vec<Measurement> {
        let mut search = ModelSearch::new(&self.space, seed, earlier);
        let mut pending = VecDeque::new();
        let mut results = Vec::new();
        loop {
            while pending.len() < max_pending(results.len(), compilers, earlier.len())
                && results.len() + pending.len() < budget
                && let Some(point) = search.ask(&self.space)
            {
                pending.push_back(point);
            }
            let Some(point) = pending.pop_front() else { return results };
            let time = self.times[&point.variant];
            search.tell(&point, time);
            results.push((point, time));
        }
    }

    /// Gives another recording's results with this one's indices, as far as it has their values.
    fn translate(&self, other: &Self, results: &[Measurement]) -> EarlierProblem {
        let find = |(axis, &index): (usize, &usize)| {
            self.values[axis].iter().position(|value| *value == other.values[axis][index])
        };
        let translated = |(point, time): &Measurement| {
            let variant = point.variant.iter().enumerate().map(find).collect::<Option<_>>()?;
            Some((Point { kernel: 0, variant }, *time))
        };
        let distance = self.sizes.iter().zip(&other.sizes).map(|(own, other)| (own / other).log2().abs()).sum();
        EarlierProblem { distance, results: results.iter().filter_map(translated).collect() }
    }
}

fn index_of(known: &mut Vec<String>, value: &str) -> usize {
    known.iter().position(|it| it == value).unwrap_or_else(|| {
        known.push(value.into());
        known.len() - 1
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments: Vec<_> = std::env::args().skip(1).collect();
    let learns = arguments.extract_if(.., |word| word == "--learn").count() > 0;
    let [compilers, seeds, budget, files @ ..] = &arguments[..] else {
        return Err("give COMPILERS SEEDS BUDGET FILE...".into());
    };
    let compilers: usize = compilers.parse()?;
    let seeds: u64 = seeds.parse()?;
    let budget: usize = budget.parse()?;

    let mut finished = Vec::<(Recording, Vec<Vec<Measurement>>)>::new();
    for file in files {
        let recording = Recording::read(file).map_err(|error| format!("{file}: {error}"))?;
        let best = recording.times.values().flatten().copied().fold(f64::INFINITY, f64::min);
        let alike = finished.iter().rev().filter(|(other, _)| learns && other.columns == recording.columns);
        let started = Instant::now();
        let mut searches = Vec::new();
        // After each number of variants, the best time of all over the best time so far, as a mean over the seeds.
        let mut scores = vec![0.0; budget];
        for seed in 1..=seeds {
            let translated = |(other, its): &(_, Vec<Vec<_>>)| recording.translate(other, &its[searches.len()]);
            let mut earlier: Vec<_> = alike.clone().map(translated).collect();
            earlier.sort_by(|a, b| a.distance.total_cmp(&b.distance));
            let results = recording.search(compilers, seed, budget, &earlier);
            let mut fastest = f64::INFINITY;
            for (index, score) in scores.iter_mut().enumerate() {
                fastest = fastest.min(results.get(index).and_then(|(_, time)| *time).unwrap_or(fastest));
                *score += best / fastest / seeds as f64;
            }
            searches.push(results);
        }
        let ms = started.elapsed().as_secs_f64() * 1e3 / searches.iter().map(Vec::len).sum::<usize>() as f64;
        let line = serde_json::json!({ "file": file, "earlier": alike.count(), "ms": ms, "scores": scores });
        println!("{line}");
        finished.push((recording, searches));
    }
    Ok(())
}
