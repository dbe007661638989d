use abi_stable::StableAbi;
use abi_stable::std_types::{RSlice, RString, RVec};
use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use crate::abi::{CompilerObject, DeviceObject};
use crate::{DataType, Layout, Result, Values};

/// What is known of a device.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// Its name for `--device`, such as `cuda:0`.
    pub id: RString,
    /// Its back end, such as `cuda` or `cpu`.
    pub backend: RString,
    /// Its product name.
    pub name: RString,
    /// Its architecture, such as `sm_90` or `x86_64`.
    pub arch: RString,
    /// Its multiprocessors, or the CPU's threads.
    pub compute_units: u64,
    /// Its memory, in bytes.
    pub memory: u64,
    /// Its limits and versions, such as `max_threads`, `max_shared`, `cache`, `compiler` and `driver`.
    ///
    /// Under `kernmark build` it has the flag `compile_only`, and the device does nothing else. What a validator
    /// compiles as it is made then goes into the cache.
    pub values: Values,
}

/// A range of the device's memory.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// Its first byte.
    pub address: u64,
    /// Its length.
    pub bytes: u64,
}

impl Span {
    /// The address just past it.
    pub fn end(self) -> u64 {
        self.address + self.bytes
    }
}

/// What an operand is to a solution.
#[repr(u8)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A tensor that it reads.
    Input,
    /// A tensor that it writes.
    Output,
    /// A tensor that it reads and writes.
    InOut,
    /// Scratch bytes, which hold nothing from one launch to the next.
    Workspace,
    /// A buffer of its own, which its set-up fills and which it keeps between launches.
    Private,
}

/// A tensor in the device's memory.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, PartialEq)]
pub struct Operand {
    /// The tensor's name.
    pub name: RString,
    /// What it is to the solution.
    pub role: Role,
    /// The type of its elements.
    pub data_type: DataType,
    /// Its sizes and strides.
    pub layout: Layout,
    /// The address of its first element.
    pub address: u64,
    /// The memory around and including it. What isn't an element is there for validators to use.
    pub allocation: Span,
}

impl Operand {
    /// The one of `operands` that has this name.
    pub fn named<'a>(operands: &'a [Self], name: &str) -> Result<&'a Self> {
        let found = operands.iter().find(|operand| operand.name == name);
        found.ok_or_else(|| crate::Error::environment(format_args!("no operand `{name}`")))
    }

    /// The memory from its first element to its last.
    pub fn span(&self) -> Span {
        Span { address: self.address, bytes: self.layout.extent() * self.data_type.bytes() }
    }
}

/// Portable GPU source for [`Device::compile`]. `kernmark.h` is included before it.
#[repr(C)]
#[derive(StableAbi, Clone, Debug)]
pub struct Program {
    /// A file name for the compiler's messages.
    pub name: RString,
    /// The source.
    pub source: RString,
    /// The kernels that will be launched.
    pub entries: RVec<RString>,
    /// Macros.
    pub defines: Values,
}

impl Program {
    /// A program without macros.
    pub fn new(name: &str, source: &str, entries: &[&str]) -> Self {
        let entries = entries.iter().map(|&entry| entry.into()).collect();
        Self { name: name.into(), source: source.into(), entries, defines: Values::new() }
    }
}

/// The threads of a launch.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchShape {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory of a block, in bytes.
    pub shared: u32,
}

impl LaunchShape {
    /// So many blocks of so many threads, along x.
    pub fn linear(blocks: u32, threads: u32) -> Self {
        Self { grid: [blocks, 1, 1], block: [threads, 1, 1], shared: 0 }
    }
}

/// The worker's device. All work is ordered on one stream. Addresses outside its allocations are refused.
#[derive(Clone)]
pub struct Device(pub(crate) DeviceObject);

impl Device {
    /// For hosts: the safe view of a device service.
    pub fn new(service: DeviceObject) -> Self {
        Self(service)
    }

    /// What is known of it.
    pub fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    /// Allocates memory, aligned to 256 bytes, with unknown contents.
    pub fn allocate(&self, bytes: u64) -> Result<Buffer> {
        let address = self.0.allocate(bytes).into_result()?;
        Ok(Buffer { device: self.clone(), span: Span { address, bytes } })
    }

    /// Copies to the device.
    pub fn write<T: Pod>(&self, address: u64, items: &[T]) -> Result<()> {
        self.0.write(address, bytemuck::cast_slice(items).into()).into_result()
    }

    /// Waits for the work so far, then copies `count` items from the device.
    pub fn read<T: Pod>(&self, address: u64, count: usize) -> Result<Vec<T>> {
        let mut items = vec![T::zeroed(); count];
        self.0.read(address, bytemuck::cast_slice_mut(&mut items).into()).into_result()?;
        Ok(items)
    }

    /// Sets every byte of a range.
    pub fn fill(&self, span: Span, byte: u8) -> Result<()> {
        self.0.fill(span, byte).into_result()
    }

    /// Compiles and loads a program, through the host's cache. It stays loaded as long as the worker lives.
    pub fn compile(&self, program: &Program) -> Result<Module> {
        Ok(Module { device: self.clone(), handle: self.0.compile(program).into_result()? })
    }

    /// The stream for a library's launches: a `CUstream` on CUDA, whose context is current, a `hipStream_t` on HIP,
    /// and 0 on the CPU.
    pub fn stream(&self) -> usize {
        self.0.stream()
    }

    /// Finds one of the vendor's libraries, such as `cublasLt`, wherever the host finds its own, and loads it.
    /// From then on it can be opened by its bare file name. One that isn't numbered as its toolkit is takes its
    /// version along: `cudnn.so.9`.
    pub fn load_library(&self, name: &str) -> Result<()> {
        self.0.load_library(name.into()).into_result()
    }
}

/// Compiles in the background, so that several programs needn't wait for each other.
#[derive(Clone)]
pub struct Compiler(pub(crate) CompilerObject);

impl Compiler {
    /// Starts to compile a program that is about to be given to [`Device::compile`], which reports any error.
    pub fn start(&self, program: &Program) {
        self.0.start(program);
    }
}

/// Memory on the device, freed when this is dropped.
pub struct Buffer {
    device: Device,
    span: Span,
}

impl Buffer {
    /// Where it is.
    pub fn span(&self) -> Span {
        self.span
    }

    /// The address of its first byte.
    pub fn address(&self) -> u64 {
        self.span.address
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.device.0.free(self.span.address);
    }
}

/// A compiled program.
pub struct Module {
    device: Device,
    handle: u64,
}

impl Module {
    /// Enqueues a kernel, with the bytes of each of its parameters. Their number and sizes are checked.
    pub fn launch(&self, entry: &str, shape: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
        let parameters: Vec<RSlice<u8>> = parameters.iter().map(|&bytes| bytes.into()).collect();
        self.device.0.launch(self.handle, entry.into(), shape, parameters.as_slice().into()).into_result()
    }
}
