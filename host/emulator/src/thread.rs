//! One thread of a kernel, and how it hands the core to another.

use std::cell::Cell;
use std::ffi::c_void;

use corosensei::Yielder;

use crate::hooks::{self, with_checker};

pub type Call = unsafe extern "C" fn(&Thread, *const *const c_void);

/// Why a thread doesn't run. The first two are `km::cpu::Barrier`.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    BlockBarrier,
    WarpBarrier,
    /// It keeps in step with the other threads of its warp.
    Step,
    /// It seems to wait for another warp.
    Spin,
    /// It is never resumed.
    Fault,
}

/// `km::cpu::Thread`.
#[repr(C)]
pub struct Thread {
    pub index: [u32; 3],
    pub block: [u32; 3],
    pub block_size: [u32; 3],
    pub grid_size: [u32; 3],
    pub linear: u32,
    pub wait: extern "C" fn(&Thread, Stop),
    pub coroutine: *const Yielder<(), Stop>,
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
        // SAFETY: the caller vouches for the parameters.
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

    fn suspend(&self, stop: Stop) {
        // SAFETY: a thread's yielder, if it has one, is that of the coroutine that is running it.
        if let Some(yielder) = unsafe { self.coroutine.as_ref() } {
            yielder.suspend(stop);
        }
    }
}

pub extern "C" fn wait(thread: &Thread, stop: Stop) {
    if stop != Stop::Fault {
        thread.leave();
    }
    thread.suspend(stop);
    thread.enter();
}

/// Stops the thread that the core's checker has just heard from.
pub fn stop_running(stop: Stop) {
    // SAFETY: a checker only hears from the thread that entered last, which lives until it has left for good.
    wait(unsafe { &*RUNNING.get() }, stop);
}
