//! Work that runs in order, in the background.

use std::cell::Cell;
use std::thread::{self, JoinHandle};

use crate::error::Result;

/// A native function may have large arrays on its stack, and with noise each number takes 8 bytes.
const STACK_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Stream {
    /// Each job's thread first waits for the thread before it.
    last: Cell<Option<JoinHandle<()>>>,
}

impl Stream {
    pub fn enqueue(&self, job: impl FnOnce() + Send + 'static) -> Result<()> {
        let previous = self.last.take();
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
            let _ = previous.map(JoinHandle::join);
            job();
        })?;
        self.last.set(Some(thread));
        Ok(())
    }

    pub fn synchronize(&self) {
        let _ = self.last.take().map(JoinHandle::join);
    }
}
