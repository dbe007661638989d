//! The CPU's allocations: whole pages between two guard pages, which can't be touched.

use std::cell::Cell;
use std::rc::Rc;

use kernmark_plugin_api::Span;
use memmap2::{MmapMut, MmapRaw};
use rustix::mm::{MprotectFlags, mprotect};

use crate::device::Memory;

pub struct Pages {
    span: Span,
    /// The device's count of free bytes.
    free: Rc<Cell<u64>>,
    _mapping: MmapRaw,
}

impl Pages {
    /// Returns `None` if there isn't enough memory.
    pub fn map(bytes: u64, free: &Rc<Cell<u64>>) -> Option<Self> {
        let page = rustix::param::page_size();
        let bytes = bytes.max(1).checked_next_multiple_of(page as u64)?;
        let left = free.get().checked_sub(bytes)?;
        let mapping = MmapRaw::from(MmapMut::map_anon(bytes as usize + 2 * page).ok()?);
        // memmap2 can only protect a mapping as a whole.
        for offset in [0, page + bytes as usize] {
            // SAFETY: the page is the first or the last of the mapping, to which no reference points.
            unsafe { mprotect(mapping.as_mut_ptr().add(offset).cast(), page, MprotectFlags::empty()) }.ok()?;
        }
        free.set(left);
        let span = Span { address: mapping.as_mut_ptr() as u64 + page as u64, bytes };
        Some(Self { span, free: free.clone(), _mapping: mapping })
    }
}

impl Memory for Pages {
    fn span(&self) -> Span {
        self.span
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        self.free.set(self.free.get() + self.span.bytes);
    }
}
