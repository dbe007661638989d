//! Statistics of a whole output, through `statistics.cu`.

use bytemuck::{Pod, Zeroable, bytes_of};
use kernmark_inspect::{Inspector, Words};
use kernmark_plugin_api::{Buffer, Compiler, DataType, Device, Operand, Result};

use crate::bias::{ErrorSums, MeanErrors};
use crate::bound::underflow;
use crate::output::{self, Output};

/// The number of elements from which an output's size is estimated.
const SAMPLES: u64 = 4096;
/// An output is heavy-tailed, as an exponential is, if its 99th percentile is this many times its upper quartile.
const HEAVY_TAIL: f64 = 256.0;
/// Each thread ends with many atomics, so it takes at least this many elements.
const ELEMENTS_IN_THREAD: u64 = 64;

pub struct Statistics(Inspector);

/// How large the elements of a right output are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Magnitude {
    /// The upper quartile of the magnitudes that aren't 0, or their median if the output is heavy-tailed.
    pub typical: f64,
    pub rms: f64,
}

/// How many elements a noisy run has moved, and how. `statistics.cu` explains the fields.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Movements {
    pub moved: u64,
    pub lost: u64,
    pub overflows: u64,
    pub specials: u64,
}

impl Magnitude {
    fn of(samples: &[f64]) -> Self {
        let mut sizes: Vec<_> = samples.iter().map(|sample| sample.abs()).filter(|size| size.is_normal()).collect();
        sizes.sort_by(f64::total_cmp);
        let quantile = |share: f64| sizes.get((sizes.len() as f64 * share) as usize).copied().unwrap_or(0.0);
        let has_heavy_tail = quantile(0.99) > HEAVY_TAIL * quantile(0.75);
        let norm = sizes.iter().copied().fold(0.0, f64::hypot);
        Self {
            typical: quantile(if has_heavy_tail { 0.5 } else { 0.75 }),
            rms: norm / (samples.len().max(1) as f64).sqrt(),
        }
    }
}

impl Statistics {
    pub fn new(device: Device) -> Self {
        let entries = ["sample", "copy", "widen", "sum_errors"];
        Self(output::inspector(device, "statistics.cu", include_str!("statistics.cu"), &entries))
    }

    pub fn prepare(&self, compiler: Option<&Compiler>) {
        self.0.prepare(compiler);
    }

    pub fn device(&self) -> &Device {
        self.0.device()
    }

    pub fn magnitude(&mut self, output: &Output) -> Result<Magnitude> {
        let count = output.walk.count.min(SAMPLES);
        let samples = self.0.tallies::<f64>(count as usize)?;
        self.0.launch("sample", count, &[bytes_of(output), bytes_of(&samples.address(0)), bytes_of(&count)])?;
        Ok(Magnitude::of(&self.0.read(samples)?))
    }

    /// Copies an operand's elements to a new buffer on the device.
    pub fn copy(&mut self, operand: &Operand) -> Result<Buffer> {
        let copy = self.device().allocate(operand.span().bytes)?;
        let words = Words::of(operand);
        self.0.launch("copy", words.walk.count, &[bytes_of(&words), bytes_of(&copy.address())])?;
        Ok(copy)
    }

    /// Widens the spreads at the address `earlier` by a noisy run, and writes them to the address `spreads`. `earlier`
    /// is 0 for the first run.
    pub fn widen(&mut self, run: &Output, shrink: f64, limit: f64, earlier: u64, spreads: u64) -> Result<Movements> {
        let movements = self.0.tallies::<Movements>(1)?;
        let tally = movements.address(0);
        let parameters = [
            bytes_of(run),
            bytes_of(&shrink),
            bytes_of(&limit),
            bytes_of(&earlier),
            bytes_of(&spreads),
            bytes_of(&tally),
        ];
        self.0.launch("widen", run.walk.count, &parameters)?;
        Ok(self.0.read(movements)?[0])
    }

    /// The mean errors of a solution's output. With a `shrink` factor, those of a noisy run.
    pub fn mean_errors(&mut self, output: &Output, shrink: Option<f64>, data_type: DataType) -> Result<MeanErrors> {
        let underflow = if data_type.is_float() { underflow(data_type) } else { 0.0 };
        let sums = self.0.tallies::<ErrorSums>(1)?;
        let count = output.walk.count;
        let items = if self.0.is_on_cpu() { count } else { count.div_ceil(ELEMENTS_IN_THREAD) };
        let shrink = shrink.unwrap_or(0.0);
        let parameters = [bytes_of(output), bytes_of(&shrink), bytes_of(&underflow), &sums.address(0).to_le_bytes()];
        self.0.launch("sum_errors", items, &parameters)?;
        Ok(MeanErrors::new(&self.0.read(sums)?[0], output.defined.count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_typical_size_leaves_out_zeros_and_what_is_not_finite() {
        let samples = [0.0, 0.0, f64::NAN, f64::INFINITY, -1.0, 2.0, 3.0, -4.0];
        assert_eq!(Magnitude::of(&samples).typical, 4.0);
        assert_eq!(Magnitude::of(&[0.0]), Magnitude::default());
    }

    #[test]
    fn a_few_huge_elements_do_not_set_the_typical_size() {
        let exponentials: Vec<_> = (-2000..2000).map(|step| (f64::from(step) / 100.0).exp()).collect();
        assert_eq!(Magnitude::of(&exponentials).typical, 1.0);
    }
}
