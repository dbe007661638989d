//! Converts a convolution to a problem, and back.

use kernmark_plugin_api::{
    Access, Argument, Check, DataType, Error, Layout, Literal, Problem, RSome, Result, Scalar, Tensor, Values,
};

use crate::{AXES, Axis, Conv, Direction, OP, Order};

/// Kernels use 32-bit offsets unless a tensor has this many elements.
const LARGE: u64 = 1 << 30;

/// Selects one number of an axis.
type AxisNumber = fn(&Axis) -> u64;
const DIMS: [(&str, AxisNumber); 3] =
    [("in", |axis| axis.input), ("filter", |axis| axis.filter), ("out", Axis::output)];
const SCALARS: [(&str, AxisNumber); 3] =
    [("pad", |axis| axis.pad), ("stride", |axis| axis.stride), ("dilation", |axis| axis.dilation)];

impl Conv {
    /// The convolution that a problem describes.
    pub fn of(problem: &Problem) -> Option<Self> {
        if problem.op != OP || problem.kernel_file.is_some() || problem.features().next().is_some() {
            return None;
        }
        let dim = |name| problem.dims.unsigned(name);
        let label = |name| problem.labels.text(name);
        let letters = if label("x_layout")?.contains('D') { &AXES[..] } else { &AXES[1..] };
        let order = |name| Order::named(label(name)?);
        Some(Self {
            direction: Direction::ALL.into_iter().find(|direction| label("direction") == Some(direction.name()))?,
            data_type: label("type")?.parse().ok()?,
            n: dim("n")?,
            c: dim("c")?,
            k: dim("k")?,
            groups: dim("groups")?,
            axes: letters.iter().map(|letter| Axis::of(problem, letter)).collect::<Option<_>>()?,
            orders: [order("x_layout")?, order("w_layout")?, order("y_layout")?],
        })
    }

    /// The convolution as a problem that is called once.
    pub fn problem(&self) -> Result<Problem> {
        self.check()?;
        let flops = self.flops()?;
        let tensors = self.tensors();
        Ok(Problem {
            op: OP.into(),
            key: self.key().into(),
            dims: self.dims(),
            labels: self.labels(),
            checks: vec![self.output_check(&tensors)].into(),
            flops,
            bytes: self.bytes(&tensors),
            calls: 1,
            arguments: self.arguments(tensors).into(),
            ..Problem::default()
        })
    }

    fn flops(&self) -> Result<u64> {
        let factors =
            [self.volume(|axis| axis.filter), self.volume(Axis::output), self.n, self.c / self.groups, self.k];
        let flops = factors.into_iter().try_fold(2, u64::checked_mul);
        flops.ok_or_else(|| Error::input("these sizes make more than 2^64 flops; check them"))
    }

    fn dims(&self) -> Values {
        let mut dims = Values::from_iter([("n", self.n), ("c", self.c), ("k", self.k), ("groups", self.groups)]);
        for (name, size) in self.named(DIMS) {
            dims.set(&name, size);
        }
        dims.merge(&self.as_gemm());
        dims
    }

    fn labels(&self) -> Values {
        let [x, w, y] = self.orders.map(|order| order.name(self.axes.len()));
        Values::new()
            .with("direction", self.direction.name())
            .with("type", self.data_type.name())
            .with("x_layout", x)
            .with("w_layout", w)
            .with("y_layout", y)
    }

    /// The check of the one tensor that is written. The other two are its factors.
    fn output_check(&self, tensors: &[Tensor; 3]) -> Check {
        let mut check = Check { terms: RSome(self.terms()), scale: RSome("magnitude".into()), ..Check::default() };
        for tensor in tensors {
            if tensor.access == Access::Write {
                check.output = tensor.name.clone();
            } else {
                check.factors.push(tensor.name.clone());
            }
        }
        check
    }

    fn arguments(&self, tensors: [Tensor; 3]) -> Vec<Argument> {
        let [x_order, _, y_order] = self.orders;
        let image_order = if self.direction == Direction::BackwardData { y_order } else { x_order };
        let literals = [
            ("DIRECTION", self.direction as u64),
            ("SPATIAL_DIMS", self.axes.len() as u64),
            ("CHANNELS_LAST", image_order as u64),
            ("LARGE", tensors.iter().any(|tensor| tensor.layout.count() >= LARGE).into()),
        ];
        let mut arguments = Vec::from(tensors.map(Argument::Tensor));
        for (name, number) in self.named(SCALARS) {
            arguments.push(Argument::Scalar(Scalar {
                name: name.into(),
                data_type: DataType::I64,
                value: number.into(),
            }));
        }
        for (name, value) in literals {
            arguments.push(Argument::Literal(Literal { name: name.into(), value: value.into() }));
        }
        arguments
    }

    /// The tensors x, w and y.
    pub fn tensors(&self) -> [Tensor; 3] {
        let Self { n, c, k, groups, orders: [x, w, y], .. } = *self;
        let tensor = |name, layout, written_in: Direction| {
            let access = if self.direction == written_in { Access::Write } else { Access::Read };
            Tensor::new(name, self.data_type, layout, access)
        };
        [
            tensor("x", self.layout(n, c, |axis| axis.input, x), Direction::BackwardData),
            tensor("w", self.layout(k, c / groups, |axis| axis.filter, w), Direction::BackwardWeights),
            tensor("y", self.layout(n, k, Axis::output, y), Direction::Forward),
        ]
    }

    fn layout(&self, outer: u64, channels: u64, size: AxisNumber, order: Order) -> Layout {
        let [depth, height, width] = self.three_axes().map(|axis| size(&axis));
        let mut layout = Layout::row_major(&[outer, channels, depth, height, width]);
        if order == Order::ChannelsLast {
            layout.strides = Layout::row_major(&[outer, depth, height, width, channels]).strides;
            layout.strides[1..].rotate_right(1);
        }
        layout
    }

    fn three_axes(&self) -> [Axis; 3] {
        let mut axes = [Axis::FLAT; 3];
        axes[3 - self.axes.len()..].copy_from_slice(&self.axes);
        axes
    }

    /// Each number on each of the three axes, under a name such as `pad_h`.
    fn named(&self, numbers: [(&'static str, AxisNumber); 3]) -> Vec<(String, u64)> {
        let mut named = Vec::new();
        for (name, number) in numbers {
            for (letter, axis) in AXES.into_iter().zip(self.three_axes()) {
                named.push((format!("{name}_{letter}"), number(&axis)));
            }
        }
        named
    }

    /// The product of one number over the spatial axes.
    fn volume(&self, size: impl Fn(&Axis) -> u64) -> u64 {
        self.axes.iter().map(size).fold(1, u64::saturating_mul)
    }

    /// The most terms in any element's sum, including those that fall on the padding.
    fn terms(&self) -> u64 {
        match self.direction {
            Direction::Forward => self.c / self.groups * self.volume(|axis| axis.filter),
            Direction::BackwardData => self.k / self.groups * self.volume(Axis::taps_of_a_phase),
            Direction::BackwardWeights => self.n * self.volume(Axis::output),
        }
    }

    /// The sizes and the number of the equivalent matrix products. `kernels/conv/conv.h` explains them.
    fn as_gemm(&self) -> Values {
        let Self { n, c, k, groups, .. } = *self;
        let (rows, channels, phases) = match self.direction {
            Direction::Forward => (n * self.volume(Axis::output), k, 1),
            Direction::BackwardData => {
                let pixels = self.volume(|axis| axis.input.div_ceil(axis.stride));
                (n.saturating_mul(pixels), c, self.volume(|axis| axis.stride.min(axis.input)))
            }
            Direction::BackwardWeights => (c / groups * self.volume(|axis| axis.filter), k, 1),
        };
        let count = groups.saturating_mul(phases);
        Values::from_iter([
            ("gemm_m", rows),
            ("gemm_n", channels / groups),
            ("gemm_k", self.terms()),
            ("gemm_count", count),
        ])
    }

    /// The tensors' bytes, without the elements of an input x that no tap reads. A stride longer than the filter skips
    /// some.
    fn bytes(&self, [x, w, y]: &[Tensor; 3]) -> u64 {
        let touched = self.volume(Axis::touched).saturating_mul(self.n * self.c).saturating_mul(self.data_type.bytes());
        let x = if x.access == Access::Write { x.bytes() } else { touched };
        x.saturating_add(w.bytes()).saturating_add(y.bytes())
    }
}

impl Axis {
    /// Reads the axis with this letter from a problem's sizes and scalars.
    fn of(problem: &Problem, letter: &str) -> Option<Self> {
        let size = |name| problem.dims.unsigned(&format!("{name}_{letter}"));
        let scalar = |name| problem.scalar(&format!("{name}_{letter}"))?.value.as_u64();
        Some(Self {
            input: size("in")?,
            filter: size("filter")?,
            pad: scalar("pad")?,
            stride: scalar("stride")?,
            dilation: scalar("dilation")?,
        })
    }

    /// The most taps that take one element of x to an element of y.
    fn taps_of_a_phase(&self) -> u64 {
        self.filter.div_ceil(self.stride / gcd(self.stride, self.dilation))
    }

    /// The number of elements of x that the filter reads, or a few more.
    fn touched(&self) -> u64 {
        self.input.min(self.output() * self.filter)
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
