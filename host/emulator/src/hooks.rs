//! What a kernel with checks calls, and the checker that hears of it.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;

use crate::block::Faulted;
use crate::check::{Checker, Kind};
use crate::finding::Site;
use crate::thread::{self, Stop};

/// `Hooks` of `kernels/host/hooks.cpp`. Each `caller` is a return address in the kernel.
#[repr(C)]
pub struct Hooks {
    read: Option<extern "C" fn(usize, usize, usize)>,
    write: Option<extern "C" fn(usize, usize, usize)>,
    access: extern "C" fn(usize, usize, usize, Kind),
    misaligned: unsafe extern "C" fn(usize, usize, usize, *const c_char),
    arrive: extern "C" fn(u32, usize),
    fence: extern "C" fn(),
}

/// `kernmark_attach`, which takes the hooks and gives the address of the core's dynamic shared memory.
pub type Attach = unsafe extern "C" fn(&Hooks) -> usize;

/// Gives the address of the core's dynamic shared memory.
///
/// # Safety
/// The function's library is loaded.
pub unsafe fn attach(function: Attach, with_accesses: bool) -> usize {
    let read = with_accesses.then_some(read as _);
    let write = with_accesses.then_some(write as _);
    // SAFETY: the caller vouches for the function, which copies the table.
    unsafe { function(&Hooks { read, write, access, misaligned, arrive, fence }) }
}

thread_local! {
    /// A variable without a destructor is quicker to reach, and this one is empty between launches.
    static CHECKER: ManuallyDrop<RefCell<Option<Checker>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Makes this the core's checker while the work lasts.
pub fn checking(checker: Checker, work: impl FnOnce()) -> Checker {
    CHECKER.with(|slot| slot.replace(Some(checker)));
    work();
    CHECKER.with(|slot| slot.take()).expect("nothing else takes the checker")
}

/// Does nothing if the kernel at hand has no checks.
#[inline(always)]
pub fn with_checker<T>(action: impl FnOnce(&mut Checker) -> T) -> Option<T> {
    CHECKER.with(|slot| slot.borrow_mut().as_mut().map(action))
}

/// Stops the running thread if the checker says so, or finds a fault.
#[inline(always)]
pub fn check(action: impl FnOnce(&mut Checker) -> Result<Option<Stop>, Faulted>) {
    if let Some(stop) = with_checker(|checker| action(checker).unwrap_or(Some(Stop::Fault))).flatten() {
        thread::stop_running(stop);
    }
}

/// Most accesses are reads that tell the checker nothing new, so these have a short way of their own.
extern "C" fn read(address: usize, bytes: usize, caller: usize) {
    if with_checker(|checker| checker.skip_read(address, bytes)) == Some(false) {
        record(address, bytes, caller, Kind::Read);
    }
}

extern "C" fn write(address: usize, bytes: usize, caller: usize) {
    record(address, bytes, caller, Kind::Write);
}

/// A volatile or atomic one.
extern "C" fn access(address: usize, bytes: usize, caller: usize, kind: Kind) {
    check(|checker| Ok(checker.stop_before(address, kind)));
    record(address, bytes, caller, kind);
}

#[inline(never)]
fn record(address: usize, bytes: usize, caller: usize, kind: Kind) {
    check(|checker| checker.access(address, bytes, kind, Site::at(caller)).map(|()| None));
}

extern "C" fn fence() {
    with_checker(Checker::fence);
}

extern "C" fn arrive(barrier: u32, caller: usize) {
    check(|checker| checker.arrive(barrier, Site::at(caller)).map(|()| None));
}

unsafe extern "C" fn misaligned(address: usize, alignment: usize, caller: usize, type_name: *const c_char) {
    // SAFETY: the compiler has put the name, with its NUL, into the library.
    let type_name = unsafe { CStr::from_ptr(type_name) }.to_string_lossy();
    check(|checker| checker.check_alignment(address, alignment, &type_name, Site::at(caller)).map(|()| None));
}
