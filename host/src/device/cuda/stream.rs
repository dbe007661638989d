//! What the timer needs from CUDA.

use std::sync::atomic::AtomicU64;

use cudarc::driver::sys::{self, CUevent, CUresult, CUstream};

use super::cupti::Cupti;
use super::driver::{self, cu, optional};
use crate::device::timer::{self, Edge, Launches, Profiler, SharedWord};
use crate::error::{Result, bail_env};
use crate::vendor::libraries::output;

type Elapsed = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult;

/// A stream and a pair of events, which live as long as the context.
pub struct Stream {
    stream: CUstream,
    start: CUevent,
    end: CUevent,
    elapsed: Elapsed,
}

impl Stream {
    pub fn new(stream: CUstream) -> Result<Self> {
        let start = create_event()?;
        let end = create_event()?;
        // SAFETY: that is the function's type in every version.
        let Some(elapsed) = (unsafe { optional("cuEventElapsedTime") }) else {
            bail_env!("the driver has no cuEventElapsedTime");
        };
        Ok(Self { stream, start, end, elapsed })
    }
}

fn create_event() -> Result<CUevent> {
    // SAFETY: the driver writes one handle.
    unsafe { output(|event| cu!(cuEventCreate(event, 0))) }
}

impl timer::Stream for Stream {
    /// The step of the GPU's timestamps, from Hopper on.
    fn resolution_us(&self) -> f64 {
        0.032
    }

    fn start_profiler(&self) -> Option<Result<Box<dyn Profiler>>> {
        Some(Cupti::start().map(|cupti| Box::new(cupti) as _))
    }

    fn allocate_shared_word(&self) -> Result<SharedWord> {
        // SAFETY: the driver returns an aligned word, which is never freed and only written through the atomic.
        unsafe {
            let word = output(|word| cu!(cuMemHostAlloc(word, 8, sys::CU_MEMHOSTALLOC_DEVICEMAP)))?;
            let address = output(|address| cu!(cuMemHostGetDevicePointer_v2(address, word, 0)))?;
            Ok(SharedWord { value: AtomicU64::from_ptr(word.cast()), address })
        }
    }

    fn record(&self, edge: Edge) -> Result<()> {
        let event = match edge {
            Edge::Start => self.start,
            Edge::End => self.end,
        };
        // SAFETY: the event and the stream are live.
        unsafe { cu!(cuEventRecord(event, self.stream)) }
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the context is current.
        unsafe { cu!(cuCtxSynchronize()) }
    }

    fn elapsed_us(&self) -> Result<f64> {
        // SAFETY: the events are live, and the driver writes one float.
        let ms = unsafe { output(|ms| driver::check("cuEventElapsedTime", (self.elapsed)(ms, self.start, self.end))) }?;
        Ok(f64::from(ms) * 1e3)
    }

    fn capture(&self, launches: Launches) -> Result<Box<dyn timer::Graph>> {
        let stream = self.stream;
        // SAFETY: the capture is ended whatever the launches do, and the graph is destroyed after its last use.
        unsafe {
            cu!(cuStreamBeginCapture_v2(stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED))?;
            let launched = launches();
            let graph = output(|graph| cu!(cuStreamEndCapture(stream, graph)))?;
            let executable = match launched {
                Ok(()) => output(|executable| cu!(cuGraphInstantiateWithFlags(executable, graph, 0))),
                Err(error) => Err(error),
            };
            let _ = cu!(cuGraphDestroy(graph));
            let graph = Graph { executable: executable?, stream };
            cu!(cuGraphUpload(graph.executable, stream))?;
            Ok(Box::new(graph))
        }
    }
}

struct Graph {
    executable: sys::CUgraphExec,
    stream: CUstream,
}

impl timer::Graph for Graph {
    fn launch(&self) -> Result<()> {
        // SAFETY: the graph and the stream are live.
        unsafe { cu!(cuGraphLaunch(self.executable, self.stream)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours; the driver frees it once it has run.
        let _ = unsafe { cu!(cuGraphExecDestroy(self.executable)) };
    }
}
