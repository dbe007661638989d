//! All of kernmark's calls of the HIP runtime. The binary opens `libamdhip64` and then this library, so it starts
//! without either.

mod call;
mod gpu;
mod memory;
mod module;

use std::ffi::{CStr, c_char};

use call::{check, code_of, hip, output};
use hip_sys::hiprt::hipDeviceAttribute_t::{self, *};
use hip_sys::hiprt::{hipDeviceProp_t, hipError_t};
use kernmark_hip_abi::{Entry, GpuObject, Properties, Runtime};
use kernmark_plugin_api::abi::{Interface, Outcome, TD_Opaque};
use kernmark_plugin_api::{Error, RString, Result};

/// Earlier versions lack some of the attributes and flags that are used here.
const LEAST_VERSION: u32 = 60_000_000;

#[unsafe(no_mangle)]
pub extern "C" fn kernmark_hip_runtime() -> Interface<'static> {
    extern "C" fn count() -> Outcome<u32> {
        count_devices().into()
    }
    extern "C" fn properties(ordinal: u32) -> Outcome<Properties> {
        properties_of(ordinal as i32).into()
    }
    extern "C" fn open(ordinal: u32) -> Outcome<GpuObject> {
        gpu::Device::open(ordinal as i32).map(|device| GpuObject::from_value(device, TD_Opaque)).into()
    }
    Interface::new(&Runtime { count, properties, open })
}
const _: Entry = kernmark_hip_runtime;

/// This call also starts the runtime.
fn count_devices() -> Result<u32> {
    let mut count = 0;
    // SAFETY: HIP writes one integer.
    match unsafe { code_of!(hipGetDeviceCount(&mut count)) } {
        code if code == hipError_t::hipErrorNoDevice as u32 => Ok(0),
        code => check("hipGetDeviceCount", code).map(|()| count as u32),
    }
}

fn attribute(which: hipDeviceAttribute_t, device: i32) -> Result<u64> {
    // SAFETY: HIP writes one integer.
    output(|value| unsafe { hip!(hipDeviceGetAttribute(value, which, device)) }).map(|value: i32| value as u64)
}

fn text(characters: &[c_char]) -> Result<RString> {
    let bytes: Vec<_> = characters.iter().map(|character| character.to_ne_bytes()[0]).collect();
    Ok(CStr::from_bytes_until_nul(&bytes)?.to_string_lossy().as_ref().into())
}

fn properties_of(device: i32) -> Result<Properties> {
    let mut bus_id = [0; 32];
    // SAFETY: HIP writes no more text than the length given.
    unsafe { hip!(hipDeviceGetPCIBusId(bus_id.as_mut_ptr(), 31, device)) }?;
    // SAFETY: HIP writes one integer.
    let version: i32 = output(|version| unsafe { hip!(hipRuntimeGetVersion(version)) })?;
    let version = version as u32;
    // SAFETY: later versions have another `hipDeviceProp_t`, but the function of this name still writes the old one.
    let all: hipDeviceProp_t = output(|all| unsafe { hip!(hipGetDeviceProperties(all, device)) })?;
    if version < LEAST_VERSION {
        let major = version / 10_000_000;
        return Err(Error::environment(format_args!("this HIP is of ROCm {major}; kernmark needs 6 or later")));
    }
    Ok(Properties {
        name: text(&all.name)?,
        target: text(&all.gcnArchName)?,
        bus_id: text(&bus_id)?,
        version,
        memory: all.totalGlobalMem as u64,
        l2_cache: attribute(hipDeviceAttributeL2CacheSize, device)?,
        compute_units: attribute(hipDeviceAttributeMultiprocessorCount, device)?,
        wave: attribute(hipDeviceAttributeWarpSize, device)?,
        max_threads: attribute(hipDeviceAttributeMaxThreadsPerBlock, device)?,
        max_shared: attribute(hipDeviceAttributeMaxSharedMemoryPerBlock, device)?,
        clock_khz: attribute(hipDeviceAttributeClockRate, device)?,
        wall_clock_khz: attribute(hipDeviceAttributeWallClockRate, device)?,
    })
}
