//! The HIP back end. ROCm is found at run time, and its runtime is called through the crate in `host/hip`.

mod kernel;
mod runtime;
mod sensors;
mod stream;

use std::path::PathBuf;
use std::rc::Rc;

use kernmark_hip_abi::{AllocationObject, GpuObject};
use kernmark_plugin_api::{DeviceInfo, Span, Values};

use super::timer::{self, GpuTimer};
use super::{Backend, Kernel, Memory, Timer, TimerOptions, limit_gflops, out_of_memory, presence, ticks_per_us};
use crate::compile::rtc::hiprtc;
use crate::compile::{Binary, Builder, Target};
use crate::device::sensors::Readings;
use crate::error::{Fault, Result, bail_env};
use crate::vendor::amd::{architecture, rocm};
use crate::vendor::libraries;

/// The driver's device file for computing.
const DRIVER: &str = "/dev/kfd";

/// Whether the machine has ROCm and a GPU for it. An unusable GPU counts, so that the user is told why.
pub fn is_installed() -> bool {
    rocm::find("amdhip64").is_ok() && (count().is_ok_and(|count| count > 0) || presence::AMD.has_device_file())
}

pub fn count() -> Result<u32> {
    (runtime::get()?.count)().into_result()
}

pub fn describe(ordinal: u32) -> Result<DeviceInfo> {
    let count = count()?;
    if count == 0 {
        bail_env!(
            "there is no hip:{ordinal}, since HIP sees no device; check that the amdgpu driver is loaded and that you \
             may open {DRIVER}, or use --device cpu"
        );
    }
    if ordinal >= count {
        bail_env!("there is no hip:{ordinal}, since HIP sees {count} device(s); `kernmark devices` lists them");
    }
    let gpu = (runtime::get()?.properties)(ordinal).into_result()?;
    let arch = architecture::bare(&gpu.target);
    if gpu.wall_clock_khz == 0 {
        bail_env!("HIP knows no steady clock on hip:{ordinal} ({arch}), and the timer needs one; install a later ROCm");
    }
    // There is no `limit_gbps`: HIP gives the memory's clock, but not how many transfers it makes in a cycle.
    let mut values = Values::new()
        .with("wave", gpu.wave)
        .with("max_threads", gpu.max_threads)
        .with("max_shared", gpu.max_shared)
        .with("cache", architecture::last_cache(arch).max(gpu.l2_cache))
        .with("wall_clock_khz", gpu.wall_clock_khz)
        .with("bus_id", gpu.bus_id)
        .with("driver", format!("HIP {}.{}", gpu.version / 10_000_000, gpu.version / 100_000 % 100))
        .with("compiler", hiprtc::find().map_or("none".into(), |compiler| compiler.name()));
    let clock_mhz = gpu.clock_khz as f64 / 1e3;
    if clock_mhz > 0.0 {
        values.set("nominal_mhz", clock_mhz);
        values.set("limit_gflops", limit_gflops(gpu.compute_units, clock_mhz));
    }
    Ok(DeviceInfo {
        id: format!("hip:{ordinal}").into(),
        backend: "hip".into(),
        name: gpu.name,
        arch: arch.into(),
        compute_units: gpu.compute_units,
        memory: gpu.memory,
        values,
    })
}

pub struct Hip {
    info: DeviceInfo,
    target: Target,
    gpu: Rc<GpuObject>,
    /// The folder of the sensors in sysfs.
    sensors: Option<PathBuf>,
}

impl Hip {
    pub fn open(ordinal: u32) -> Result<Self> {
        let info = describe(ordinal)?;
        let target = Target::Hip { arch: info.arch.to_string(), compiler: hiprtc::find()? };
        let sensors = info.values.text("bus_id").and_then(sensors::folder);
        let gpu = (runtime::get()?.open)(ordinal).into_result()?;
        Ok(Self { info, target, gpu: Rc::new(gpu), sensors })
    }
}

impl Memory for AllocationObject {
    fn span(&self) -> Span {
        Self::span(self)
    }
}

impl Backend for Hip {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> &Target {
        &self.target
    }

    fn free_memory(&self) -> Result<u64> {
        self.gpu.free_memory().into_result()
    }

    fn allocate(&self, bytes: u64, fenced: bool) -> Result<Box<dyn Memory>> {
        match self.gpu.allocate(bytes, fenced).into_result() {
            Ok(memory) => Ok(Box::new(memory)),
            Err(error) if error.fault == Fault::OutOfMemory => Err(out_of_memory(bytes, self.free_memory()?)),
            Err(error) => Err(error),
        }
    }

    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller guarantees the range.
        unsafe { self.gpu.write(address, bytes.into()) }.into_result()
    }

    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller guarantees the range.
        unsafe { self.gpu.read(address, bytes.into()) }.into_result()
    }

    unsafe fn fill(&self, span: Span, byte: u8) -> Result<()> {
        // SAFETY: the caller guarantees the range.
        unsafe { self.gpu.fill(span, byte) }.into_result()
    }

    fn load(&self, binary: &Binary) -> Result<Vec<Box<dyn Kernel>>> {
        kernel::load(&self.gpu, &self.info, binary)
    }

    fn synchronize(&self) -> Result<()> {
        self.gpu.synchronize().into_result()
    }

    fn timer(&self, options: TimerOptions, builder: &Builder) -> Result<Box<dyn Timer>> {
        let stream = stream::Stream { gpu: self.gpu.clone(), ticks_per_us: ticks_per_us(&self.info) };
        let kernels = timer::kernels::build(&self.target, builder)?;
        Ok(Box::new(GpuTimer::new(self, stream, options, &kernels)?))
    }

    fn sensors(&self) -> Result<Readings> {
        Ok(self.sensors.as_deref().map(sensors::read).unwrap_or_default())
    }

    fn stream(&self) -> usize {
        self.gpu.stream()
    }

    fn load_library(&self, name: &str) -> Result<()> {
        libraries::load(&rocm::find_for_runtime(name)?).map(drop)
    }
}
