//! The noise of one run, as the kernels see it.

use bytemuck::{Pod, Zeroable};
use kernmark_plugin_api::{DataType, Noise};

/// This much of the gain on an addition's error allows for another order of the terms. The rest of the gain stands for
/// a coarser type, as when `f64` is magnified, and so applies to the drift of a sum too.
const GAIN_FOR_ORDER: f64 = 32.0;

/// The parameter of `kernmark_noise_configure`. `kernmark_noise.h` explains the fields.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Settings {
    seed: u64,
    common: f64,
    amplitude: f64,
    sum_amplitude: f64,
    sum_spacing: f64,
    range: [f64; 2],
    narrow_gain: f64,
    narrow_spacing: f64,
    narrow_range: [f64; 2],
    grids: [f64; 2],
    gains: [f64; 2],
    narrows_every_input: u64,
}

impl Settings {
    pub fn new(noise: &Noise, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let range = |data_type: DataType| [data_type.min_positive(), data_type.range().1];
        let unlimited = [0.0, f64::INFINITY];
        let narrow = noise.intermediates.into_option();
        let narrow_type = narrow.map_or(DataType::F64, |narrow| narrow.data_type);
        let [narrow_smallest, narrow_largest] = range(narrow_type);
        let sum_roundoff = noise.sums.data_type.unit_roundoff().max(noise.sums.amplitude() / GAIN_FOR_ORDER);
        let narrow_gain = narrow.map_or(0.0, |narrow| narrow.gain);
        let grids = [1.0 + random.f64(), 1.0 + random.f64()];
        Self {
            seed: random.u64(..),
            common: 2.0 * random.f64() - 1.0,
            amplitude: noise.arithmetic.amplitude(),
            sum_amplitude: noise.sums.amplitude(),
            sum_spacing: 2.0 * sum_roundoff,
            range: if noise.limits_range { range(noise.arithmetic.data_type) } else { unlimited },
            narrow_gain,
            narrow_spacing: 2.0 * narrow_type.unit_roundoff(),
            narrow_range: [narrow_smallest, if noise.limits_range { narrow_largest } else { f64::INFINITY }],
            grids,
            gains: grids.map(|grid| narrow_gain / grid),
            narrows_every_input: noise.narrows_every_input.into(),
        }
    }

    /// Noise of this relative size on every operation, and nothing else. With 0, the program computes in `double`.
    pub fn uniform(amplitude: f64, seed: u64) -> Self {
        Self {
            seed,
            amplitude,
            sum_amplitude: amplitude,
            sum_spacing: 2.0 * amplitude / GAIN_FOR_ORDER,
            range: [0.0, f64::INFINITY],
            grids: [1.5; 2],
            ..Self::zeroed()
        }
    }

    pub fn narrows_every_input(&self) -> bool {
        self.narrows_every_input != 0
    }
}
