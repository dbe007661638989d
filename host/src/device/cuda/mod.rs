//! The CUDA back end. The driver and the toolkit are found at run time.

mod counters;
mod cupti;
mod discovery;
mod driver;
mod memory;
mod module;
mod records;
mod sensors;
mod stream;
mod tensor_map;

use std::cell::OnceCell;

use cudarc::driver::sys::{self, CUcontext, CUdevice, CUstream};
use kernmark_plugin_api::{DeviceInfo, Span};

pub use self::discovery::{compiler, count, describe, is_installed, latest_major};
use self::driver::cu;
use super::counters::Counters;
use super::energy::EnergyCounter;
use super::occupancy::Multiprocessor;
use super::sensors::Readings;
use super::tensor_map::{Encoded, TensorMap};
use super::timer::{self, GpuTimer};
use super::{Backend, Kernel, Memory, Timer, TimerOptions, launcher, out_of_memory};
use crate::compile::{Binary, Builder, Target};
use crate::error::{Fault, Result};
use crate::vendor::libraries::output;
use crate::vendor::nvidia::toolkit;

/// A context and one stream. The context stays current on the thread that opened it for the life of the process.
pub struct Cuda {
    info: DeviceInfo,
    target: Target,
    device: CUdevice,
    context: CUcontext,
    stream: CUstream,
    multiprocessor: Option<Multiprocessor>,
    sensors: OnceCell<Result<sensors::Sensors>>,
}

impl Cuda {
    pub fn open(ordinal: u32) -> Result<Self> {
        let info = describe(ordinal)?;
        let device = discovery::handle(ordinal)?;
        let target = Target::Cuda { arch: info.arch.to_string(), compiler: compiler(&info)? };
        // SAFETY: the driver has started, and writes one handle in each call.
        let (context, stream) = unsafe {
            let context = output(|context| cu!(cuDevicePrimaryCtxRetain(context, device)))?;
            cu!(cuCtxSetCurrent(context))?;
            let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
            (context, output(|stream| cu!(cuStreamCreate(stream, flags)))?)
        };
        let multiprocessor = discovery::multiprocessor(device).ok();
        Ok(Self { info, target, device, context, stream, multiprocessor, sensors: OnceCell::new() })
    }

    pub fn on_default_stream(self) -> Self {
        Self { stream: std::ptr::null_mut(), ..self }
    }

    fn nvml(&self) -> Result<&sensors::Sensors> {
        self.sensors.get_or_init(|| sensors::Sensors::open(&self.info)).as_ref().map_err(Clone::clone)
    }

    fn max_shared(&self) -> u64 {
        self.info.values.unsigned("max_shared").unwrap_or(0)
    }
}

impl Backend for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> &Target {
        &self.target
    }

    fn free_memory(&self) -> Result<u64> {
        // SAFETY: the driver writes two sizes.
        Ok(unsafe { output(|free| cu!(cuMemGetInfo_v2(free, &mut 0))) }? as u64)
    }

    fn allocate(&self, bytes: u64, fenced: bool) -> Result<Box<dyn Memory>> {
        let memory = if fenced {
            memory::Fenced::map(bytes, self.device).map(|memory| Box::new(memory) as _)
        } else {
            memory::Plain::allocate(bytes).map(|memory| Box::new(memory) as _)
        };
        match memory {
            Err(error) if error.fault == Fault::OutOfMemory => Err(out_of_memory(bytes, self.free_memory()?)),
            other => other,
        }
    }

    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller guarantees the range, and pageable memory has been read when the call returns.
        unsafe { cu!(cuMemcpyHtoDAsync_v2(address, bytes.as_ptr().cast(), bytes.len(), self.stream)) }
    }

    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller guarantees the range, and the copy is waited for.
        unsafe {
            cu!(cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), address, bytes.len(), self.stream))?;
            cu!(cuStreamSynchronize(self.stream))
        }
    }

    unsafe fn fill(&self, span: Span, byte: u8) -> Result<()> {
        // SAFETY: the caller guarantees the range.
        unsafe { cu!(cuMemsetD8Async(span.address, byte, span.bytes as usize, self.stream)) }
    }

    fn load(&self, binary: &Binary) -> Result<Vec<Box<dyn Kernel>>> {
        if binary.has_host_code {
            return launcher::load(binary, self.stream(), self.max_shared());
        }
        module::load(binary, Some(self.stream), self.max_shared())
    }

    fn load_on_own_stream(&self, binary: &Binary) -> Option<Result<Vec<Box<dyn Kernel>>>> {
        (!binary.has_host_code).then(|| module::load(binary, None, self.max_shared()))
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the context is current. Waiting for all of it covers a library's side streams.
        unsafe { cu!(cuCtxSynchronize()) }
    }

    fn timer(&self, options: TimerOptions, builder: &Builder) -> Result<Box<dyn Timer>> {
        let stream = stream::Stream::new(self.stream)?;
        let kernels = timer::kernels::build(&self.target, builder)?;
        Ok(Box::new(GpuTimer::new(self, stream, options, &kernels)?))
    }

    fn activate(&self) -> Result<()> {
        // SAFETY: the context has been retained, and is never released.
        unsafe { cu!(cuCtxSetCurrent(self.context)) }
    }

    fn unpin_cache(&self) {
        // SAFETY: the context is current. The call fails only where lines can't be pinned, as before Ampere.
        let _ = unsafe { cu!(cuCtxResetPersistingL2Cache()) };
    }

    fn sensors(&self) -> Result<Readings> {
        Ok(self.nvml()?.read())
    }

    fn multiprocessor(&self) -> Option<Multiprocessor> {
        self.multiprocessor
    }

    fn counters(&self, max_kernels: usize) -> Result<Box<dyn Counters>> {
        Ok(Box::new(counters::RangeProfiler::open(self.device, self.context, max_kernels)?))
    }

    fn energy_counter(&self) -> Result<Box<dyn EnergyCounter>> {
        Ok(Box::new(self.nvml()?.energy_counter()?))
    }

    fn profile(&self, on: bool) {
        // SAFETY: the context is current, and without a profiler these do nothing.
        let _ = unsafe { if on { cu!(cuProfilerStart()) } else { cu!(cuProfilerStop()) } };
    }

    fn tensor_map(&self, map: &TensorMap, operand_address: u64) -> Result<Encoded> {
        tensor_map::encode(map, operand_address)
    }

    fn stream(&self) -> usize {
        self.stream as usize
    }

    fn load_library(&self, name: &str) -> Result<()> {
        toolkit::load(&toolkit::find(name, latest_major(&self.info)?)?)
    }
}
