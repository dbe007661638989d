//! What the timer needs from HIP.

use std::rc::Rc;
use std::sync::atomic::AtomicU64;

use kernmark_hip_abi::{GpuObject, GraphObject};

use crate::device::timer::{self, Edge, Launches, SharedWord};
use crate::error::Result;

pub struct Stream {
    pub gpu: Rc<GpuObject>,
    /// The rate of the steady clock, which also stamps the events.
    pub ticks_per_us: f64,
}

impl timer::Stream for Stream {
    fn resolution_us(&self) -> f64 {
        self.ticks_per_us.recip()
    }

    fn allocate_shared_word(&self) -> Result<SharedWord> {
        let word = self.gpu.shared_word().into_result()?;
        // SAFETY: the word is aligned, never freed, and only written through the atomic.
        let value = unsafe { AtomicU64::from_ptr(word.host) };
        Ok(SharedWord { value, address: word.address })
    }

    fn record(&self, edge: Edge) -> Result<()> {
        self.gpu.record(matches!(edge, Edge::End)).into_result()
    }

    fn synchronize(&self) -> Result<()> {
        self.gpu.synchronize().into_result()
    }

    fn elapsed_us(&self) -> Result<f64> {
        Ok(f64::from(self.gpu.elapsed_ms().into_result()?) * 1e3)
    }

    fn capture(&self, launches: Launches) -> Result<Box<dyn timer::Graph>> {
        self.gpu.begin_capture().into_result()?;
        // The capture has to end whatever the launches do.
        let launched = launches();
        let graph = self.gpu.end_capture().into_result();
        launched?;
        Ok(Box::new(graph?))
    }
}

impl timer::Graph for GraphObject {
    fn launch(&self) -> Result<()> {
        Self::launch(self).into_result()
    }
}
