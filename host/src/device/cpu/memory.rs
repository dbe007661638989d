//! Whole pages between two that can't be touched.

use std::cell::Cell;
use std::ffi::c_void;
use std::rc::Rc;

use kernmark_plugin_api::Span;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};

use crate::device::Memory;

pub struct Pages {
    span: Span,
    free: Rc<Cell<u64>>,
}

fn page() -> u64 {
    rustix::param::page_size() as u64
}

impl Pages {
    pub fn map(bytes: u64, free: &Rc<Cell<u64>>) -> Option<Self> {
        let bytes = bytes.max(1).checked_next_multiple_of(page())?;
        let left = free.get().checked_sub(bytes)?;
        let length = (bytes + 2 * page()) as usize;
        // SAFETY: a new anonymous mapping touches nothing that exists.
        let start =
            unsafe { mmap_anonymous(std::ptr::null_mut(), length, ProtFlags::empty(), MapFlags::PRIVATE) }.ok()?;
        free.set(left);
        let pages = Self { span: Span { address: start as u64 + page(), bytes }, free: free.clone() };
        // SAFETY: the range is the inside of that mapping.
        unsafe {
            mprotect(pages.span.address as *mut c_void, bytes as usize, MprotectFlags::READ | MprotectFlags::WRITE)
        }
        .ok()?;
        Some(pages)
    }
}

impl Memory for Pages {
    fn span(&self) -> Span {
        self.span
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and no Rust reference points into it.
        let _ = unsafe { munmap((self.span.address - page()) as *mut c_void, (self.span.bytes + 2 * page()) as usize) };
        self.free.set(self.free.get() + self.span.bytes);
    }
}
