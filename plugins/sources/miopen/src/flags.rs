//! The flags of MIOpenDriver's convolutions.

use std::collections::HashMap;

use kernmark_gemm_problem::spelling::{quoted, whole};
use kernmark_plugin_api::{Error, Result};

use crate::Refusal;

/// A flag's letter and long name, and the driver's default.
type Flag = (char, &'static str, &'static str);

/// Those that make up the problem.
#[rustfmt::skip]
const READ: &[Flag] = &[
    ('n', "batchsize", "100"), ('c', "in_channels", "3"), ('k', "out_channels", "32"), ('g', "group_count", "1"),
    ('!', "in_d", "32"), ('H', "in_h", "32"), ('W', "in_w", "32"),
    ('@', "fil_d", "3"), ('y', "fil_h", "3"), ('x', "fil_w", "3"),
    ('$', "pad_d", "0"), ('p', "pad_h", "0"), ('q', "pad_w", "0"),
    ('#', "conv_stride_d", "1"), ('u', "conv_stride_h", "1"), ('v', "conv_stride_w", "1"),
    ('^', "dilation_d", "1"), ('l', "dilation_h", "1"), ('j', "dilation_w", "1"),
    ('%', "trans_output_pad_d", "0"), ('Y', "trans_output_pad_h", "0"), ('X', "trans_output_pad_w", "0"),
    ('I', "in_layout", "NCHW"), ('f', "fil_layout", "NCHW"), ('O', "out_layout", "NCHW"),
    ('F', "forw", "0"), ('m', "mode", "conv"), ('z', "pad_mode", "default"), ('_', "spatial_dim", "2"),
];

/// Those that ask for more than a plain convolution, unless they keep their default.
#[rustfmt::skip]
const BEYOND: &[Flag] = &[
    ('b', "bias", "0"), ('r', "pad_val", "0"), ('Z', "tensor_vect", "0"), ('L', "vector_length", "1"),
    ('U', "in_cast_type", "-1"), ('R', "wei_cast_type", "-1"), ('T', "out_cast_type", "-1"),
];

/// Those that choose a solver or steer the driver. The math type only says whether a solver may multiply in TF32.
#[rustfmt::skip]
const IGNORED: &[Flag] = &[
    ('t', "time", ""), ('w', "wall", ""), ('s', "search", ""), ('S', "solution", ""), ('i', "iter", ""),
    ('V', "verify", ""), ('P', "printconv", ""), ('o', "dump_output", ""), ('G', "gpualloc", ""),
    ('C', "verification_cache", ""), ('d', "in_data", ""), ('e', "weights", ""), ('a', "in_bias", ""),
    ('D', "dout_data", ""), ('M', "math_type", ""),
];

/// The value of each flag that makes up the problem, by its long name.
pub struct Flags<'a>(HashMap<&'static str, &'a str>);

fn lookup(table: &'static [Flag], word: &str) -> Option<&'static Flag> {
    let name = word.strip_prefix('-')?;
    table.iter().find(|flag| name.strip_prefix('-') == Some(flag.1) || name.chars().eq([flag.0]))
}

/// Whether a word is a flag that makes up the problem.
pub fn is_read(word: &str) -> bool {
    lookup(READ, word).is_some()
}

/// Whether a word is one of the driver's flags.
pub fn is_known(word: &str) -> bool {
    [READ, BEYOND, IGNORED].iter().any(|table| lookup(table, word).is_some())
}

impl<'a> Flags<'a> {
    /// Each flag takes one value, and the last of a repeated one counts.
    pub fn parse(mut words: impl Iterator<Item = &'a str>) -> Result<Self, Refusal> {
        let mut values: HashMap<_, _> = READ.iter().chain(BEYOND).map(|flag| (flag.1, flag.2)).collect();
        while let Some(word) = words.next() {
            let flag = lookup(READ, word).or(lookup(BEYOND, word));
            match (flag, words.next()) {
                (Some(flag), Some(value)) => _ = values.insert(flag.1, value),
                (Some(_), None) => return Err(Error::input(format_args!("{} has no value", quoted(word))).into()),
                (None, Some(value)) if is_read(value) && lookup(IGNORED, word).is_some() => {
                    return Err(Error::input(format_args!("{} has no value", quoted(word))).into());
                }
                (None, _) if lookup(IGNORED, word).is_some() => {}
                // It may change the mathematics.
                (None, _) if word.starts_with('-') => {
                    return Err(Refusal::Unsupported(format!("the flag {}", quoted(word))));
                }
                (None, _) => {
                    return Err(Refusal::damaged(format_args!("{} stands where a flag should", quoted(word))));
                }
            }
        }
        match BEYOND.iter().find(|flag| values[flag.1] != flag.2) {
            Some(flag) => Err(Refusal::Unsupported(format!("the flag `--{}`", flag.1))),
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
