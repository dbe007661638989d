//! Kinds of noisy runs. If a reference fails in one run, the other runs of that kind are skipped.

use bytemuck::{Pod, Zeroable};
use kernmark_plugin_api::{DataType, Draw, Inputs, Noise};
use serde::{Deserialize, Serialize};

const NONE: u8 = u8::MAX;

/// A kind includes the precision, so that what one solution declares can't cost another solution its noise.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
pub struct Kind {
    /// An index into `Draw::ALL`, or `NONE` for an ordinary draw.
    draw: u8,
    /// The code of the type of sums.
    sums: u8,
    /// The code of the lower precision that the solution declares, or `NONE`.
    declared: u8,
    narrows_every_input: u8,
}

impl Kind {
    pub fn new(inputs: Inputs, noise: &Noise) -> Self {
        let code = |data_type: DataType| data_type.code() as u8;
        let declared = noise.intermediates.into_option().filter(|_| noise.narrows_every_input);
        Self {
            draw: Draw::ALL.iter().position(|draw| draw.inputs() == inputs).map_or(NONE, |index| index as u8),
            sums: code(noise.sums.data_type),
            declared: declared.map_or(NONE, |rounding| code(rounding.data_type)),
            narrows_every_input: noise.narrows_every_input.into(),
        }
    }

    pub fn draw(self) -> Option<Draw> {
        Draw::ALL.get(usize::from(self.draw)).copied()
    }

    /// Whether the runs are for a lower precision than the inputs' types allow.
    pub fn is_reduced(self) -> bool {
        self.narrows_every_input != 0
    }

    /// Whether a failure in this kind rules out the other kind. What fails on ordinary draws is tried on no other draw.
    pub fn rules_out(self, other: Self) -> bool {
        self == other || self == other.on_ordinary_draws()
    }

    pub fn on_ordinary_draws(self) -> Self {
        Self { draw: NONE, ..self }
    }
}
