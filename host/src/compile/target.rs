//! Targets: which compiler builds a unit, for which architecture, and with which headers.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::binary::{self, Description};
use super::cpp::{self, environment};
use super::offline::Vendor;
use super::rtc::Compiler;
use crate::error::Result;
use crate::folders;
use crate::vendor::{amd, nvidia};

/// A compiler, and what it compiles for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Target {
    Cpu {
        compiler: String,
        processor: String,
    },
    Cuda {
        arch: String,
        compiler: Compiler,
    },
    Hip {
        arch: String,
        compiler: Compiler,
    },
    /// nvcc or hipcc. No device has this target, but a kernel may ask for it.
    Offline {
        vendor: Vendor,
        arch: String,
        compiler: Compiler,
    },
    Scripted,
}

impl Target {
    /// Reads what a binary for this target says about one of its kernels.
    pub fn describe(&self, code: &[u8], symbol: &str) -> Option<Description> {
        match self {
            Self::Cuda { .. } => binary::cubin::describe(code, symbol),
            Self::Hip { arch, .. } => binary::code_object::describe(code, arch, symbol),
            Self::Cpu { .. } | Self::Offline { .. } | Self::Scripted => None,
        }
    }

    /// The macro by which a source knows its back end.
    pub fn marker(&self) -> &'static str {
        match self {
            Self::Cuda { .. } | Self::Offline { vendor: Vendor::Nvidia, .. } => "KERNMARK_CUDA",
            Self::Hip { .. } | Self::Offline { vendor: Vendor::Amd, .. } => "KERNMARK_HIP",
            Self::Cpu { .. } | Self::Scripted => "KERNMARK_CPU",
        }
    }

    /// The compiler's options that affect what a source means. A kernel's own options follow them.
    pub fn options(&self, native: bool) -> Vec<String> {
        match self {
            Self::Cuda { arch, .. } => vec![format!("-arch={arch}"), "-default-device".into()],
            // C++17 is NVRTC's default.
            Self::Hip { arch, .. } => vec![format!("--offload-arch={arch}"), "-std=c++17".into()],
            Self::Offline { vendor, arch, .. } => vendor.options(arch),
            Self::Cpu { .. } | Self::Scripted => cpp::options(native),
        }
    }

    /// The folders of kernmark's headers.
    pub fn stock_headers(&self) -> Result<Vec<PathBuf>> {
        let stock = folders::stock()?.join("include");
        Ok(match self {
            Self::Cuda { .. } | Self::Offline { vendor: Vendor::Nvidia, .. } => vec![stock],
            Self::Hip { .. } | Self::Offline { vendor: Vendor::Amd, .. } => vec![stock.join("amd"), stock],
            Self::Cpu { .. } | Self::Scripted => vec![stock.join("cpu"), stock],
        })
    }

    /// The folders of the headers that come with a GPU's compiler.
    pub fn toolkit_headers(&self) -> Vec<PathBuf> {
        match self {
            Self::Cuda { compiler, .. } | Self::Offline { vendor: Vendor::Nvidia, compiler, .. } => {
                compiler.headers(nvidia::toolkit::headers)
            }
            Self::Hip { compiler, .. } | Self::Offline { vendor: Vendor::Amd, compiler, .. } => {
                compiler.headers(amd::rocm::headers)
            }
            Self::Cpu { .. } | Self::Scripted => Vec::new(),
        }
    }

    /// The folders that variables such as `CPATH` add. NVRTC reads no variables.
    pub fn environment_headers(&self) -> Vec<PathBuf> {
        match self {
            Self::Cpu { .. } | Self::Hip { .. } | Self::Offline { .. } => {
                environment::HEADER_VARIABLES.into_iter().flat_map(folders::list_from_env).collect()
            }
            Self::Cuda { .. } | Self::Scripted => Vec::new(),
        }
    }

    /// Drops the compiler's folder, so that one machine can fill the cache of another that has the same compiler.
    pub(super) fn without_folder(&self) -> Self {
        let mut target = self.clone();
        if let Self::Cuda { compiler, .. } | Self::Hip { compiler, .. } = &mut target {
            *compiler = compiler.without_folder();
        }
        target
    }
}
