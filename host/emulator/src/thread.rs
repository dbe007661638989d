//! One thread of a kernel, and how it yields the core to another.

use std::cell::Cell;
use std::ffi::c_void;

use corosensei::Yielder;

use crate::hooks::{self, with_checker};

pub type Call = unsafe extern "C" fn(&Thread, *const *const c_void);

/// Why a thread has stopped, and the mask of the lanes that it meets if that is at a warp's barrier.
pub type Wait = (Stop, u32);
pub const ALL_LANES: u32 = u32::MAX;

/// Why a thread has stopped. `km::cpu::Barrier` mirrors some of the values.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    BlockBarrier,
    WarpBarrier,
    /// The thread keeps in step with the other threads of its warp.
    Step,
    /// The thread seems to be waiting for another warp.
    Spin,
    /// The thread has a fault, and is never resumed.
    Fault,
}

/// Mirrors `km::cpu::Thread`.
#[repr(C)]
pub struct Thread {
    pub index: [u32; 3],
    pub block: [u32; 3],
    pub block_size: [u32; 3],
    pub grid_size: [u32; 3],
    pub linear: u32,
    pub wait: extern "C" fn(&Thread, Stop, u32),
    pub coroutine: *const Yielder<(), Wait>,
}

thread_local! {
    static RUNNING: Cell<*const Thread> = const { Cell::new(std::ptr::null()) };
}

impl Thread {
    /// # Safety
    /// `coroutine` is null or the caller's own, and the parameters are what `call` takes.
    #[inline(always)]
    pub unsafe fn run(&self, call: Call, parameters: *const *const c_void) {
        self.enter();
        // SAFETY: the caller guarantees that the parameters fit.
        unsafe { call(self, parameters) };
        self.leave();
    }

    #[inline(always)]
    fn enter(&self) {
        with_checker(|checker| {
            RUNNING.set(self);
            checker.enter(self.linear);
        });
    }

    #[inline(always)]
    fn leave(&self) {
        hooks::check(|checker| checker.leave().map(|()| None));
    }

    fn suspend(&self, wait: Wait) {
        // SAFETY: a thread's yielder, if it has one, is that of the coroutine that is running it.
        if let Some(yielder) = unsafe { self.coroutine.as_ref() } {
            yielder.suspend(wait);
        }
    }
}

pub extern "C" fn wait(thread: &Thread, stop: Stop, lanes: u32) {
    if stop != Stop::Fault {
        thread.leave();
    }
    thread.suspend((stop, lanes));
    thread.enter();
}

/// Stops the thread that has just called a hook.
pub fn stop_running(stop: Stop) {
    // SAFETY: hooks are only called by the thread that entered last, which lives until it has ended.
    wait(unsafe { &*RUNNING.get() }, stop, ALL_LANES);
}
