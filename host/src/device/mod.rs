//! One trait for a device, and its back ends.

mod choice;
pub mod compile_only;
pub mod cpu;
pub mod cuda;
pub mod hip;
mod presence;
pub mod scripted;
pub mod sensors;
pub mod tensor_map;
pub mod timer;
pub mod unreadable;
pub mod watch;

pub use choice::{Choice, all, kind};
use kernmark_plugin_api::{DeviceInfo, LaunchShape, Span, Values};
pub use timer::{Cache, Method, Samples, Timer, TimerOptions, ticks_per_us};

use crate::compile::{Binary, Builder, Target};
use crate::device::sensors::Readings;
use crate::device::tensor_map::{Encoded, TensorMap};
use crate::error::{Error, Result, bail_env, bytes};

/// A device. All work is ordered on one stream.
pub trait Backend {
    fn info(&self) -> &DeviceInfo;

    /// What to compile for.
    fn target(&self) -> &Target;

    /// The bytes that can still be allocated.
    fn free_memory(&self) -> Result<u64>;

    /// At least so many bytes, aligned to 256. If `fenced`, whole pages with an unmapped one on either side.
    fn allocate(&self, bytes: u64, fenced: bool) -> Result<Box<dyn Memory>>;

    /// # Safety
    /// The range lies within a live allocation of this device; likewise for `read` and `fill`.
    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<()>;

    /// Waits for the work so far, then copies.
    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()>;

    unsafe fn fill(&self, span: Span, byte: u8) -> Result<()>;

    /// The binary's kernels, in the order of its entries. Each load has global variables of its own.
    fn load(&self, binary: &Binary) -> Result<Vec<Box<dyn Kernel>>>;

    /// Likewise, but the kernels run on a stream of their own, which only [`Self::synchronize`] waits for. `None` if the
    /// back end has no other streams.
    fn load_on_own_stream(&self, _binary: &Binary) -> Option<Result<Vec<Box<dyn Kernel>>>> {
        None
    }

    /// Waits for the work so far. An error means that the device is lost to this process.
    fn synchronize(&self) -> Result<()>;

    fn timer(&self, options: TimerOptions, builder: &Builder) -> Result<Box<dyn Timer>>;

    /// What its sensors say now.
    fn sensors(&self) -> Result<Readings> {
        Ok(Readings::default())
    }

    /// Tells an outside profiler that the launches which matter begin or end.
    fn profile(&self, _on: bool) {}

    fn tensor_map(&self, _map: &TensorMap, _operand_address: u64) -> Result<Encoded> {
        bail_env!("the {} back end has no tensor maps", self.info().backend)
    }

    fn stream(&self) -> usize {
        0
    }

    fn load_library(&self, name: &str) -> Result<()> {
        bail_env!("`{name}` is no library of the {} back end", self.info().backend)
    }
}

/// An allocation, freed when it is dropped.
pub trait Memory {
    fn span(&self) -> Span;
}

/// A loaded kernel.
pub trait Kernel {
    /// The size of each parameter, where the binary tells.
    fn parameters(&self) -> Option<&[usize]>;

    /// Registers, spills and shared memory, as values of a row.
    fn resources(&self) -> Values {
        Values::new()
    }

    /// Gets ready for launches of this shape, or says which limit they break.
    fn admit(&self, _shape: LaunchShape) -> Result<()> {
        Ok(())
    }

    /// Something that its launches did which is wrong only if it changes the result, and so may explain a failure.
    fn suspicion(&self) -> Option<String> {
        None
    }

    /// # Safety
    /// The parameters agree with [`Self::parameters`]. Beyond that, kernels are trusted.
    unsafe fn enqueue(&self, shape: LaunchShape, parameters: &[&[u8]]) -> Result<()>;

    /// # Safety
    /// As for [`Self::enqueue`].
    unsafe fn enqueue_clusters(&self, _shape: LaunchShape, _cluster: [u32; 3], _parameters: &[&[u8]]) -> Result<()> {
        bail_env!("this back end has no clusters")
    }
}

/// Whether parameters of the given sizes are what a kernel takes.
pub fn check_parameters(taken: &[usize], given: impl Iterator<Item = usize> + Clone) -> Result<()> {
    let count = given.clone().count();
    if taken.len() != count {
        bail_env!("the kernel takes {} parameters, but `args` has {count}", taken.len());
    }
    match given.zip(taken).enumerate().find(|(_, (given, taken))| given != *taken) {
        Some((index, (given, taken))) => bail_env!(
            "the kernel's parameter {} has {taken} bytes, but `args` gives {given}; state its type, as in `n:i32`",
            index + 1
        ),
        None => Ok(()),
    }
}

/// Whether a GPU can run a kernel in such blocks. The kernel has `static_shared` bytes beside the launch's own.
pub fn check_block(shape: LaunchShape, max_threads: u64, static_shared: u64, max_shared: u64) -> Result<()> {
    let (threads, shared) = (shape.block.iter().product::<u32>(), u64::from(shape.shared) + static_shared);
    if u64::from(threads) > max_threads {
        bail_env!("a block of {threads} threads; this kernel's registers and launch bounds allow {max_threads}");
    }
    if shared > max_shared {
        bail_env!("needs {} of shared memory; the device has {}", bytes(shared), bytes(max_shared));
    }
    Ok(())
}

impl dyn Kernel {
    pub fn check_parameters(&self, given: impl Iterator<Item = usize> + Clone) -> Result<()> {
        self.parameters().map_or(Ok(()), |taken| check_parameters(taken, given))
    }

    pub fn launch(&self, shape: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
        self.launch_in_clusters(shape, None, parameters)
    }

    pub fn launch_in_clusters(
        &self,
        shape: LaunchShape,
        cluster: Option<[u32; 3]>,
        parameters: &[&[u8]],
    ) -> Result<()> {
        self.check_parameters(parameters.iter().map(|bytes| bytes.len()))?;
        if shape.grid.contains(&0) {
            return Ok(());
        }
        // SAFETY: the parameters have just been checked.
        unsafe {
            match cluster {
                Some(cluster) => self.enqueue_clusters(shape, cluster, parameters),
                None => self.enqueue(shape, parameters),
            }
        }
    }
}

/// What no GPU of this size and speed can reach.
fn limit_gflops(compute_units: u64, clock_mhz: f64) -> f64 {
    /// More than any compute unit does in a cycle, in any type: four times Blackwell's dense 8-bit rate.
    const MAX_OPERATIONS_PER_CYCLE: f64 = 131_072.0;
    compute_units as f64 * clock_mhz / 1e3 * MAX_OPERATIONS_PER_CYCLE
}

pub fn out_of_memory(wanted: u64, free: u64) -> Error {
    let [wanted, free] = [wanted, free].map(bytes);
    Error::new(crate::error::Fault::OutOfMemory, format_args!("needs {wanted}, and the device has {free} free"))
}
