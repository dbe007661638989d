//! From a convolution to its problem, and back.

use kernmark_plugin_api::{
    Access, Argument, Check, DataType, Error, Layout, Literal, Problem, RSome, Result, Scalar, Tensor, Values,
};

use crate::{AXES, Axis, Conv, Direction, OP, Order};

/// Kernels use 32-bit offsets unless a tensor has this many elements.
const LARGE: u64 = 1 << 30;

type Number = fn(&Axis) -> u64;
const DIMS: [(&str, Number); 3] = [("in", |axis| axis.input), ("filter", |axis| axis.filter), ("out", Axis::output)];
const SCALARS: [(&str, Number); 3] =
    [("pad", |axis| axis.pad), ("stride", |axis| axis.stride), ("dilation", |axis| axis.dilation)];

impl Conv {
    /// The convolution that a problem describes.
    pub fn of(problem: &Problem) -> Option<Self> {
        if problem.op != OP || problem.kernel_file.is_some() || problem.features().next().is_some() {
            return None;
        }
        let (dim, label) = (|name: &str| problem.dims.unsigned(name), |name| problem.labels.text(name));
        let axis = |letter: &&str| {
            let size = |name| dim(&format!("{name}_{letter}"));
            let scalar = |name| problem.scalar(&format!("{name}_{letter}"))?.value.as_u64();
            let (pad, stride, dilation) = (scalar("pad")?, scalar("stride")?, scalar("dilation")?);
            Some(Axis { input: size("in")?, filter: size("filter")?, pad, stride, dilation })
        };
        let order = |name| Order::named(label(name)?);
        Some(Self {
            direction: Direction::ALL.into_iter().find(|direction| label("direction") == Some(direction.name()))?,
            data_type: label("type")?.parse().ok()?,
            n: dim("n")?,
            c: dim("c")?,
            k: dim("k")?,
            groups: dim("groups")?,
            axes: AXES[usize::from(!label("x_layout")?.contains('D'))..].iter().map(axis).collect::<Option<_>>()?,
            orders: [order("x_layout")?, order("w_layout")?, order("y_layout")?],
        })
    }

    /// The problem, called once.
    pub fn problem(&self) -> Result<Problem> {
        self.check()?;
        let Self { direction, n, c, k, groups, .. } = *self;
        let tensors = self.tensors();
        let flops = [self.volume(|axis| axis.filter), self.volume(Axis::output), n, c / groups, k]
            .into_iter()
            .try_fold(2, u64::checked_mul)
            .ok_or_else(|| Error::input("these sizes make more than 2^64 flops; check them"))?;

        let mut dims = Values::from_iter([("n", n), ("c", c), ("k", k), ("groups", groups)]);
        self.named(DIMS).for_each(|(name, size)| dims.set(&name, size));
        dims.merge(&self.as_gemm());
        let [x, w, y] = self.orders.map(|order| order.name(self.axes.len()));
        let labels = [("direction", direction.name()), ("type", self.data_type.name())];

        let scalar = |(name, number): (String, u64)| Scalar {
            name: name.into(),
            data_type: DataType::I64,
            value: number.into(),
        };
        let image = if direction == Direction::BackwardData { 2 } else { 0 };
        let literals = [
            ("DIRECTION", direction as u64),
            ("SPATIAL_DIMS", self.axes.len() as u64),
            ("CHANNELS_LAST", self.orders[image] as u64),
            ("LARGE", tensors.iter().any(|tensor| tensor.layout.count() >= LARGE).into()),
        ]
        .map(|(name, value)| Argument::Literal(Literal { name: name.into(), value: value.into() }));
        let names = |access| tensors.iter().filter(move |it| it.access == access).map(|tensor| tensor.name.clone());
        let check = |output| Check {
            output,
            terms: RSome(self.terms()),
            scale: RSome("magnitude".into()),
            factors: names(Access::Read).collect(),
            ..Check::default()
        };
        Ok(Problem {
            op: OP.into(),
            key: self.key().into(),
            dims,
            labels: labels.into_iter().chain([("x_layout", x), ("w_layout", w), ("y_layout", y)]).collect(),
            checks: names(Access::Write).map(check).collect(),
            flops,
            bytes: self.bytes(&tensors),
            calls: 1,
            arguments: (tensors.into_iter().map(Argument::Tensor))
                .chain(self.named(SCALARS).map(scalar).map(Argument::Scalar))
                .chain(literals)
                .collect(),
            ..Problem::default()
        })
    }

    /// x, w and y.
    pub fn tensors(&self) -> [Tensor; 3] {
        let Self { n, c, k, groups, orders: [x, w, y], .. } = *self;
        let tensor = |name, [outer, channels]: [u64; 2], size: Number, order, writer| {
            let [depth, height, width] = self.three_axes().map(|axis| size(&axis));
            let mut layout = Layout::row_major(&[outer, channels, depth, height, width]);
            if order == Order::ChannelsLast {
                layout.strides = Layout::row_major(&[outer, depth, height, width, channels]).strides;
                layout.strides[1..].rotate_right(1);
            }
            Tensor::new(
                name,
                self.data_type,
                layout,
                if self.direction == writer { Access::Write } else { Access::Read },
            )
        };
        [
            tensor("x", [n, c], |axis| axis.input, x, Direction::BackwardData),
            tensor("w", [k, c / groups], |axis| axis.filter, w, Direction::BackwardWeights),
            tensor("y", [n, k], Axis::output, y, Direction::Forward),
        ]
    }

    fn three_axes(&self) -> [Axis; 3] {
        let mut axes = [Axis::FLAT; 3];
        axes[3 - self.axes.len()..].copy_from_slice(&self.axes);
        axes
    }

    /// Each number on each of the three axes, under a name such as `pad_h`.
    fn named(&self, numbers: [(&'static str, Number); 3]) -> impl Iterator<Item = (String, u64)> {
        numbers.into_iter().flat_map(|(name, number)| {
            AXES.into_iter()
                .zip(self.three_axes())
                .map(move |(letter, axis)| (format!("{name}_{letter}"), number(&axis)))
        })
    }

    fn volume(&self, size: impl Fn(&Axis) -> u64) -> u64 {
        self.axes.iter().map(size).fold(1, u64::saturating_mul)
    }

    /// The most terms that an element's sum has, with those that meet the padding.
    fn terms(&self) -> u64 {
        match self.direction {
            Direction::Forward => self.c / self.groups * self.volume(|axis| axis.filter),
            Direction::BackwardData => self.k / self.groups * self.volume(Axis::taps_of_a_phase),
            Direction::BackwardWeights => self.n * self.volume(Axis::output),
        }
    }

    /// The sizes of the matrix products that it amounts to, and their number. `kernels/conv/conv.h` explains them.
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

    /// The tensors' bytes, less those of an x that no tap reads, as where the stride is longer than the filter.
    fn bytes(&self, [x, w, y]: &[Tensor; 3]) -> u64 {
        let touched = self.volume(Axis::touched).saturating_mul(self.n * self.c).saturating_mul(self.data_type.bytes());
        let x = if x.access == Access::Write { x.bytes() } else { touched };
        x.saturating_add(w.bytes()).saturating_add(y.bytes())
    }
}

impl Axis {
    /// The most taps that take one element of x to an element of y.
    fn taps_of_a_phase(&self) -> u64 {
        let (mut divisor, mut rest) = (self.stride, self.dilation);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        self.filter.div_ceil(self.stride / divisor)
    }

    /// The elements of x that the filter reads, or a few more.
    fn touched(&self) -> u64 {
        self.input.min(self.output() * self.filter)
    }
}
