//! The CUDA back end. The driver and the toolkit are found at run time.

mod cupti;
mod driver;
mod memory;
mod module;
mod sensors;
mod stream;
mod tensor_map;

use std::cell::OnceCell;
use std::ffi::{CStr, c_char};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{self, CUdevice, CUstream};
use driver::{Failure, cu};
use kernmark_plugin_api::{DeviceInfo, Span, Values};

use super::timer::{self, GpuTimer};
use super::{Backend, Kernel, Memory, Timer, TimerOptions, limit_gflops, out_of_memory, presence};
use crate::compile::rtc::{Compiler, nvrtc};
use crate::compile::{Binary, Builder, Target};
use crate::device::sensors::Readings;
use crate::device::tensor_map::{Encoded, TensorMap};
use crate::error::{Fault, Result, bail_env};
use crate::vendor::libraries::output;
use crate::vendor::nvidia::toolkit;

/// Starts the driver, and returns its version, as in 13000.
fn start_driver() -> Result<u32> {
    driver::start().as_ref().map_err(Failure::error)?;
    // SAFETY: the driver has started, and writes one integer.
    let version = unsafe { output(|version| cu!(cuDriverGetVersion(version))) }?;
    if version < 12000 {
        bail_env!("the driver is for CUDA {}; kernmark needs 12 or later", version / 1000);
    }
    Ok(version as u32)
}

/// The latest major version of the libraries that works with the driver and this GPU.
pub fn latest_major(device: &DeviceInfo) -> Result<u32> {
    Ok(toolkit::latest_major(start_driver()? / 1000, sm(device)))
}

/// The same, for the GPU whose context is current.
fn current_latest_major() -> Result<u32> {
    // SAFETY: the driver writes one handle.
    let device = unsafe { output(|device| cu!(cuCtxGetDevice(device))) }?;
    Ok(toolkit::latest_major(start_driver()? / 1000, compute_capability(device)?))
}

/// The NVRTC that compiles for this GPU.
pub fn compiler(device: &DeviceInfo) -> Result<Compiler> {
    let compiler = nvrtc::find(latest_major(device)?, sm(device))?;
    nvrtc::require(&compiler, sm(device)).map(|()| compiler)
}

fn sm(device: &DeviceInfo) -> u64 {
    device.values.unsigned("sm").unwrap_or(0)
}

/// Whether the machine has a GPU that `auto` should take. One that can't be used counts, so that the user hears why.
pub fn is_installed() -> bool {
    match driver::start() {
        Ok(()) | Err(Failure::Broken(_)) => true,
        Err(Failure::NoDevice) => presence::NVIDIA.is_in_machine(),
        Err(Failure::Missing | Failure::Stub) => presence::NVIDIA.has_device_file(),
    }
}

pub fn count() -> Result<u32> {
    start_driver()?;
    // SAFETY: the driver has started, and writes one integer.
    Ok(unsafe { output(|count| cu!(cuDeviceGetCount(count))) }? as u32)
}

fn handle(ordinal: u32) -> Result<CUdevice> {
    let count = count()?;
    if ordinal >= count {
        bail_env!("there is no cuda:{ordinal}, since the driver sees {count} device(s); `kernmark devices` lists them");
    }
    // SAFETY: the driver has started, and writes one handle.
    unsafe { output(|device| cu!(cuDeviceGet(device, ordinal as i32))) }
}

fn attribute(device: CUdevice, which: sys::CUdevice_attribute) -> Result<u64> {
    // SAFETY: the driver writes one integer.
    unsafe { output(|value| cu!(cuDeviceGetAttribute(value, which, device))) }.map(|value| value as u64)
}

/// As in 90 for `sm_90`.
fn compute_capability(device: CUdevice) -> Result<u64> {
    let major = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    Ok(major * 10 + attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
}

/// The rate of the memory's bus, where the driver's figures can be believed.
fn limit_gbps(device: CUdevice) -> Option<f64> {
    let attribute = |which| attribute(device, which).ok().filter(|&value| value > 0);
    // For a GPU that shares the system's memory, as Jetson's do, the figures are too low or 0.
    if attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED).is_some() {
        return None;
    }
    let bus_bytes = attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)? as f64 / 8.0;
    // Memory moves data on both edges of its clock.
    Some(2.0 * bus_bytes * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? as f64 / 1e6)
}

/// The text that a call writes to a buffer of a given length.
fn text(call: impl FnOnce(*mut c_char, i32) -> Result<()>) -> Result<String> {
    let mut text = [0u8; 256];
    call(text.as_mut_ptr().cast(), 255)?;
    Ok(CStr::from_bytes_until_nul(&text)?.to_string_lossy().into_owned())
}

pub fn describe(ordinal: u32) -> Result<DeviceInfo> {
    let version = start_driver()?;
    let device = handle(ordinal)?;
    let attribute = |which| attribute(device, which);
    let sm = compute_capability(device)?;
    let compute_units = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    let mut values = Values::new()
        .with("sm", sm)
        .with("max_threads", attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?)
        .with("max_shared", attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?)
        .with("cache", attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?);
    let clock_mhz = attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? as f64 / 1e3;
    if clock_mhz > 0.0 {
        values.set("nominal_mhz", clock_mhz);
        values.set("limit_gflops", limit_gflops(compute_units, clock_mhz));
    }
    if let Some(limit) = limit_gbps(device) {
        values.set("limit_gbps", limit);
    }
    // SAFETY: the driver writes no more than the length given.
    let bus_id = text(|text, length| unsafe { cu!(cuDeviceGetPCIBusId(text, length, device)) })?;
    // SAFETY: likewise.
    let name = text(|text, length| unsafe { cu!(cuDeviceGetName(text, length, device)) })?;
    let compiler = nvrtc::find(toolkit::latest_major(version / 1000, sm), sm);
    let values = values
        .with("bus_id", bus_id)
        .with("driver", format!("CUDA {}.{}", version / 1000, version % 1000 / 10))
        .with("compiler", compiler.map_or("none".into(), |compiler| compiler.name()));
    Ok(DeviceInfo {
        id: format!("cuda:{ordinal}").into(),
        backend: "cuda".into(),
        name: name.into(),
        arch: format!("sm_{sm}").into(),
        compute_units,
        // SAFETY: the driver writes one size.
        memory: unsafe { output(|bytes| cu!(cuDeviceTotalMem_v2(bytes, device))) }? as u64,
        values,
    })
}

/// A context, current on the thread that opened it for as long as the process lives, and one stream.
pub struct Cuda {
    info: DeviceInfo,
    target: Target,
    device: CUdevice,
    stream: CUstream,
    sensors: OnceCell<Result<sensors::Sensors>>,
}

impl Cuda {
    pub fn open(ordinal: u32) -> Result<Self> {
        let (info, device) = (describe(ordinal)?, handle(ordinal)?);
        let target = Target::Cuda { arch: info.arch.to_string(), compiler: compiler(&info)? };
        // SAFETY: the driver has started, and writes one handle in each call.
        let stream = unsafe {
            let context = output(|context| cu!(cuDevicePrimaryCtxRetain(context, device)))?;
            cu!(cuCtxSetCurrent(context))?;
            output(|stream| cu!(cuStreamCreate(stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)))?
        };
        Ok(Self { info, target, device, stream, sensors: OnceCell::new() })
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
        let memory = match fenced {
            true => memory::Fenced::map(bytes, self.device).map(|memory| Box::new(memory) as _),
            false => memory::Plain::allocate(bytes).map(|memory| Box::new(memory) as _),
        };
        match memory {
            Err(error) if error.fault == Fault::OutOfMemory => Err(out_of_memory(bytes, self.free_memory()?)),
            other => other,
        }
    }

    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range, and pageable memory has been read when the call returns.
        unsafe { cu!(cuMemcpyHtoDAsync_v2(address, bytes.as_ptr().cast(), bytes.len(), self.stream)) }
    }

    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range, and the copy is waited for.
        unsafe {
            cu!(cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), address, bytes.len(), self.stream))?;
            cu!(cuStreamSynchronize(self.stream))
        }
    }

    unsafe fn fill(&self, span: Span, byte: u8) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { cu!(cuMemsetD8Async(span.address, byte, span.bytes as usize, self.stream)) }
    }

    fn load(&self, binary: &Binary) -> Result<Vec<Box<dyn Kernel>>> {
        module::load(binary, Some(self.stream), self.info.values.unsigned("max_shared").unwrap_or(0))
    }

    fn load_on_own_stream(&self, binary: &Binary) -> Option<Result<Vec<Box<dyn Kernel>>>> {
        Some(module::load(binary, None, self.info.values.unsigned("max_shared").unwrap_or(0)))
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

    fn sensors(&self) -> Result<Readings> {
        self.sensors
            .get_or_init(|| sensors::Sensors::open(&self.info))
            .as_ref()
            .map(sensors::Sensors::read)
            .map_err(Clone::clone)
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
