//! Describes a convolution as a problem, for the sources that create one and the libraries that run one.
//!
//! The tensors are those of the forward pass, y = x ⋆ w, and the direction says which of them is written. Each tensor
//! has five axes, whatever its layout: `x` is `[n, c, depth, height, width]`, `w` is `[k, c / groups, ...]` and `y` is
//! `[n, k, ...]`. A 2D convolution has a depth of 1.

mod problem;
#[cfg(test)]
mod tests;

use kernmark_plugin_api::{DataType, Error, Result};

/// The operation's name.
pub const OP: &str = "conv";
/// The letters of the spatial axes. A 2D convolution has the last two.
pub const AXES: [&str; 3] = ["d", "h", "w"];
/// The supported types, each with its name in a key.
pub const TYPES: [(DataType, &str); 3] = [(DataType::F32, "FP32"), (DataType::F16, "FP16"), (DataType::BF16, "BF16")];
/// The largest size, padding included. Kernels can then add any two coordinates as 32-bit integers.
const MAX_SIZE: u64 = (1 << 30) - 1;

/// Which tensor is computed from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The output y.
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
    /// The padding on each side.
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
    /// The channels of y, in all groups together.
    pub k: u64,
    pub groups: u64,
    /// Height and width, after the depth if there is one.
    pub axes: Vec<Axis>,
    /// The orders of x, w and y.
    pub orders: [Order; 3],
}

impl Direction {
    pub const ALL: [Self; 3] = [Self::Forward, Self::BackwardData, Self::BackwardWeights];

    /// The value of the label `direction`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Forward => "forward",
            Self::BackwardData => "backward_data",
            Self::BackwardWeights => "backward_weights",
        }
    }

    /// The direction's letter in a key.
    pub fn letter(self) -> &'static str {
        match self {
            Self::Forward => "F",
            Self::BackwardData => "B",
            Self::BackwardWeights => "W",
        }
    }

    /// MIOpen's name for a kind of algorithm, such as `Winograd`, in this direction.
    pub fn algorithm(self, kind: &str) -> String {
        let direction = match self {
            Self::Forward => "Fwd",
            Self::BackwardData => "BwdData",
            Self::BackwardWeights => "BwdWeights",
        };
        format!("miopenConvolution{direction}Algo{kind}")
    }
}

impl Order {
    /// The order with this name, in 2D or 3D and in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        let is_named =
            |order: &Self| order.name(2).eq_ignore_ascii_case(name) || order.name(3).eq_ignore_ascii_case(name);
        [Self::ChannelsFirst, Self::ChannelsLast].into_iter().find(is_named)
    }

    /// The order's name for this number of spatial axes.
    pub fn name(self, axes: usize) -> &'static str {
        match (self, axes) {
            (Self::ChannelsFirst, 3) => "NCDHW",
            (Self::ChannelsFirst, _) => "NCHW",
            (Self::ChannelsLast, 3) => "NDHWC",
            (Self::ChannelsLast, _) => "NHWC",
        }
    }
}

impl Axis {
    /// The depth axis of a 2D convolution.
    const FLAT: Self = Self { input: 1, filter: 1, pad: 0, stride: 1, dilation: 1 };

    /// The size of y, on an axis of a [valid](Conv::check) convolution.
    pub fn output(&self) -> u64 {
        (self.input + 2 * self.pad - self.reach()) / self.stride + 1
    }

    /// The distance from the filter's first tap to just past its last.
    fn reach(&self) -> u64 {
        self.dilation * (self.filter - 1) + 1
    }

    fn check_numbers(&self, letter: &str) -> Result<()> {
        let Self { input, filter, pad, stride, dilation } = *self;
        for (name, size) in [("in", input), ("filter", filter), ("stride", stride), ("dilation", dilation)] {
            check_size(&format!("{name}_{letter}"), size)?;
        }
        check_size(&format!("in_{letter} with its padding"), input.saturating_add(pad.saturating_mul(2)))
    }

    fn check_filter_fits(&self, letter: &str) -> Result<()> {
        let reach = self.reach();
        let padded = self.input + 2 * self.pad;
        if reach > padded {
            return Err(Error::input(format_args!(
                "along {letter} the filter spans {reach}, and the padded input only {padded}; pad it more"
            )));
        }
        Ok(())
    }

    /// Reads this as an axis of a transposed convolution, and returns the axis whose input is that one's output.
    fn transposed(self, letter: &str, output_pad: u64) -> Result<Self> {
        self.check_numbers(letter)?;
        if output_pad >= self.stride {
            return Err(Error::input(format_args!(
                "output_pad_{letter} is {output_pad}, but must be below the stride"
            )));
        }
        let input = ((self.input - 1) * self.stride + self.reach() + output_pad).saturating_sub(2 * self.pad);
        if input == 0 {
            return Err(Error::input(format_args!("pad_{letter} leaves nothing of the output; pad it less")));
        }
        Ok(Self { input, ..self })
    }
}

fn check_size(name: &str, size: u64) -> Result<()> {
    if !(1..=MAX_SIZE).contains(&size) {
        return Err(Error::input(format_args!("{name} is {size}, but must be from 1 to 2^30 - 1")));
    }
    Ok(())
}

impl Conv {
    /// The axes with their letters.
    fn lettered(&self) -> impl Iterator<Item = (&'static str, Axis)> {
        AXES[3 - self.axes.len()..].iter().copied().zip(self.axes.iter().copied())
    }

    /// Returns an error unless the type and the sizes make a valid convolution.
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
        for (name, size) in [("n", n), ("c", c), ("k", k), ("groups", groups)] {
            check_size(name, size)?;
        }
        if c % groups != 0 || k % groups != 0 {
            return Err(Error::input(format_args!("{groups} groups must divide both c = {c} and k = {k}")));
        }
        for (letter, axis) in self.lettered() {
            axis.check_numbers(letter)?;
            axis.check_filter_fits(letter)?;
        }
        Ok(())
    }

    /// Reads these sizes as those of a transposed convolution, whose output is longer by `output_pads`. Returns the
    /// plain convolution that does the same work, in which x and y exchange their roles.
    pub fn transposed(&self, output_pads: &[u64]) -> Result<Self> {
        let mut axes = Vec::new();
        for ((letter, axis), &output_pad) in self.lettered().zip(output_pads) {
            axes.push(axis.transposed(letter, output_pad)?);
        }
        let [x, w, y] = self.orders;
        Ok(Self {
            direction: match self.direction {
                Direction::Forward => Direction::BackwardData,
                Direction::BackwardData => Direction::Forward,
                Direction::BackwardWeights => Direction::BackwardWeights,
            },
            c: self.k,
            k: self.c,
            axes,
            orders: [y, w, x],
            ..*self
        })
    }

    /// MIOpen's key for a [valid](Self::check) convolution. Both gradients name y before x.
    pub fn key(&self) -> String {
        let mut sides = [
            format!("{}-{}", self.c, self.join_axes(|axis| axis.input, "-")),
            format!("{}-{}", self.k, self.join_axes(Axis::output, "-")),
        ];
        let mut orders = self.orders;
        if self.direction != Direction::Forward {
            sides.reverse();
            orders.reverse();
        }
        let [first, second] = sides;
        let filter = self.join_axes(|axis| axis.filter, "x");
        let pad = self.join_axes(|axis| axis.pad, "x");
        let stride = self.join_axes(|axis| axis.stride, "x");
        let dilation = self.join_axes(|axis| axis.dilation, "x");
        let shown = if orders == [Order::ChannelsFirst; 3] { 1 } else { 3 };
        let layout = orders.map(|order| order.name(self.axes.len()))[..shown].join("-");
        let data_type = TYPES.iter().find(|(known, _)| *known == self.data_type).map_or("", |(_, name)| name);
        let groups = if self.groups == 1 { String::new() } else { format!("_g{}", self.groups) };
        let n = self.n;
        let direction = self.direction.letter();
        format!("{first}-{filter}-{second}-{n}-{pad}-{stride}-{dilation}-0-{layout}-{data_type}-{direction}{groups}")
    }

    /// One number of each axis, with a separator between them.
    fn join_axes(&self, number: fn(&Axis) -> u64, separator: &str) -> String {
        self.axes.iter().map(|axis| number(axis).to_string()).collect::<Vec<_>>().join(separator)
    }
}
