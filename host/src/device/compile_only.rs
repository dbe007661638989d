//! A GPU that isn't here, of which only the architecture is known. Kernels can be planned and compiled for it.

use std::str::FromStr;

use kernmark_plugin_api::{DeviceInfo, Values};

use crate::compile::Target;
use crate::compile::rtc::{Compiler, hiprtc, nvrtc};
use crate::error::Result;
use crate::vendor::{amd, nvidia};

/// Every GPU of either vendor allows this many threads in a block.
const MAX_THREADS: u64 = 1024;
const USUAL_COMPUTE_UNITS: u64 = 100;

#[derive(Clone)]
pub enum Architecture {
    /// The number in `sm_90`.
    Nvidia(u64),
    Amd(String),
}

impl FromStr for Architecture {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // A GPU is `sm_90`, and each kernel's `arch` says whether it is compiled for `sm_90a`, or for a family.
        if let Some(sm) = nvidia::architecture::number(text) {
            return Ok(Self::Nvidia(sm));
        }
        let gfx = amd::architecture::bare(text);
        match gfx.strip_prefix("gfx") {
            Some(number) if u32::from_str_radix(number, 16).is_ok() => Ok(Self::Amd(gfx.into())),
            _ => Err("expected an architecture of AMD's or NVIDIA's, such as gfx942 or sm_90a"),
        }
    }
}

/// The target of a device that a journal describes. The target has no compiler, and serves only for planning.
pub fn target_of(device: &DeviceInfo) -> Target {
    let arch = device.arch.to_string();
    match device.backend.as_str() {
        "cuda" => Target::Cuda { arch, compiler: Compiler::default() },
        "hip" => Target::Hip { arch, compiler: Compiler::default() },
        "cpu" => Target::Cpu { compiler: String::new(), processor: String::new() },
        _ => Target::Scripted,
    }
}

impl Architecture {
    /// Describes a GPU of this architecture, and finds a compiler for it.
    pub fn device(&self, compute_units: Option<u64>) -> Result<(DeviceInfo, Target)> {
        let compiler = match self {
            Self::Nvidia(sm) => nvrtc::find(*nvidia::toolkit::MAJORS.end(), *sm)?,
            Self::Amd(_) => hiprtc::find()?,
        };
        let mut info = self.info(compute_units);
        info.values.set("compiler", compiler.name());
        let arch = info.arch.to_string();
        let target = match self {
            Self::Nvidia(_) => Target::Cuda { arch, compiler },
            Self::Amd(_) => Target::Hip { arch, compiler },
        };
        Ok((info, target))
    }

    /// Describes a GPU of this architecture, except for its compiler.
    pub fn info(&self, compute_units: Option<u64>) -> DeviceInfo {
        let values = Values::new().with("compile_only", true).with("max_threads", MAX_THREADS);
        match self {
            &Self::Nvidia(sm) => {
                let values = values.with("sm", sm).with("max_shared", nvidia::architecture::max_shared(sm));
                let compute_units = compute_units.or(nvidia::architecture::compute_units(sm));
                device_info("cuda", &format!("sm_{sm}"), compute_units, values)
            }
            Self::Amd(arch) => {
                let values = values
                    .with("wave", amd::architecture::wave(arch))
                    .with("max_shared", amd::architecture::max_shared(arch));
                device_info("hip", arch, compute_units.or(amd::architecture::compute_units(arch)), values)
            }
        }
    }
}

fn device_info(backend: &str, arch: &str, compute_units: Option<u64>, values: Values) -> DeviceInfo {
    DeviceInfo {
        id: backend.into(),
        backend: backend.into(),
        name: arch.into(),
        arch: arch.into(),
        compute_units: compute_units.unwrap_or(USUAL_COMPUTE_UNITS),
        memory: 0,
        values,
    }
}
