//! How a convolution is described as a problem, for the sources that make one and the libraries that run one.
//!
//! The tensors are those of the forward pass, y = x ⋆ w, and the direction says which of them is written. Each has five
//! axes, whatever its layout: `x` is `[n, c, depth, height, width]`, `w` is `[k, c / groups, ...]` and `y` is
//! `[n, k, ...]`. A 2D convolution has a depth of 1.

mod problem;
#[cfg(test)]
mod tests;

use kernmark_plugin_api::{DataType, Error, Result};

/// The operation's name.
pub const OP: &str = "conv";
/// The letters of the spatial axes. A 2D convolution has the last two.
pub const AXES: [&str; 3] = ["d", "h", "w"];
/// The types, each with its name in a key.
pub const TYPES: [(DataType, &str); 3] = [(DataType::F32, "FP32"), (DataType::F16, "FP16"), (DataType::BF16, "BF16")];
/// The largest size, padding included. Kernels can then add any two coordinates as 32-bit integers.
const MAX_SIZE: u64 = (1 << 30) - 1;

/// Which tensor is computed from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// y.
    Forward,
    /// The gradient of x, given that of y.
    BackwardData,
    /// The gradient of w, given that of y.
    BackwardWeights,
}

/// The order of a tensor's axes in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    ChannelsFirst,
    ChannelsLast,
}

/// One spatial axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The size of x.
    pub input: u64,
    pub filter: u64,
    /// On each side.
    pub pad: u64,
    pub stride: u64,
    pub dilation: u64,
}

/// One pass of a convolution.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conv {
    pub direction: Direction,
    pub data_type: DataType,
    pub n: u64,
    /// The channels of x, in all groups together.
    pub c: u64,
    /// Those of y.
    pub k: u64,
    pub groups: u64,
    /// Height and width, after the depth if there is one.
    pub axes: Vec<Axis>,
    /// Of x, w and y.
    pub orders: [Order; 3],
}

impl Direction {
    pub const ALL: [Self; 3] = [Self::Forward, Self::BackwardData, Self::BackwardWeights];

    /// Its value as a label.
    pub fn name(self) -> &'static str {
        ["forward", "backward_data", "backward_weights"][self as usize]
    }

    /// Its letter in a key.
    pub fn letter(self) -> &'static str {
        ["F", "B", "W"][self as usize]
    }

    /// MIOpen's name for a kind of algorithm, such as `Winograd`, in this direction.
    pub fn algorithm(self, kind: &str) -> String {
        format!("miopenConvolution{}Algo{kind}", ["Fwd", "BwdData", "BwdWeights"][self as usize])
    }
}

impl Order {
    /// The order with this name, in 2D or 3D and in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        let is_named = |order: &Self| [2, 3].iter().any(|&axes| order.name(axes).eq_ignore_ascii_case(name));
        [Self::ChannelsFirst, Self::ChannelsLast].into_iter().find(is_named)
    }

    /// Its name with so many spatial axes.
    pub fn name(self, axes: usize) -> &'static str {
        [["NCHW", "NHWC"], ["NCDHW", "NDHWC"]][usize::from(axes == 3)][self as usize]
    }
}

impl Axis {
    /// The depth of a 2D convolution.
    const FLAT: Self = Self { input: 1, filter: 1, pad: 0, stride: 1, dilation: 1 };

    /// The size of y, on an axis of a [valid](Conv::check) convolution.
    pub fn output(&self) -> u64 {
        (self.input + 2 * self.pad - self.reach()) / self.stride + 1
    }

    /// From the filter's first tap to just past its last.
    fn reach(&self) -> u64 {
        self.dilation * (self.filter - 1) + 1
    }

    fn check_numbers(&self, letter: &str) -> Result<()> {
        let Self { input, filter, pad, stride, dilation } = *self;
        let positive = [("in", input), ("filter", filter), ("stride", stride), ("dilation", dilation)];
        positive.into_iter().try_for_each(|(name, size)| check_size(&format!("{name}_{letter}"), size))?;
        check_size(&format!("in_{letter} with its padding"), input.saturating_add(pad.saturating_mul(2)))
    }
}

fn check_size(name: &str, size: u64) -> Result<()> {
    let is_valid = (1..=MAX_SIZE).contains(&size);
    is_valid.then_some(()).ok_or_else(|| Error::input(format_args!("{name} is {size}, but must be from 1 to 2^30 - 1")))
}

impl Conv {
    /// The axes with their letters.
    fn lettered(&self) -> impl Iterator<Item = (&'static str, Axis)> {
        AXES[3 - self.axes.len()..].iter().copied().zip(self.axes.iter().copied())
    }

    /// Refuses sizes that make no convolution.
    pub fn check(&self) -> Result<()> {
        let Self { n, c, k, groups, data_type, .. } = *self;
        if TYPES.iter().all(|known| known.0 != data_type) {
            return Err(Error::input(format_args!(
                "a convolution in {data_type} is not supported; use f32, f16 or bf16"
            )));
        }
        if !(2..=3).contains(&self.axes.len()) {
            return Err(Error::input("a convolution has 2 or 3 spatial axes"));
        }
        [("n", n), ("c", c), ("k", k), ("groups", groups)]
            .into_iter()
            .try_for_each(|(name, size)| check_size(name, size))?;
        if c % groups != 0 || k % groups != 0 {
            return Err(Error::input(format_args!("{groups} groups must divide both c = {c} and k = {k}")));
        }
        self.lettered().try_for_each(|(letter, axis)| {
            axis.check_numbers(letter)?;
            match (axis.reach(), axis.input + 2 * axis.pad) {
                (reach, padded) if reach > padded => Err(Error::input(format_args!(
                    "along {letter} the filter spans {reach}, and the padded input only {padded}; pad it more"
                ))),
                _ => Ok(()),
            }
        })
    }

    /// Reads these sizes as those of a transposed convolution, whose output is longer by `output_pads`, and gives the
    /// plain one that does the same work: the roles of x and y are exchanged.
    pub fn transposed(&self, output_pads: &[u64]) -> Result<Self> {
        let enlarged = |((letter, axis), &extra): ((&str, Axis), &u64)| {
            axis.check_numbers(letter)?;
            if extra >= axis.stride {
                return Err(Error::input(format_args!("output_pad_{letter} is {extra}, but must be below the stride")));
            }
            match ((axis.input - 1) * axis.stride + axis.reach() + extra).saturating_sub(2 * axis.pad) {
                0 => Err(Error::input(format_args!("pad_{letter} leaves nothing of the output; pad it less"))),
                input => Ok(Axis { input, ..axis }),
            }
        };
        let [x, w, y] = self.orders;
        Ok(Self {
            direction: match self.direction {
                Direction::Forward => Direction::BackwardData,
                Direction::BackwardData => Direction::Forward,
                Direction::BackwardWeights => Direction::BackwardWeights,
            },
            c: self.k,
            k: self.c,
            axes: self.lettered().zip(output_pads).map(enlarged).collect::<Result<_>>()?,
            orders: [y, w, x],
            ..*self
        })
    }

    /// MIOpen's key for a [valid](Self::check) convolution. Both gradients name y before x.
    pub fn key(&self) -> String {
        let joined = |number: fn(&Axis) -> u64, between| {
            self.axes.iter().map(|axis| number(axis).to_string()).collect::<Vec<_>>().join(between)
        };
        let mut sides = [(self.c, joined(|axis| axis.input, "-")), (self.k, joined(Axis::output, "-"))];
        let mut orders = self.orders;
        if self.direction != Direction::Forward {
            sides.reverse();
            orders.reverse();
        }
        let [first, second] = sides.map(|(channels, sizes)| format!("{channels}-{sizes}"));
        let [filter, pad, stride, dilation] =
            [|axis: &Axis| axis.filter, |axis: &Axis| axis.pad, |axis: &Axis| axis.stride, |axis: &Axis| axis.dilation]
                .map(|number| joined(number, "x"));
        let shown = if orders == [Order::ChannelsFirst; 3] { 1 } else { 3 };
        let layout = orders.map(|order| order.name(self.axes.len()))[..shown].join("-");
        let data_type = TYPES.iter().find(|known| known.0 == self.data_type).map_or("", |known| known.1);
        let groups = if self.groups == 1 { String::new() } else { format!("_g{}", self.groups) };
        let (n, direction) = (self.n, self.direction.letter());
        format!("{first}-{filter}-{second}-{n}-{pad}-{stride}-{dilation}-0-{layout}-{data_type}-{direction}{groups}")
    }
}
