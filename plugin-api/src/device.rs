use abi_stable::StableAbi;
use abi_stable::std_types::{RSlice, RString, RVec};
use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use crate::abi::{CompilerObject, DeviceObject};
use crate::{DataType, Layout, Result, Values};

/// The properties of a device.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// The name for `--device`, such as `cuda:0`.
    pub id: RString,
    /// The back end, such as `cuda` or `cpu`.
    pub backend: RString,
    /// The product name.
    pub name: RString,
    /// The architecture, such as `sm_90` or `x86_64`.
    pub arch: RString,
    /// The number of multiprocessors, or of the CPU's threads.
    pub compute_units: u64,
    /// The size of the memory, in bytes.
    pub memory: u64,
    /// Limits and versions, such as `max_threads`, `max_shared`, `cache`, `compiler` and `driver`.
    ///
    /// Under `kernmark build`, the flag `compile_only` is set, and the device can only compile. A program that a
    /// validator compiles in [`Plugin::new`](crate::Plugin::new) then goes into the cache.
    pub values: Values,
}

/// A range of the device's memory.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The address of the first byte.
    pub address: u64,
    /// The length, in bytes.
    pub bytes: u64,
}

impl Span {
    /// The address just past the last byte.
    pub fn end(self) -> u64 {
        self.address + self.bytes
    }
}

/// How a solution uses an operand.
#[repr(u8)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A tensor that the solution only reads.
    Input,
    /// A tensor that the solution only writes.
    Output,
    /// A tensor that the solution reads and writes.
    InOut,
    /// Scratch memory. Its contents aren't kept from one launch to the next.
    Workspace,
    /// A buffer that belongs to the solution. The solution's set-up fills it, and its contents are kept between
    /// launches.
    Private,
}

/// A tensor in the device's memory.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, PartialEq)]
pub struct Operand {
    /// The tensor's name.
    pub name: RString,
    /// How the solution uses the tensor.
    pub role: Role,
    /// The type of the elements.
    pub data_type: DataType,
    /// The sizes and strides.
    pub layout: Layout,
    /// The device address of the first element.
    pub address: u64,
    /// The whole allocation in which the tensor lies. Validators may use the bytes that aren't elements, for example as
    /// guard bands.
    pub allocation: Span,
}

impl Operand {
    /// Finds the operand with this name, or returns an error.
    pub fn named<'a>(operands: &'a [Self], name: &str) -> Result<&'a Self> {
        let found = operands.iter().find(|operand| operand.name == name);
        found.ok_or_else(|| crate::Error::environment(format_args!("no operand `{name}`")))
    }

    /// The memory from the first element to the last, including any gaps.
    pub fn span(&self) -> Span {
        Span { address: self.address, bytes: self.layout.extent() * self.data_type.bytes() }
    }
}

/// Portable GPU source code for [`Device::compile`]. The header `kernmark.h` is included automatically.
#[repr(C)]
#[derive(StableAbi, Clone, Debug)]
pub struct Program {
    /// A file name for the compiler's messages.
    pub name: RString,
    /// The source code.
    pub source: RString,
    /// The names of the kernels that will be launched.
    pub entries: RVec<RString>,
    /// The macros to define.
    pub defines: Values,
}

impl Program {
    /// A program without macros.
    pub fn new(name: &str, source: &str, entries: &[&str]) -> Self {
        let entries = entries.iter().map(|&entry| entry.into()).collect();
        Self { name: name.into(), source: source.into(), entries, defines: Values::new() }
    }
}

/// The grid and block of a launch.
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
    /// A one-dimensional launch without dynamic shared memory.
    pub fn linear(blocks: u32, threads: u32) -> Self {
        Self { grid: [blocks, 1, 1], block: [threads, 1, 1], shared: 0 }
    }
}

/// The device on which solutions run. Get it from [`Setup::device`](crate::Setup::device).
///
/// All work is ordered on one stream. Reads, writes and fills outside the device's allocations return an error.
#[derive(Clone)]
pub struct Device(pub(crate) DeviceObject);

impl Device {
    /// For hosts: wraps a device service.
    pub fn new(service: DeviceObject) -> Self {
        Self(service)
    }

    /// The device's properties.
    pub fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    /// Allocates uninitialised memory, aligned to 256 bytes.
    pub fn allocate(&self, bytes: u64) -> Result<Buffer> {
        let address = self.0.allocate(bytes).into_result()?;
        Ok(Buffer { device: self.clone(), span: Span { address, bytes } })
    }

    /// Copies `items` to an address on the device.
    pub fn write<T: Pod>(&self, address: u64, items: &[T]) -> Result<()> {
        self.0.write(address, bytemuck::cast_slice(items).into()).into_result()
    }

    /// Waits for all enqueued work, then copies `count` items from an address on the device.
    pub fn read<T: Pod>(&self, address: u64, count: usize) -> Result<Vec<T>> {
        let mut items = vec![T::zeroed(); count];
        self.0.read(address, bytemuck::cast_slice_mut(&mut items).into()).into_result()?;
        Ok(items)
    }

    /// Sets every byte of a range.
    pub fn fill(&self, span: Span, byte: u8) -> Result<()> {
        self.0.fill(span, byte).into_result()
    }

    /// Compiles and loads a program, using the host's cache. The program stays loaded as long as the worker lives.
    pub fn compile(&self, program: &Program) -> Result<Module> {
        Ok(Module { device: self.clone(), handle: self.0.compile(program).into_result()? })
    }

    /// The stream on which a library has to launch.
    ///
    /// It is a `CUstream` on CUDA, a `hipStream_t` on HIP, and 0 on the CPU. On CUDA, the stream's context is current.
    pub fn stream(&self) -> usize {
        self.0.stream()
    }

    /// Finds and loads a vendor's library, such as `cublasLt`, in the places where the host finds its own.
    ///
    /// Afterwards the library can be opened by its bare file name. If its version number differs from its toolkit's,
    /// put the version in the name, as in `cudnn.so.9`.
    pub fn load_library(&self, name: &str) -> Result<()> {
        self.0.load_library(name.into()).into_result()
    }
}

/// Compiles in the background, so that several programs compile in parallel. Get it from
/// [`Setup::compiler`](crate::Setup::compiler).
#[derive(Clone)]
pub struct Compiler(pub(crate) CompilerObject);

impl Compiler {
    /// Starts to compile a program, and returns at once. Pass the same program to [`Device::compile`] later, which
    /// reports any error.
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
    /// The buffer's address and length.
    pub fn span(&self) -> Span {
        self.span
    }

    /// The address of the first byte.
    pub fn address(&self) -> u64 {
        self.span.address
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.device.0.free(self.span.address);
    }
}

/// A loaded program, from [`Device::compile`].
pub struct Module {
    device: Device,
    handle: u64,
}

impl Module {
    /// Enqueues the kernel named `entry`. `parameters` holds the bytes of each parameter, and the host checks their
    /// number and sizes.
    pub fn launch(&self, entry: &str, shape: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
        let parameters: Vec<RSlice<u8>> = parameters.iter().map(|&bytes| bytes.into()).collect();
        self.device.0.launch(self.handle, entry.into(), shape, parameters.as_slice().into()).into_result()
    }
}
