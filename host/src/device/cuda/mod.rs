//! The CUDA back end. The driver and the toolkit are found at run time.

pub mod cubin;
mod cupti;
mod driver;
mod memory;
mod module;
pub mod nvrtc;
mod sensors;
mod stream;
mod tensor_map;
pub mod toolkit;

use std::cell::OnceCell;
use std::ffi::CStr;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{self, CUdevice, CUstream};
use driver::cu;
use kernmark_plugin_api::{DeviceInfo, Span, Values};

use super::libraries::{self, output};
use super::timer::GpuTimer;
use super::{Backend, Kernel, Memory, Timer, TimerOptions, limit_gflops, out_of_memory};
use crate::build::{Binary, Builder, Target};
use crate::error::{At, Fault, Result, fail};
use crate::kernel::tensor_map::{Encoded, TensorMap};
use crate::sensors::Readings;

/// Starts the driver, and returns its version, as in 13000.
fn start_driver() -> Result<u32> {
    // SAFETY: the driver is trusted, and is called only once it has been found.
    let version = unsafe {
        if !sys::is_culib_present() {
            fail!("NVIDIA's driver (libcuda.so.1) was not found; install it, or use --device cpu");
        }
        cu!(cuInit(0)).at("starting NVIDIA's driver (use --device cpu to do without)")?;
        output(|version| cu!(cuDriverGetVersion(version)))?
    };
    if version < 12000 {
        fail!("the driver is for CUDA {}; kernmark needs 12 or later", version / 1000);
    }
    Ok(version as u32)
}

pub fn driver_major() -> Result<u32> {
    Ok(start_driver()? / 1000)
}

/// Whether the machine has a GPU that `auto` should take. A broken driver counts, so that the user hears of it.
pub fn is_installed() -> bool {
    let absent = [sys::CUresult::CUDA_ERROR_NO_DEVICE, sys::CUresult::CUDA_ERROR_STUB_LIBRARY];
    // SAFETY: as in `start_driver`.
    unsafe { sys::is_culib_present() && !absent.contains(&sys::cuInit(0)) }
}

pub fn count() -> Result<u32> {
    start_driver()?;
    // SAFETY: the driver has started, and writes one integer.
    Ok(unsafe { output(|count| cu!(cuDeviceGetCount(count))) }? as u32)
}

fn handle(ordinal: u32) -> Result<CUdevice> {
    let count = count()?;
    if ordinal >= count {
        fail!("there is no cuda:{ordinal}, since the driver sees {count} device(s); `kernmark devices` lists them");
    }
    // SAFETY: the driver has started, and writes one handle.
    unsafe { output(|device| cu!(cuDeviceGet(device, ordinal as i32))) }
}

pub fn describe(ordinal: u32) -> Result<DeviceInfo> {
    let (version, device) = (start_driver()?, handle(ordinal)?);
    // SAFETY: the driver writes one integer.
    let attribute =
        |which| unsafe { output(|value| cu!(cuDeviceGetAttribute(value, which, device))) }.map(|value| value as u64);
    let mut text = [0u8; 256];
    let mut string = |get: unsafe fn(*mut std::ffi::c_char, i32, CUdevice) -> sys::CUresult| -> Result<String> {
        // SAFETY: the driver writes no more than the length given.
        driver::check("describing the device", unsafe { get(text.as_mut_ptr().cast(), 255, device) })?;
        Ok(CStr::from_bytes_until_nul(&text)?.to_string_lossy().into_owned())
    };
    let sm = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
        + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let compute_units = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    let clock_mhz = attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? as f64 / 1e3;
    let bus_bytes = attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)? as f64 / 8.0;
    let values = Values::new()
        .with("sm", sm)
        .with("max_threads", attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?)
        .with("max_shared", attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?)
        .with("cache", attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?)
        .with("nominal_mhz", clock_mhz)
        // Memory moves data on both edges of its clock.
        .with("limit_gbps", 2.0 * bus_bytes * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? as f64 / 1e6)
        .with("limit_gflops", limit_gflops(compute_units, clock_mhz))
        .with("bus_id", string(sys::cuDeviceGetPCIBusId)?)
        .with("driver", format!("CUDA {}.{}", version / 1000, version % 1000 / 10))
        .with("compiler", nvrtc::find(version / 1000).map_or("none".into(), |compiler| compiler.name()));
    Ok(DeviceInfo {
        id: format!("cuda:{ordinal}").into(),
        backend: "cuda".into(),
        name: string(sys::cuDeviceGetName)?.into(),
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
        let target = Target::Cuda { arch: info.arch.to_string(), compiler: nvrtc::find(driver_major()?)? };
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
        Ok(Box::new(GpuTimer::new(self, stream::Stream::new(self.stream)?, options, builder)?))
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
        unsafe { if on { sys::cuProfilerStart() } else { sys::cuProfilerStop() } };
    }

    fn tensor_map(&self, map: &TensorMap, operand_address: u64) -> Result<Encoded> {
        tensor_map::encode(map, operand_address)
    }

    fn stream(&self) -> usize {
        self.stream as usize
    }

    fn load_library(&self, name: &str) -> Result<()> {
        libraries::load(&toolkit::find(name, driver_major()?)?).map(drop)
    }
}
