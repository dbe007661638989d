//! The CPU back end: native kernels, and portable GPU source in an emulator.

mod kernel;
mod lines;
mod memory;

use std::cell::Cell;
use std::rc::Rc;

use kernmark_plugin_api::{DeviceInfo, Span, Values};

use super::timer::CpuTimer;
use super::{Backend, Kernel, Memory, Timer, TimerOptions, out_of_memory};
use crate::compile::cpp::environment;
use crate::compile::{Binary, Builder, Target};
use crate::error::Result;

pub struct Cpu {
    info: DeviceInfo,
    target: Target,
    /// The free bytes are counted here, since the system hands out more memory than it has.
    free: Rc<Cell<u64>>,
    /// Whether the timer is taking a sample, in which the emulator leaves out its slowest checks.
    is_timing: Rc<Cell<bool>>,
}

/// A field of a file like `/proc/cpuinfo`.
fn field(file: &str, name: &str) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim().to_owned()))
}

/// A field of `/proc/meminfo` in bytes. A missing field sets no limit.
fn memory_bytes(name: &str) -> u64 {
    let kibibytes = field("/proc/meminfo", name).and_then(|text| text.trim_end_matches(" kB").parse().ok());
    kibibytes.unwrap_or(u64::MAX >> 10) << 10
}

pub fn describe() -> DeviceInfo {
    let values = Values::new()
        .with("max_threads", kernmark_emulator::MAX_THREADS)
        .with("max_shared", kernmark_emulator::MAX_SHARED)
        .with("compiler", environment::version().unwrap_or_else(|_| "none".into()));
    DeviceInfo {
        id: "cpu".into(),
        backend: "cpu".into(),
        name: field("/proc/cpuinfo", "model name").unwrap_or_else(|| "CPU".into()).into(),
        arch: std::env::consts::ARCH.into(),
        compute_units: std::thread::available_parallelism().map_or(1, |threads| threads.get() as u64),
        memory: memory_bytes("MemTotal"),
        values,
    }
}

impl Cpu {
    pub fn open() -> Result<Self> {
        let info = describe();
        // Kernels are built for this exact processor, and a home folder may be shared with other machines.
        let features = field("/proc/cpuinfo", "flags").or_else(|| field("/proc/cpuinfo", "Features"));
        let features = blake3::hash(features.unwrap_or_default().as_bytes()).to_hex();
        let target = Target::Cpu { compiler: environment::version()?, processor: format!("{} {features}", info.name) };
        Ok(Self {
            info,
            target,
            free: Rc::new(Cell::new(memory_bytes("MemAvailable") / 10 * 9)),
            is_timing: Rc::default(),
        })
    }
}

impl Backend for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> &Target {
        &self.target
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(self.free.get())
    }

    fn allocate(&self, bytes: u64, _fenced: bool) -> Result<Box<dyn Memory>> {
        let pages = memory::Pages::map(bytes, &self.free).ok_or_else(|| out_of_memory(bytes, self.free.get()))?;
        Ok(Box::new(pages))
    }

    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the range is within an allocation, to which no Rust reference points.
        unsafe { (address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: as for `write`.
        unsafe { (address as *const u8).copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    unsafe fn fill(&self, span: Span, byte: u8) -> Result<()> {
        // SAFETY: as for `write`.
        unsafe { (span.address as *mut u8).write_bytes(byte, span.bytes as usize) };
        Ok(())
    }

    fn load(&self, binary: &Binary) -> Result<Vec<Box<dyn Kernel>>> {
        kernel::load(binary, &self.is_timing)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn timer(&self, options: TimerOptions, _: &Builder) -> Result<Box<dyn Timer>> {
        Ok(Box::new(CpuTimer::new(options, self.is_timing.clone())?))
    }
}
