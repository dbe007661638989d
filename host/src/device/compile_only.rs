//! A GPU that isn't here, of which only the architecture is known. Kernels can be planned and compiled for it.

use std::str::FromStr;

use kernmark_plugin_api::{DeviceInfo, Values};

use crate::compile::Target;
use crate::compile::rtc::{Compiler, hiprtc, nvrtc};
use crate::error::Result;
use crate::vendor::amd::architecture;
use crate::vendor::nvidia::{self, toolkit};

/// Every GPU of either vendor allows this many in a block.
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
        let sm = nvidia::architecture::number(text);
        let gfx = architecture::bare(text);
        match (sm, gfx.strip_prefix("gfx")) {
            (Some(sm), _) => Ok(Self::Nvidia(sm)),
            (_, Some(rest)) if u32::from_str_radix(rest, 16).is_ok() => Ok(Self::Amd(gfx.into())),
            _ => Err("expected an architecture of AMD's or NVIDIA's, such as gfx942 or sm_90a"),
        }
    }
}

/// What a device that a journal describes compiled for. It has no compiler, and serves only for planning.
pub fn target_of(device: &DeviceInfo) -> Target {
    let (arch, compiler) = (device.arch.to_string(), Compiler::default());
    match device.backend.as_str() {
        "cuda" => Target::Cuda { arch, compiler },
        "hip" => Target::Hip { arch, compiler },
        "cpu" => Target::Cpu { compiler: String::new(), processor: String::new() },
        _ => Target::Scripted,
    }
}

impl Architecture {
    /// What a GPU of this architecture would say of itself, and what it would compile for.
    pub fn device(&self, compute_units: Option<u64>) -> Result<(DeviceInfo, Target)> {
        let mut info = self.info(compute_units);
        let arch = info.arch.to_string();
        let (compiler, target) = match self {
            &Self::Nvidia(sm) => nvrtc::find(*toolkit::MAJORS.end(), sm)
                .map(|compiler| (compiler.name(), Target::Cuda { arch, compiler })),
            Self::Amd(_) => hiprtc::find().map(|compiler| (compiler.name(), Target::Hip { arch, compiler })),
        }?;
        info.values = info.values.with("compiler", compiler);
        Ok((info, target))
    }

    /// As much as needs no compiler.
    pub fn info(&self, compute_units: Option<u64>) -> DeviceInfo {
        let values = Values::new().with("compile_only", true).with("max_threads", MAX_THREADS);
        let (backend, arch, usual_units, values) = match self {
            &Self::Nvidia(sm) => {
                let values = values.with("sm", sm).with("max_shared", nvidia::architecture::max_shared(sm));
                ("cuda", format!("sm_{sm}"), nvidia::architecture::compute_units(sm), values)
            }
            Self::Amd(arch) => {
                let values =
                    values.with("wave", architecture::wave(arch)).with("max_shared", architecture::max_shared(arch));
                ("hip", arch.clone(), architecture::compute_units(arch), values)
            }
        };
        DeviceInfo {
            id: backend.into(),
            backend: backend.into(),
            name: arch.as_str().into(),
            arch: arch.into(),
            compute_units: compute_units.or(usual_units).unwrap_or(USUAL_COMPUTE_UNITS),
            memory: 0,
            values,
        }
    }
}
