//! The options that are honoured. The client's parameters and `GlobalParameters` name the same ones differently.

use std::collections::HashMap;

use kernmark_plugin_api::{Contents, Counts, DataType, Level, Mode};

use super::Options;
use super::keys::{Key, Keys};
use super::node::{Node, Parsed};
use super::remarks::{self, Remarks};
use crate::style::{LEVELS, Style};

/// The host's limit for each count.
const MAX_COUNT: u32 = 1_000_000;
/// The `reference` validator's limit for the wrong elements that it lists.
const MAX_LISTED: u64 = 1000;
/// The default of alpha and of beta.
const DEFAULT_SCALAR: f64 = 2.0;
/// The counts of a file that states none. Nobody would choose one sample, so these leave the timing to the race.
const NO_COUNTS: Counts = Counts { warmups: 0, syncs: 1, enqueues: 1 };
/// TensileLite's modes that follow [`Mode::ALL`], each with the mode that fills a packed tensor in the same way.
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
    /// The data mode of each input for which the file states one.
    pub modes: HashMap<&'static str, Mode>,
    /// The data modes of alpha and beta, if the file states them.
    scalars: [Option<Mode>; 2],
    pub validation: Vec<ValidatorOption>,
    /// Whether each group's sizes are sorted.
    pub sorts: bool,
    pub style: Style,
}

/// An option that a file sets for a validator.
pub struct ValidatorOption {
    pub validator: &'static str,
    pub option: &'static str,
    pub value: String,
}

impl Settings {
    /// Takes the keys that are honoured, and leaves the others.
    pub fn read(keys: &mut Keys, options: &Options, remarks: &mut Remarks) -> Parsed<Self> {
        let mut this = Self { sorts: keys.flag(&["SortProblems"], false)?, ..Self::default() };
        this.read_counts(keys, options.counts, remarks)?;
        this.read_modes(keys, options.data, remarks)?;
        this.read_validation(keys, remarks)?;
        this.read_style(keys)?;
        Ok(this)
    }

    fn read_counts(&mut self, keys: &mut Keys, is_wanted: bool, remarks: &mut Remarks) -> Parsed<()> {
        let mut count = |names: [&str; 2], min| take_count(keys, &names, min, is_wanted, remarks);
        let counts = Counts {
            warmups: count(["num-warmups", "NumWarmups"], NO_COUNTS.warmups)?,
            syncs: count(["num-syncs-per-benchmark", "SyncsPerBenchmark"], NO_COUNTS.syncs)?,
            enqueues: count(["num-enqueues-per-sync", "EnqueuesPerSync"], NO_COUNTS.enqueues)?,
        };
        self.style.runs = count(["num-benchmarks", "NumBenchmarks"], 1)?.into();
        self.counts = (counts != NO_COUNTS).then_some(counts);
        Ok(())
    }

    fn read_modes(&mut self, keys: &mut Keys, is_wanted: bool, remarks: &mut Remarks) -> Parsed<()> {
        let for_both_factors = keys.take(&["DataInitTypeAB"]);
        for (input, names) in &INPUTS {
            let own = keys.take(names).filter(|key| key.value.text() != Some("-1"));
            let shared = if FACTORS.contains(input) { for_both_factors.as_ref() } else { None };
            let Some(key) = own.as_ref().or(shared) else { continue };
            let mode = mode(key)?;
            if !is_wanted {
                remarks.add(&key.name, remarks::DATA_OFF);
            } else if let Some(mode) = mode {
                self.modes.insert(input, mode);
            } else {
                remarks.add(&key.name, remarks::NO_SUCH_MODE);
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

    fn read_validation(&mut self, keys: &mut Keys, remarks: &mut Remarks) -> Parsed<()> {
        if let Some(key) = keys.take(&["bounds-check", "BoundsCheck"]) {
            let modes = ["Disable", "NaN", "GuardPageFront", "GuardPageBack", "GuardPageAll"];
            match key.read(|node| node.flag_or_choice(&modes))? {
                0 => remarks.add(&key.name, remarks::VALIDATION),
                1 => {}
                _ => self.set_validator_option("memory", "strict", "true"),
            }
        }
        if let Some(max) = keys.get(&["print-max", "ValidationMaxToPrint"], Node::whole_or_default)? {
            self.set_validator_option("reference", "mismatches", max.unwrap_or(MAX_LISTED).min(MAX_LISTED));
        }
        let prints = keys.take_all(&["print-tensor-*", "PrintTensor*"]).iter().any(|key| !key.value.is_off());
        if keys.flag(&["dump-tensors", "DumpTensors"], false)? {
            self.set_validator_option("reference", "dump", "all");
        } else if prints {
            self.set_validator_option("reference", "show", "all");
        }
        Ok(())
    }

    fn set_validator_option(&mut self, validator: &'static str, option: &'static str, value: impl ToString) {
        self.validation.push(ValidatorOption { validator, option, value: value.to_string() });
    }

    fn read_style(&mut self, keys: &mut Keys) -> Parsed<()> {
        let style = &mut self.style;
        style.winners = keys.flag(&["csv-export-extra-cols", "CSVExportWinner"], false)?;
        style.merge = keys.flag(&["csv-merge-same-problems", "CSVMergeSameProblemID"], false)?;
        style.comment = keys.flag(&["library-update-comment", "LibraryUpdateComment"], false)?;
        // YAML's numbers leave out Normal.
        let yaml_levels: Vec<_> = LEVELS.into_iter().filter(|&(_, level)| level != Level::Normal).collect();
        let in_yaml = keys.get(&["ClientLogLevel"], |node| level(node, &yaml_levels))?;
        let in_ini = keys.get(&["log-level"], |node| level(node, &LEVELS))?;
        style.level = in_ini.or(in_yaml).unwrap_or(style.level);
        Ok(())
    }

    /// Alpha and beta, as numbers of this type.
    pub fn scalars(&self, data_type: DataType) -> [f64; 2] {
        self.scalars.map(|mode| number(mode?, data_type)).map(|number| number.unwrap_or(DEFAULT_SCALAR))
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

/// Takes a count. Returns `min` if the key is missing, is too small or isn't wanted.
fn take_count(keys: &mut Keys, names: &[&str], min: u32, is_wanted: bool, remarks: &mut Remarks) -> Parsed<u32> {
    let Some(key) = keys.take(names) else { return Ok(min) };
    let count = key.read(|node| match u32::try_from(node.whole()?) {
        Ok(count @ ..=MAX_COUNT) => Ok(count),
        _ => Err(node.unexpected(&format!("a count of up to {MAX_COUNT}"))),
    })?;
    if count < min {
        remarks.add(&key.name, remarks::UNTIMED);
        return Ok(min);
    }
    if count > min && !is_wanted {
        remarks.add(&key.name, remarks::COUNTS_OFF);
        return Ok(min);
    }
    Ok(count)
}

fn level(node: &Node, levels: &[(&str, Level)]) -> Parsed<Level> {
    let names: Vec<_> = levels.iter().map(|&(name, _)| name).collect();
    let (_, level) = levels[node.choice(&names)?];
    Ok(level)
}

/// Reads a data mode. Returns `None` for a valid mode that kernmark doesn't have.
fn mode(key: &Key) -> Parsed<Option<Mode>> {
    let modes = Mode::ALL.map(|mode| (mode.name(), mode.name()));
    let (names, counterparts): (Vec<_>, Vec<_>) = modes.into_iter().chain(LITE_MODES).unzip();
    let index = key.read(|node| node.choice(&names))?;
    Ok(Mode::named(counterparts[index]))
}

/// The number with which a mode fills a tensor, if it is one finite number throughout.
fn number(mode: Mode, data_type: DataType) -> Option<f64> {
    let Contents::Constant(value) = mode.contents(data_type) else { return None };
    value.as_f64().filter(|number| number.is_finite())
}
