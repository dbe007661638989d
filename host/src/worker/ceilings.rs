//! Measures the device's peaks: its bandwidth, and its rate of arithmetic in each type.

use std::rc::Rc;

use kernmark_plugin_api::{LaunchShape, Span, Values};

use super::Worker;
use super::machine::Machine;
use crate::compile::{Target, Unit};
use crate::device::contention::Review;
use crate::device::{Kernel, Samples, Timer};
use crate::error::Result;
use crate::kernel_file::Code;

/// The types of the kernels of `ceilings.cu`. Each runs on the fastest unit that multiplies its type.
const TYPES: [&str; 5] = ["f64", "f32", "tf32", "f16", "i8"];
const THREADS: u32 = 256;
const REPEATS: u64 = 512;
const SAMPLES: usize = 4;
/// The buffer that is read is this many times the size of the cache.
const BUFFER_IN_CACHES: u64 = 20;

/// The kernels that measure the ceilings, or `None` if the target is no GPU.
pub fn unit(target: &Target) -> Option<Result<Unit>> {
    let mut target = target.clone();
    match &mut target {
        Target::Cuda { arch, .. } if arch == "sm_90" => arch.push('a'),
        Target::Cuda { .. } | Target::Hip { .. } => {}
        Target::Cpu { .. } | Target::Offline { .. } | Target::Scripted => return None,
    }
    let entries = TYPES.map(|name| format!("multiply_{name}"));
    let entries: Vec<_> = entries.iter().map(String::as_str).chain(["read_memory"]).collect();
    Some(Unit::of_host(&target, "ceilings.cu", &entries))
}

impl Worker {
    /// Returns `peak_gbps`, and `peak_gflops_TYPE` for each type that the device has a kernel for. There are no values
    /// while another program uses the device. Returns `None` if there is no timer.
    pub(super) fn measure_ceilings(&mut self) -> Result<Option<Values>> {
        let Some(timer) = self.timer.as_deref_mut() else { return Ok(None) };
        let unit = match unit(self.machine.backend.target()) {
            Some(unit) if !self.conditions.is_contended() => unit?,
            _ => return Ok(Some(Values::new())),
        };
        let kernels = self.machine.load(&Code::Source(unit))?;
        loop {
            self.conditions.before_samples(timer)?;
            let peaks = measure_peaks(&self.machine, timer, &kernels)?;
            match self.conditions.after_samples(timer)? {
                Review::Keep => return Ok(Some(peaks)),
                Review::Repeat => {}
                Review::Contended => return Ok(Some(Values::new())),
            }
        }
    }
}

fn measure_peaks(machine: &Rc<Machine>, timer: &mut dyn Timer, kernels: &[Box<dyn Kernel>]) -> Result<Values> {
    let device = machine.backend.info();
    let shape = LaunchShape::linear(device.compute_units as u32 * 8, THREADS);
    let cache_bytes = device.values.unsigned("cache").unwrap_or(0).max(1 << 22);
    let buffer = machine.allocate(cache_bytes * BUFFER_IN_CACHES, false)?;
    let span = buffer.span();
    machine.fill(span, 0)?;

    let mut peaks = Values::new();
    let mut add_peak = |key: &str, amount: u64, time_us: f64| {
        let peak = amount as f64 / time_us / 1e3;
        if peak > 0.0 {
            peaks.set(key, peak);
        }
    };
    let read_memory = &*kernels[TYPES.len()];
    add_peak("peak_gbps", span.bytes, fastest_us(timer, read_memory, shape, span, span.bytes / 16)?);
    for (name, multiply) in TYPES.iter().zip(kernels) {
        let time_us = fastest_us(timer, &**multiply, shape, span, REPEATS)?;
        // The kernel writes how many operations one thread does in one repeat.
        let mut per_repeat = [0; 8];
        machine.read(span.address, &mut per_repeat)?;
        let operations = u64::from_le_bytes(per_repeat) * REPEATS * u64::from(shape.grid[0] * THREADS);
        add_peak(&format!("peak_gflops_{name}"), operations, time_us);
    }
    Ok(peaks)
}

/// The shortest of a few samples of a kernel that takes a buffer and a count.
fn fastest_us(
    timer: &mut dyn Timer,
    kernel: &(dyn Kernel + 'static),
    shape: LaunchShape,
    buffer: Span,
    count: u64,
) -> Result<f64> {
    let mut launch = || kernel.launch(shape, &[&buffer.address.to_le_bytes(), &count.to_le_bytes()]);
    loop {
        for _ in 0..SAMPLES {
            timer.sample(&[], &mut launch)?;
        }
        if let Samples::Taken(times_us) = timer.collect()? {
            return Ok(times_us.into_iter().fold(f64::INFINITY, f64::min));
        }
    }
}
