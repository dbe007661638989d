//! An open device: its stream, its copies, its events and its graphs.

use abi_stable::std_types::{RSlice, RSliceMut};
use hip_sys::hiprt::*;
use kernmark_hip_abi::{AllocationObject, Gpu, Graph, GraphObject, ModuleObject, SharedWord};
use kernmark_plugin_api::abi::{Outcome, TD_Opaque};
use kernmark_plugin_api::{Result, Span};

use crate::call::{hip, output};
use crate::memory::{Fenced, Plain};
use crate::module::Loaded;

/// `hipEventDisableSystemFence`, which is newer than the bindings. Without it, an event writes back and empties the
/// caches. That would add to the time, and make a warm sample cold.
const NO_SYSTEM_FENCE: u32 = 0x2000_0000;

/// The stream and the events live as long as the process.
pub struct Device {
    ordinal: i32,
    stream: hipStream_t,
    events: [hipEvent_t; 2],
}

impl Device {
    pub fn open(ordinal: i32) -> Result<Self> {
        // SAFETY: HIP writes one handle in each call.
        unsafe {
            hip!(hipSetDevice(ordinal))?;
            let stream = output(|stream| hip!(hipStreamCreateWithFlags(stream, hipStreamNonBlocking)))?;
            let event = || output(|event| hip!(hipEventCreateWithFlags(event, NO_SYSTEM_FENCE)));
            Ok(Self { ordinal, stream, events: [event()?, event()?] })
        }
    }

    /// Waits for a copy. Its buffer on the host may not be used again until the stream has finished it.
    fn await_copy(&self, enqueued: Result<()>) -> Outcome<()> {
        // SAFETY: the stream is live.
        enqueued.and_then(|()| unsafe { hip!(hipStreamSynchronize(self.stream)) }).into()
    }
}

impl Gpu for Device {
    fn stream(&self) -> usize {
        self.stream as usize
    }

    fn free_memory(&self) -> Outcome<u64> {
        // SAFETY: HIP writes two sizes.
        output(|free| unsafe { hip!(hipMemGetInfo(free, &mut 0)) }).map(|free: usize| free as u64).into()
    }

    fn allocate(&self, bytes: u64, fenced: bool) -> Outcome<AllocationObject> {
        let bytes = bytes.max(1) as usize;
        if fenced {
            Fenced::map(bytes, self.ordinal).map(|memory| AllocationObject::from_value(memory, TD_Opaque)).into()
        } else {
            Plain::allocate(bytes).map(|memory| AllocationObject::from_value(memory, TD_Opaque)).into()
        }
    }

    unsafe fn write(&self, address: u64, bytes: RSlice<'_, u8>) -> Outcome<()> {
        // SAFETY: the caller guarantees that the range is allocated, and HIP only reads the bytes.
        self.await_copy(unsafe {
            hip!(hipMemcpyHtoDAsync(address as _, bytes.as_ptr() as _, bytes.len(), self.stream))
        })
    }

    unsafe fn read(&self, address: u64, mut bytes: RSliceMut<'_, u8>) -> Outcome<()> {
        let start = bytes.as_mut_ptr().cast();
        let length = bytes.len();
        // SAFETY: the caller guarantees that the range is allocated.
        self.await_copy(unsafe { hip!(hipMemcpyDtoHAsync(start, address as _, length, self.stream)) })
    }

    unsafe fn fill(&self, span: Span, byte: u8) -> Outcome<()> {
        // SAFETY: the caller guarantees that the range is allocated.
        unsafe { hip!(hipMemsetD8Async(span.address as _, byte, span.bytes as usize, self.stream)) }.into()
    }

    unsafe fn load(&self, code: RSlice<'_, u8>) -> Outcome<ModuleObject> {
        // SAFETY: the caller guarantees that the code is a whole code object or bundle.
        unsafe { Loaded::new(&code, self.stream) }.map(|module| ModuleObject::from_value(module, TD_Opaque)).into()
    }

    fn synchronize(&self) -> Outcome<()> {
        // SAFETY: the device is this thread's. Waiting for the whole device includes a library's other streams.
        unsafe { hip!(hipDeviceSynchronize()) }.into()
    }

    fn shared_word(&self) -> Outcome<SharedWord> {
        // Only in coherent memory does a running kernel see what the host writes.
        let flags = hipHostMallocMapped | hipHostMallocCoherent;
        // SAFETY: HIP writes one address in each call.
        let allocate = || unsafe {
            let host = output(|host| hip!(hipHostMalloc(host, size_of::<u64>(), flags)))?;
            let address: hipDeviceptr_t = output(|address| hip!(hipHostGetDevicePointer(address, host, 0)))?;
            Ok(SharedWord { host: host.cast(), address: address as u64 })
        };
        allocate().into()
    }

    fn record(&self, is_end: bool) -> Outcome<()> {
        // SAFETY: the events and the stream are live.
        unsafe { hip!(hipEventRecord(self.events[usize::from(is_end)], self.stream)) }.into()
    }

    fn elapsed_ms(&self) -> Outcome<f32> {
        // SAFETY: the events are live, and HIP writes one float.
        output(|ms| unsafe { hip!(hipEventElapsedTime(ms, self.events[0], self.events[1])) }).into()
    }

    fn begin_capture(&self) -> Outcome<()> {
        // SAFETY: the stream is live.
        unsafe { hip!(hipStreamBeginCapture(self.stream, hipStreamCaptureMode::hipStreamCaptureModeRelaxed)) }.into()
    }

    fn end_capture(&self) -> Outcome<GraphObject> {
        // SAFETY: the stream is live, and HIP writes one handle in each call.
        let instantiate = || unsafe {
            let graph = output(|graph| hip!(hipStreamEndCapture(self.stream, graph)))?;
            let mut captured = CapturedGraph { graph, executable: Default::default(), stream: self.stream };
            hip!(hipGraphInstantiateWithFlags(&mut captured.executable, graph, 0))?;
            Ok(GraphObject::from_value(captured, TD_Opaque))
        };
        instantiate().into()
    }
}

struct CapturedGraph {
    graph: hipGraph_t,
    /// Null if the graph couldn't be instantiated.
    executable: hipGraphExec_t,
    stream: hipStream_t,
}

impl Graph for CapturedGraph {
    fn launch(&self) -> Outcome<()> {
        // SAFETY: the graph and the stream are live.
        unsafe { hip!(hipGraphLaunch(self.executable, self.stream)) }.into()
    }
}

impl Drop for CapturedGraph {
    fn drop(&mut self) {
        // SAFETY: this owns both graphs, and waits until no launch of them is left.
        unsafe {
            let _ = hip!(hipStreamSynchronize(self.stream));
            if !self.executable.is_null() {
                let _ = hip!(hipGraphExecDestroy(self.executable));
            }
            let _ = hip!(hipGraphDestroy(self.graph));
        }
    }
}
