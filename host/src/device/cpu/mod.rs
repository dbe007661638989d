//! The CPU back end: native kernels, and portable GPU source in an emulator.

mod checks;
mod kernel;
mod launcher;
mod lines;
mod memory;
mod stream;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::LazyLock;

use kernmark_plugin_api::{DeviceInfo, Span, Values};

use self::stream::Stream;
use super::timer::CpuTimer;
use super::{Backend, Kernel, Memory, Timer, TimerOptions, out_of_memory};
use crate::compile::cpp::environment;
use crate::compile::{Binary, Builder, Target};
use crate::error::Result;
use crate::system::{field, memory_bytes};

pub struct Cpu {
    info: DeviceInfo,
    target: Target,
    /// The free bytes are counted here, since the system hands out more memory than it has.
    free: Rc<Cell<u64>>,
    /// Whether the timer is taking a sample, in which the emulator leaves out its slowest checks.
    is_timing: Rc<Cell<bool>>,
    /// `None` if kernels can't have streams of their own.
    streams: Option<RefCell<Vec<Weak<Stream>>>>,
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

/// The system's compiler, and this processor.
pub fn target() -> Result<Target> {
    static TARGET: LazyLock<Result<Target>> = LazyLock::new(|| {
        // Kernels are built for this exact processor, and a home folder may be shared with other machines.
        let features = field("/proc/cpuinfo", "flags").or_else(|| field("/proc/cpuinfo", "Features"));
        let features = blake3::hash(features.unwrap_or_default().as_bytes()).to_hex();
        Ok(Target::Cpu { compiler: environment::version()?, processor: format!("{} {features}", describe().name) })
    });
    TARGET.clone()
}

impl Cpu {
    pub fn open() -> Result<Self> {
        let free = Rc::new(Cell::new(memory_bytes("MemAvailable") / 10 * 9));
        Ok(Self { info: describe(), target: target()?, free, is_timing: Rc::default(), streams: None })
    }

    /// For native functions. Each uses one core, so several can run side by side.
    pub fn with_streams(self) -> Self {
        Self { streams: Some(RefCell::default()), ..self }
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
        kernel::load(binary, &self.is_timing, None)
    }

    fn load_on_own_stream(&self, binary: &Binary) -> Option<Result<Vec<Box<dyn Kernel>>>> {
        let mut streams = self.streams.as_ref()?.borrow_mut();
        streams.retain(|stream| stream.strong_count() > 0);
        // The device's own stream takes a core too.
        if streams.len() + 1 >= self.info.compute_units as usize {
            return None;
        }
        let stream = Rc::default();
        streams.push(Rc::downgrade(&stream));
        Some(kernel::load(binary, &self.is_timing, Some(stream)))
    }

    fn synchronize(&self) -> Result<()> {
        if let Some(streams) = &self.streams {
            for stream in streams.borrow().iter().filter_map(Weak::upgrade) {
                stream.synchronize();
            }
        }
        Ok(())
    }

    fn timer(&self, options: TimerOptions, _: &Builder) -> Result<Box<dyn Timer>> {
        Ok(Box::new(CpuTimer::new(options, self.is_timing.clone())?))
    }
}
