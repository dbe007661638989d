//! The flags of MIOpenDriver's convolutions.

use std::collections::HashMap;

use kernmark_gemm_problem::spelling::{quoted, whole};
use kernmark_plugin_api::{Error, Result};

use crate::Refusal;

struct Flag {
    letter: char,
    name: &'static str,
    /// The driver's default.
    default: &'static str,
}

const fn flag(letter: char, name: &'static str, default: &'static str) -> Flag {
    Flag { letter, name, default }
}

/// The flags that make up the problem.
#[rustfmt::skip]
const READ: &[Flag] = &[
    flag('n', "batchsize", "100"), flag('g', "group_count", "1"),
    flag('c', "in_channels", "3"), flag('k', "out_channels", "32"),
    flag('!', "in_d", "32"), flag('H', "in_h", "32"), flag('W', "in_w", "32"),
    flag('@', "fil_d", "3"), flag('y', "fil_h", "3"), flag('x', "fil_w", "3"),
    flag('$', "pad_d", "0"), flag('p', "pad_h", "0"), flag('q', "pad_w", "0"),
    flag('#', "conv_stride_d", "1"), flag('u', "conv_stride_h", "1"), flag('v', "conv_stride_w", "1"),
    flag('^', "dilation_d", "1"), flag('l', "dilation_h", "1"), flag('j', "dilation_w", "1"),
    flag('%', "trans_output_pad_d", "0"), flag('Y', "trans_output_pad_h", "0"), flag('X', "trans_output_pad_w", "0"),
    flag('I', "in_layout", "NCHW"), flag('f', "fil_layout", "NCHW"), flag('O', "out_layout", "NCHW"),
    flag('F', "forw", "0"), flag('m', "mode", "conv"), flag('z', "pad_mode", "default"), flag('_', "spatial_dim", "2"),
];

/// The flags that ask for more than a plain convolution, unless they keep their default.
#[rustfmt::skip]
const UNSUPPORTED: &[Flag] = &[
    flag('b', "bias", "0"), flag('r', "pad_val", "0"), flag('Z', "tensor_vect", "0"), flag('L', "vector_length", "1"),
    flag('U', "in_cast_type", "-1"), flag('R', "wei_cast_type", "-1"), flag('T', "out_cast_type", "-1"),
];

/// The flags that choose a solver or control the driver. The math type only says whether a solver may multiply in TF32.
#[rustfmt::skip]
const IGNORED: &[Flag] = &[
    flag('t', "time", ""), flag('w', "wall", ""), flag('s', "search", ""), flag('S', "solution", ""),
    flag('i', "iter", ""), flag('V', "verify", ""), flag('P', "printconv", ""), flag('o', "dump_output", ""),
    flag('G', "gpualloc", ""), flag('C', "verification_cache", ""), flag('d', "in_data", ""), flag('e', "weights", ""),
    flag('a', "in_bias", ""), flag('D', "dout_data", ""), flag('M', "math_type", ""),
];

/// The value of each flag that makes up the problem, by its long name.
pub struct Flags<'a>(HashMap<&'static str, &'a str>);

/// Finds the flag that a word such as `-n` or `--batchsize` names.
fn lookup(table: &'static [Flag], word: &str) -> Option<&'static Flag> {
    let name = word.strip_prefix('-')?;
    table.iter().find(|flag| name.strip_prefix('-') == Some(flag.name) || name.chars().eq([flag.letter]))
}

/// Whether a word is a flag that makes up the problem.
pub fn is_read(word: &str) -> bool {
    lookup(READ, word).is_some()
}

/// Whether a word is one of the driver's flags.
pub fn is_known(word: &str) -> bool {
    [READ, UNSUPPORTED, IGNORED].iter().any(|table| lookup(table, word).is_some())
}

impl<'a> Flags<'a> {
    /// Parses a command's words. Each flag takes one value, and the last value of a repeated flag counts.
    pub fn parse(mut words: impl Iterator<Item = &'a str>) -> Result<Self, Refusal> {
        let mut values: HashMap<_, _> = READ.iter().chain(UNSUPPORTED).map(|flag| (flag.name, flag.default)).collect();
        while let Some(word) = words.next() {
            let value = words.next();
            let no_value = || Error::input(format_args!("{} has no value", quoted(word)));
            if let Some(flag) = lookup(READ, word).or(lookup(UNSUPPORTED, word)) {
                values.insert(flag.name, value.ok_or_else(no_value)?);
            } else if lookup(IGNORED, word).is_some() {
                if value.is_some_and(is_read) {
                    return Err(no_value().into());
                }
            } else if word.starts_with('-') {
                // An unknown flag may change the mathematics.
                return Err(Refusal::Unsupported(format!("the flag {}", quoted(word))));
            } else {
                return Err(Refusal::damaged(format_args!("{} stands where a flag should", quoted(word))));
            }
        }
        match UNSUPPORTED.iter().find(|flag| values[flag.name] != flag.default) {
            Some(flag) => Err(Refusal::Unsupported(format!("the flag `--{}`", flag.name))),
            None => Ok(Self(values)),
        }
    }

    pub fn text(&self, name: &str) -> &'a str {
        self.0[name]
    }

    pub fn whole(&self, name: &str) -> Result<u64, Refusal> {
        whole(self.text(name)).map_err(|error| Refusal::Damaged(error.at(format_args!("--{name}"))))
    }
}
