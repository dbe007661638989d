//! Calls host code in a shared library, through `kernmark_launcher.h`.
//!
//! nvcc and hipcc build such libraries. They hold launchers, and kernels that are launched through the runtime.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_int, c_void};
use std::io::Write;
use std::ptr;
use std::sync::atomic::AtomicUsize;

use kernmark_plugin_api::{LaunchShape, Values};
use libloading::Library;

use super::{Kernel, check_block, check_local_memory};
use crate::compile::{Binary, LAUNCHER};
use crate::error::{At, Error, Result, bail_input};
use crate::folders;

/// The stream that launchers are given. One serves all libraries, since each further one would slow the default stream.
static SHARED_STREAM: AtomicUsize = AtomicUsize::new(0);

pub type Entry = unsafe extern "C" fn(&mut Call);
pub type Emulate = unsafe extern "C" fn(context: *const c_void, launch: *const c_void) -> c_int;

/// The layout of `km::launcher::Call`, which explains the fields.
#[repr(C)]
pub struct Call {
    parameters: *const *const u8,
    stream: usize,
    shared_stream: *mut usize,
    pub emulate: Option<Emulate>,
    pub context: *const c_void,
    is_timed: u32,
    grid: [u32; 3],
    block: [u32; 3],
    cluster: [u32; 3],
    shared: u32,
    registers: u32,
    spill_bytes: u32,
    static_shared: u32,
    max_threads: u32,
    allocations: i64,
    allocated_bytes: u64,
    host_ns: u64,
    error: [u8; 512],
}

/// What a launcher has done in its calls.
#[derive(Default)]
pub struct Trace {
    /// The time in the launcher itself.
    pub host_us: f64,
    /// Its allocations of device memory, less its frees.
    pub allocations: i64,
    pub allocated_bytes: u64,
    /// Each launch's kernel and time. Only the emulator knows them here.
    pub kernels: Vec<(String, f64)>,
}

impl Trace {
    pub fn add(&mut self, other: Self) {
        self.host_us += other.host_us;
        self.allocations += other.allocations;
        self.allocated_bytes += other.allocated_bytes;
        self.kernels.extend(other.kernels);
    }
}

impl Call {
    pub fn new(stream: usize, is_timed: bool) -> Self {
        // SAFETY: zeros are valid for every field.
        let zeros = unsafe { std::mem::zeroed() };
        Self { stream, shared_stream: SHARED_STREAM.as_ptr(), is_timed: is_timed.into(), ..zeros }
    }

    /// # Safety
    /// The parameters are the entry's, in number and size.
    pub unsafe fn make(&mut self, entry: Entry, parameters: &[&[u8]]) -> Result<()> {
        let pointers: Vec<_> = parameters.iter().map(|bytes| bytes.as_ptr()).collect();
        self.parameters = pointers.as_ptr();
        // SAFETY: the caller guarantees that the parameters fit, and the library is never closed.
        unsafe { entry(self) };
        self.parameters = ptr::null();
        match CStr::from_bytes_until_nul(&self.error) {
            Ok(error) if !error.is_empty() => bail_input!("{}", error.to_string_lossy()),
            _ => Ok(()),
        }
    }

    pub fn trace(&self) -> Trace {
        let Self { allocations, allocated_bytes, .. } = *self;
        Trace { host_us: self.host_ns as f64 / 1e3, allocations, allocated_bytes, kernels: Vec::new() }
    }
}

/// Opens a shared library, with global variables of its own. A library with host code is never closed, since the
/// runtime keeps pointers to its kernels, and its threads may still run.
pub fn open(binary: &Binary) -> Result<Library> {
    use libloading::os::unix;
    // Each load needs a new file, or the loader would return the copy that it already has.
    let mut file = tempfile::NamedTempFile::with_prefix_in(kernmark_files::TEMPORARY_PREFIX, folders::cache()?)?;
    file.write_all(&binary.code)?;
    let flags = unix::RTLD_NOW | if binary.has_host_code { libc::RTLD_NODELETE } else { 0 };
    // SAFETY: kernels are trusted code.
    let library = unsafe { unix::Library::open(Some(file.path()), flags) };
    library.map(Library::from).map_err(|error| match std::error::Error::source(&error) {
        Some(cause) => Error::environment(cause),
        None => error.into(),
    })
}

/// Calls the function that `KM_VARIABLE` has defined.
pub fn variable(library: &Library, symbol: &str) -> Result<u64> {
    // SAFETY: that is the function's type.
    match unsafe { library.get::<unsafe extern "C" fn() -> u64>(symbol).at(symbol)?() } {
        0 => bail_input!("it is no `__constant__` or `__device__` variable"),
        address => Ok(address),
    }
}

/// The sizes of an entry's parameters.
pub fn parameter_sizes(binary: &Binary, entry: usize) -> Result<Vec<usize>> {
    let Some(signature) = binary.signature(entry) else { bail_input!("the library has no symbols; don't strip it") };
    Ok(signature.iter().map(|item| item.bytes).collect())
}

/// A launcher or a kernel in a library for a GPU.
struct Function {
    library: &'static Library,
    entry: Entry,
    sizes: Vec<usize>,
    stream: usize,
    max_shared: u64,
    is_timed: Cell<bool>,
    /// A kernel has none.
    trace: Option<RefCell<Trace>>,
}

/// Loads a library for a GPU, whose work is ordered on `stream`.
pub fn load(binary: &Binary, stream: usize, max_shared: u64) -> Result<Vec<Box<dyn Kernel>>> {
    let library = Box::leak(Box::new(open(binary)?));
    let mut kernels: Vec<Box<dyn Kernel>> = Vec::new();
    for (index, symbol) in binary.symbols.iter().enumerate() {
        kernels.push(Box::new(Function {
            library,
            // SAFETY: `KM_LAUNCHER` or `KM_EXPORT` has defined the symbol with this type.
            entry: *unsafe { library.get::<Entry>(symbol.as_str()) }.at(symbol)?,
            sizes: parameter_sizes(binary, index)?,
            stream,
            max_shared,
            is_timed: Cell::new(false),
            trace: symbol.starts_with(LAUNCHER).then(RefCell::default),
        }));
    }
    Ok(kernels)
}

impl Function {
    /// Gets a kernel ready for this much dynamic shared memory, and reads its attributes.
    fn attributes(&self, shared: u32) -> Result<Call> {
        let mut call = Call { shared, ..Call::new(self.stream, false) };
        // SAFETY: without a grid, the entry of a kernel reads no parameters.
        unsafe { call.make(self.entry, &[]) }?;
        Ok(call)
    }
}

impl Kernel for Function {
    fn parameters(&self) -> Option<&[usize]> {
        Some(&self.sizes)
    }

    fn resources(&self) -> Values {
        let Some(Ok(used)) = self.trace.is_none().then(|| self.attributes(0)) else { return Values::new() };
        Values::new()
            .with("registers", u64::from(used.registers))
            .with("spill_bytes", u64::from(used.spill_bytes))
            .with("shared_bytes", u64::from(used.static_shared))
    }

    fn prepare(&self, shape: LaunchShape) -> Result<()> {
        if self.trace.is_some() {
            return Ok(());
        }
        let used = self.attributes(0)?;
        check_block(shape, used.max_threads.into(), used.static_shared.into(), self.max_shared)?;
        check_local_memory(used.spill_bytes.into())?;
        self.attributes(shape.shared).map(drop)
    }

    fn variable(&self, symbol: &str) -> Result<u64> {
        variable(self.library, symbol)
    }

    fn set_timed(&self, is_timed: bool) {
        self.is_timed.set(is_timed);
    }

    fn take_trace(&self) -> Option<Trace> {
        self.trace.as_ref().map(RefCell::take)
    }

    unsafe fn enqueue(&self, shape: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
        // SAFETY: the caller has checked the parameters.
        unsafe { self.enqueue_clusters(shape, [0; 3], parameters) }
    }

    unsafe fn enqueue_clusters(&self, shape: LaunchShape, cluster: [u32; 3], parameters: &[&[u8]]) -> Result<()> {
        let LaunchShape { grid, block, shared } = shape;
        let mut call = Call { grid, block, cluster, shared, ..Call::new(self.stream, self.is_timed.get()) };
        // SAFETY: the caller has checked the parameters.
        let result = unsafe { call.make(self.entry, parameters) };
        if let Some(trace) = &self.trace {
            trace.borrow_mut().add(call.trace());
        }
        result
    }
}
