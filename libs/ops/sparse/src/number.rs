//! The numbers of a matrix: real or complex, in single or double precision.

use std::fmt::{self, Display};

use bytemuck::{Pod, cast};
use kernmark_plugin_api::DataType;

/// The type of a matrix's values, and of x and y.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberType {
    /// The type of a real number, or of each part of a complex one: `f32` or `f64`.
    pub real: DataType,
    pub is_complex: bool,
}

impl NumberType {
    pub fn bytes(self) -> u64 {
        self.real.bytes() << u8::from(self.is_complex)
    }

    /// The real and imaginary parts in one number's bytes.
    pub(crate) fn decode(self, bytes: &[u8]) -> [f64; 2] {
        let mut parts = [0.0; 2];
        for (part, bytes) in parts.iter_mut().zip(bytes.chunks(self.real.bytes() as usize)) {
            *part = self.real.decode(bytes).and_then(|value| value.as_f64()).unwrap_or(0.0);
        }
        parts
    }
}

impl Display for NumberType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.is_complex { "c" } else { "" }, self.real)
    }
}

/// A number as it is stored in a tensor. It has no alignment, so a matrix can be built directly in the bytes that a
/// problem carries.
pub trait Number: Pod + Send + Sync {
    /// The number that is nearest to these real and imaginary parts.
    fn rounded(parts: [f64; 2]) -> Self;

    fn parts(self) -> [f64; 2];
}

impl<const BYTES: usize, const PARTS: usize> Number for [[u8; BYTES]; PARTS] {
    fn rounded(parts: [f64; 2]) -> Self {
        std::array::from_fn(|part| if BYTES == 4 { cast(parts[part] as f32) } else { cast(parts[part]) })
    }

    fn parts(self) -> [f64; 2] {
        let widened = |&bytes| if BYTES == 4 { cast::<_, f32>(bytes).into() } else { cast::<[u8; BYTES], f64>(bytes) };
        [0, 1].map(|part| self.get(part).map_or(0.0, widened))
    }
}
