//! The options that are honoured. The client's parameters and `GlobalParameters` name the same ones differently.

use std::collections::HashMap;

use kernmark_plugin_api::{Contents, Counts, DataType, Level, Mode};

use super::Options;
use super::keys::{Key, Keys};
use super::node::{Node, Read};
use super::remarks::{self, Remarks};
use crate::style::{LEVELS, Style};

/// The host's limit for each count.
const MAX_COUNT: u32 = 1_000_000;
/// The `reference` validator's limit for the wrong elements that it lists.
const MAX_LISTED: u64 = 1000;
/// The default of alpha and of beta.
const TWO: f64 = 2.0;
/// The counts of a file that states none. One sample is nobody's choice, so these leave the timing to the race.
const NO_COUNTS: Counts = Counts { warmups: 0, syncs: 1, enqueues: 1 };
/// TensileLite's modes after [`Mode::ALL`], each with the one that fills a packed tensor alike.
const LITE_MODES: [(&str, &str); 5] = [
    ("Free", ""),
    ("TrigIndSin", "TrigSin"),
    ("TrigIndCos", "TrigCos"),
    ("TrigIndAbsSin", "TrigAbsSin"),
    ("TrigIndAbsCos", "TrigAbsCos"),
];
/// Each input, with the keys of its mode.
const INPUTS: [(&str, [&str; 2]); 9] = [
    ("a", ["init-a", "DataInitTypeA"]),
    ("b", ["init-b", "DataInitTypeB"]),
    ("c", ["init-c", "DataInitTypeC"]),
    ("bias", ["init-bias", "DataInitTypeBias"]),
    ("scale_a", ["init-scaleA", "DataInitTypeScaleA"]),
    ("scale_b", ["init-scaleB", "DataInitTypeScaleB"]),
    ("scale_c", ["init-scaleC", "DataInitTypeScaleC"]),
    ("scale_d", ["init-scaleD", "DataInitTypeScaleD"]),
    ("scale_alpha", ["init-scaleAlphaVec", "DataInitTypeScaleAlphaVec"]),
];
const FACTORS: [&str; 2] = ["a", "b"];

#[derive(Default)]
pub struct Settings {
    pub counts: Option<Counts>,
    /// Of the inputs for which the file states one.
    pub modes: HashMap<&'static str, Mode>,
    /// Of alpha and beta, likewise.
    scalars: [Option<Mode>; 2],
    /// Each a validator, its option and the value.
    pub validation: Vec<(&'static str, &'static str, String)>,
    pub sorts: bool,
    pub style: Style,
}

impl Settings {
    /// Takes the keys that it honours, and leaves the others.
    pub fn read(keys: &mut Keys, options: &Options, remarks: &mut Remarks) -> Read<Self> {
        let mut this = Self { sorts: keys.flag(&["SortProblems"], false)?, ..Self::default() };
        this.read_counts(keys, options.counts, remarks)?;
        this.read_modes(keys, options.data, remarks)?;
        this.read_validation(keys, remarks)?;
        this.read_style(keys)?;
        Ok(this)
    }

    fn read_counts(&mut self, keys: &mut Keys, is_wanted: bool, remarks: &mut Remarks) -> Read<()> {
        let within_limit = |node: &Node| {
            let count = u32::try_from(node.whole()?).ok().filter(|&count| count <= MAX_COUNT);
            count.ok_or_else(|| node.is_not(&format!("a count of up to {MAX_COUNT}")))
        };
        let mut count = |names: [&str; 2], least: u32| {
            let Some(key) = keys.take(&names) else { return Ok(least) };
            match key.read(within_limit)? {
                count if count < least => remarks.add(&key.name, remarks::UNTIMED),
                count if count > least && !is_wanted => remarks.add(&key.name, remarks::COUNTS_OFF),
                count => return Ok(count),
            }
            Ok(least)
        };
        let counts = Counts {
            warmups: count(["num-warmups", "NumWarmups"], NO_COUNTS.warmups)?,
            syncs: count(["num-syncs-per-benchmark", "SyncsPerBenchmark"], NO_COUNTS.syncs)?,
            enqueues: count(["num-enqueues-per-sync", "EnqueuesPerSync"], NO_COUNTS.enqueues)?,
        };
        self.style.runs = count(["num-benchmarks", "NumBenchmarks"], 1)?.into();
        self.counts = (counts != NO_COUNTS).then_some(counts);
        Ok(())
    }

    fn read_modes(&mut self, keys: &mut Keys, is_wanted: bool, remarks: &mut Remarks) -> Read<()> {
        let both = keys.take(&["DataInitTypeAB"]);
        for (input, names) in &INPUTS {
            let own = keys.take(names).filter(|key| key.value.text() != Some("-1"));
            let Some(key) = own.as_ref().or(both.as_ref().filter(|_| FACTORS.contains(input))) else { continue };
            match mode(key)? {
                _ if !is_wanted => remarks.add(&key.name, remarks::DATA_OFF),
                None => remarks.add(&key.name, remarks::NO_SUCH_MODE),
                Some(mode) => _ = self.modes.insert(input, mode),
            }
        }
        let names = [["init-alpha", "DataInitTypeAlpha"], ["init-beta", "DataInitTypeBeta"]];
        for (scalar, names) in self.scalars.iter_mut().zip(names) {
            let Some(key) = keys.take(&names) else { continue };
            *scalar = mode(&key)?.filter(|&mode| number(mode, DataType::F32).is_some());
            if scalar.is_none() {
                remarks.add(&key.name, remarks::NO_SCALAR);
            }
        }
        Ok(())
    }

    fn read_validation(&mut self, keys: &mut Keys, remarks: &mut Remarks) -> Read<()> {
        if let Some(key) = keys.take(&["bounds-check", "BoundsCheck"]) {
            let modes = ["Disable", "NaN", "GuardPageFront", "GuardPageBack", "GuardPageAll"];
            match key.read(|node| node.flag().map(usize::from).or_else(|_| node.choice(&modes)))? {
                0 => remarks.add(&key.name, remarks::VALIDATION),
                1 => {}
                _ => self.validation.push(("memory", "strict", "true".into())),
            }
        }
        if let Some(most) = keys.get(&["print-max", "ValidationMaxToPrint"], Node::whole_or_default)? {
            self.validation.push(("reference", "mismatches", most.unwrap_or(MAX_LISTED).min(MAX_LISTED).to_string()));
        }
        let prints = keys.take_all(&["print-tensor-*", "PrintTensor*"]).iter().any(|key| !key.value.is_off());
        if keys.flag(&["dump-tensors", "DumpTensors"], false)? {
            self.validation.push(("reference", "dump", "all".into()));
        } else if prints {
            self.validation.push(("reference", "show", "all".into()));
        }
        Ok(())
    }

    fn read_style(&mut self, keys: &mut Keys) -> Read<()> {
        let style = &mut self.style;
        style.winners = keys.flag(&["csv-export-extra-cols", "CSVExportWinner"], false)?;
        style.merge = keys.flag(&["csv-merge-same-problems", "CSVMergeSameProblemID"], false)?;
        style.comment = keys.flag(&["library-update-comment", "LibraryUpdateComment"], false)?;
        let level = |levels: &[(&str, Level)], node: &Node| {
            Ok(levels[node.choice(&levels.iter().map(|level| level.0).collect::<Vec<_>>())?].1)
        };
        // YAML's numbers leave out Normal.
        let of_yaml = keys.get(&["ClientLogLevel"], |node| level(&[0, 1, 3, 4].map(|index| LEVELS[index]), node))?;
        style.level = keys.get(&["log-level"], |node| level(&LEVELS, node))?.or(of_yaml).unwrap_or(style.level);
        Ok(())
    }

    /// Alpha and beta, as numbers of this type.
    pub fn scalars(&self, data_type: DataType) -> [f64; 2] {
        self.scalars.map(|mode| mode.and_then(|mode| number(mode, data_type)).unwrap_or(TWO))
    }

    /// Whether A or B is one number throughout, so that a kernel could read the wrong elements and still be right.
    pub fn has_constant_factor(&self) -> bool {
        let mut modes = FACTORS.iter().filter_map(|input| self.modes.get(input));
        modes.any(|mode| matches!(mode.contents(DataType::F32), Contents::Constant(_)))
    }

    /// Whether A, B or C is neither zero nor drawn at random.
    pub fn has_patterns(&self) -> bool {
        let mut modes = ["a", "b", "c"].iter().filter_map(|input| self.modes.get(input));
        modes.any(|mode| mode.name() != "Zero" && !mode.name().starts_with("Random"))
    }
}

fn mode(key: &Key) -> Read<Option<Mode>> {
    let modes = Mode::ALL.map(|mode| (mode.name(), mode.name()));
    let (names, counterparts): (Vec<_>, Vec<_>) = modes.into_iter().chain(LITE_MODES).unzip();
    Ok(Mode::named(counterparts[key.read(|node| node.choice(&names))?]))
}

fn number(mode: Mode, data_type: DataType) -> Option<f64> {
    let Contents::Constant(value) = mode.contents(data_type) else { return None };
    value.as_f64().filter(|number| number.is_finite())
}
