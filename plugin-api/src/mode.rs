use crate::{Contents, DataType, Pattern};

/// A way to fill an input of any type, as chosen with `--init`.
#[derive(Clone, Copy, Debug)]
pub struct Mode(&'static str, fn(DataType) -> Contents);

impl Mode {
    /// All modes. The names and their order are those of Tensile.
    pub const ALL: [Self; 22] = [
        Self("Zero", |_| constant(0.0)),
        Self("One", |_| constant(1.0)),
        Self("Two", |_| constant(2.0)),
        Self("Random", |data_type| match data_type {
            DataType::F64 => Contents::Integers(-1000, 1000),
            DataType::F32 => Contents::Integers(-100, 100),
            _ => Contents::Integers(-3, 3),
        }),
        Self("NaN", |_| constant(f64::NAN)),
        Self("Inf", |_| constant(f64::INFINITY)),
        Self("BadInput", |data_type| constant(if data_type.is_float() { f64::NAN } else { data_type.range().1 })),
        Self("BadOutput", |data_type| constant(if data_type.is_float() { f64::INFINITY } else { data_type.range().0 })),
        Self("SerialIdx", |_| Contents::Pattern(Pattern::Index)),
        Self("SerialDim0", |_| Contents::Pattern(Pattern::Axis0)),
        Self("SerialDim1", |_| Contents::Pattern(Pattern::Axis1)),
        Self("Identity", |_| Contents::Pattern(Pattern::Identity)),
        Self("TrigSin", |_| Contents::Pattern(Pattern::Sin)),
        Self("TrigCos", |_| Contents::Pattern(Pattern::Cos)),
        Self("TrigAbsSin", |_| Contents::Pattern(Pattern::AbsSin)),
        Self("TrigAbsCos", |_| Contents::Pattern(Pattern::AbsCos)),
        Self("RandomNarrow", |data_type| {
            if data_type.is_float() { Contents::Exponents(-8, -1) } else { Contents::Integers(-3, 3) }
        }),
        Self("NegOne", |_| constant(-1.0)),
        Self("Max", |data_type| constant(data_type.range().1)),
        Self("DenormMin", |data_type| constant(smallest_subnormal(data_type))),
        Self("DenormMax", |data_type| constant(data_type.min_positive() - smallest_subnormal(data_type))),
        Self(
            "RandomNegPosLimited",
            |data_type| if data_type.is_float() { Contents::Uniform(-1.0, 1.0) } else { Contents::Any },
        ),
    ];

    /// The mode with this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.0.eq_ignore_ascii_case(name))
    }

    /// The mode's name, such as `TrigSin`.
    pub fn name(self) -> &'static str {
        self.0
    }

    /// The contents that this mode gives a tensor of this type.
    pub fn contents(self, data_type: DataType) -> Contents {
        self.1(data_type)
    }
}

fn constant(number: f64) -> Contents {
    Contents::Constant(number.into())
}

fn smallest_subnormal(data_type: DataType) -> f64 {
    data_type.min_positive() * data_type.unit_roundoff() * 2.0
}
