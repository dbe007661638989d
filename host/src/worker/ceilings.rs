//! What the device can do at best: its bandwidth, and its arithmetic in each type.

use std::rc::Rc;

use kernmark_plugin_api::{LaunchShape, Values};

use super::machine::Machine;
use crate::compile::{Target, Unit};
use crate::device::watch::Review;
use crate::device::{Kernel, Samples, Timer};
use crate::error::Result;
use crate::kernel_file::Code;

/// The types of the kernels of `ceilings.cu`. Each runs on the fastest unit that multiplies its type.
const TYPES: [&str; 5] = ["f64", "f32", "tf32", "f16", "i8"];
const THREADS: u32 = 256;
const REPEATS: u64 = 512;
const SAMPLES: usize = 4;
/// The buffer that is read, in caches.
const CACHES: u64 = 20;

/// Only a GPU's ceilings are measured.
pub fn unit(target: &Target) -> Option<Result<Unit>> {
    let mut target = target.clone();
    match &mut target {
        Target::Cuda { arch, .. } if arch == "sm_90" => arch.push('a'),
        Target::Cuda { .. } | Target::Hip { .. } => {}
        Target::Cpu { .. } | Target::Scripted => return None,
    }
    let entries = TYPES.map(|name| format!("multiply_{name}"));
    let entries: Vec<_> = entries.iter().map(String::as_str).chain(["read_memory"]).collect();
    Some(Unit::of_host(&target, "ceilings.cu", &entries))
}

/// `peak_gbps`, and `peak_gflops_TYPE` for each type that the device has a kernel for.
/// There are none while another program uses the device.
pub fn measure(machine: &Rc<Machine>, timer: &mut dyn Timer) -> Result<Values> {
    let Some(unit) = unit(machine.backend.target()).filter(|_| !machine.is_contended()) else {
        return Ok(Values::new());
    };
    let kernels = machine.load(&Code::Source(unit?))?;
    loop {
        machine.warm_up(timer)?;
        let peaks = measure_peaks(machine, timer, &kernels)?;
        match machine.review_samples(timer)? {
            Review::Keep => return Ok(peaks),
            Review::Repeat => {}
            Review::Contended => return Ok(Values::new()),
        }
    }
}

fn measure_peaks(machine: &Rc<Machine>, timer: &mut dyn Timer, kernels: &[Box<dyn Kernel>]) -> Result<Values> {
    let device = machine.backend.info();
    let shape = LaunchShape::linear(device.compute_units as u32 * 8, THREADS);
    let buffer = machine.allocate(device.values.unsigned("cache").unwrap_or(0).max(1 << 22) * CACHES, false)?;
    let span = buffer.span();
    let mut fastest_us = |kernel: &(dyn Kernel + 'static), count: u64| -> Result<f64> {
        loop {
            for _ in 0..SAMPLES {
                timer
                    .sample(&[], &mut || kernel.launch(shape, &[&span.address.to_le_bytes(), &count.to_le_bytes()]))?;
            }
            if let Samples::Taken(times) = timer.collect()? {
                return Ok(times.into_iter().fold(f64::INFINITY, f64::min));
            }
        }
    };
    machine.fill(span, 0)?;
    let mut peaks =
        Values::new().with("peak_gbps", span.bytes as f64 / fastest_us(&*kernels[TYPES.len()], span.bytes / 16)? / 1e3);
    for (name, kernel) in TYPES.iter().zip(kernels.iter()) {
        let time_us = fastest_us(&**kernel, REPEATS)?;
        // The kernel says how many operations a thread does in a repeat.
        let mut operations = [0; 8];
        machine.read(span.address, &mut operations)?;
        let all = u64::from_le_bytes(operations) * REPEATS * u64::from(shape.grid[0] * THREADS);
        peaks.set(&format!("peak_gflops_{name}"), all as f64 / time_us / 1e3);
    }
    Ok(peaks.iter().filter(|(_, peak)| peak.as_f64() > Some(0.0)).map(|(key, peak)| (key, peak.clone())).collect())
}
