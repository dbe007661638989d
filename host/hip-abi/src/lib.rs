//! The interface between the binary and `libkernmark_hip.so`. The two are built together, so it isn't stable.

// The code that `sabi_trait` generates triggers these lints.
#![allow(non_local_definitions, unsafe_op_in_unsafe_fn, clippy::undocumented_unsafe_blocks, clippy::missing_safety_doc)]

use abi_stable::std_types::{RBox, RSlice, RSliceMut, RStr, RString};
use abi_stable::{StableAbi, sabi_trait};
use kernmark_plugin_api::abi::{Identified, Interface, Outcome};
use kernmark_plugin_api::{LaunchShape, Span};

/// The name of the library's only function, an [`Entry`] that returns its [`Runtime`].
pub const ENTRY: &str = "kernmark_hip_runtime";
pub type Entry = extern "C" fn() -> Interface<'static>;

#[repr(C)]
#[derive(StableAbi)]
pub struct Runtime {
    pub count: extern "C" fn() -> Outcome<u32>,
    pub properties: extern "C" fn(ordinal: u32) -> Outcome<Properties>,
    /// Opens a device, and makes it this thread's current device permanently.
    pub open: extern "C" fn(ordinal: u32) -> Outcome<GpuObject>,
}

impl Identified for Runtime {
    const ID: &'static str = "hip";
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Properties {
    pub name: RString,
    /// The architecture with its features, as in `gfx942:sramecc+:xnack-`.
    pub target: RString,
    pub bus_id: RString,
    /// HIP's version, as in 60342134.
    pub version: u32,
    pub memory: u64,
    pub l2_cache: u64,
    pub compute_units: u64,
    pub wave: u64,
    pub max_threads: u64,
    pub max_shared: u64,
    pub clock_khz: u64,
    pub wall_clock_khz: u64,
}

#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Resources {
    pub registers: u64,
    pub spill_bytes: u64,
    pub shared_bytes: u64,
    pub max_threads: u64,
}

/// A word of the host's memory that is never freed, and its address for kernels.
#[repr(C)]
#[derive(StableAbi)]
pub struct SharedWord {
    pub host: *mut u64,
    pub address: u64,
}

pub type GpuObject = Gpu_TO<'static, RBox<()>>;
pub type AllocationObject = Allocation_TO<'static, RBox<()>>;
pub type ModuleObject = Module_TO<'static, RBox<()>>;
pub type FunctionObject = Function_TO<'static, RBox<()>>;
pub type GraphObject = Graph_TO<'static, RBox<()>>;

/// A device with one stream and a pair of events. The binary's `Backend` and `Stream` say what the methods mean.
#[sabi_trait]
pub trait Gpu {
    fn stream(&self) -> usize;
    fn free_memory(&self) -> Outcome<u64>;
    fn allocate(&self, bytes: u64, fenced: bool) -> Outcome<AllocationObject>;
    /// The range has to lie within a live allocation. The same holds for `read` and `fill`.
    unsafe fn write(&self, address: u64, bytes: RSlice<'_, u8>) -> Outcome<()>;
    unsafe fn read(&self, address: u64, bytes: RSliceMut<'_, u8>) -> Outcome<()>;
    unsafe fn fill(&self, span: Span, byte: u8) -> Outcome<()>;
    /// The code has to be a whole code object or bundle, since HIP takes no length.
    unsafe fn load(&self, code: RSlice<'_, u8>) -> Outcome<ModuleObject>;
    fn synchronize(&self) -> Outcome<()>;
    fn shared_word(&self) -> Outcome<SharedWord>;
    fn record(&self, is_end: bool) -> Outcome<()>;
    fn elapsed_ms(&self) -> Outcome<f32>;
    fn begin_capture(&self) -> Outcome<()>;
    fn end_capture(&self) -> Outcome<GraphObject>;
}

/// Device memory, which is freed when it is dropped.
#[sabi_trait]
pub trait Allocation {
    fn span(&self) -> Span;
}

/// A loaded code object. It is unloaded when it and its last function have been dropped.
#[sabi_trait]
pub trait Module {
    fn function(&self, symbol: RStr<'_>) -> Outcome<FunctionObject>;
}

#[sabi_trait]
pub trait Function {
    fn resources(&self) -> Resources;
    /// The address of a variable in the function's code object.
    fn variable(&self, symbol: RStr<'_>) -> Outcome<u64>;
    /// The parameters have to be the kernel's, in number and size.
    unsafe fn launch(&self, shape: LaunchShape, parameters: RSlice<'_, RSlice<'_, u8>>) -> Outcome<()>;
}

#[sabi_trait]
pub trait Graph {
    fn launch(&self) -> Outcome<()>;
}
