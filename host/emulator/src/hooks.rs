//! The hooks that a kernel with checks calls. They pass each access and barrier to the core's checker.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;

use crate::block::Faulted;
use crate::check::{Checker, Kind};
use crate::finding::Site;
use crate::thread::{self, Stop};

/// Mirrors `Hooks` in `kernels/host/hooks.cpp`. Each `caller` is a return address in the kernel.
#[repr(C)]
pub struct Hooks {
    read: Option<extern "C" fn(usize, usize, usize)>,
    write: Option<extern "C" fn(usize, usize, usize)>,
    access: extern "C" fn(usize, usize, usize, Kind),
    misaligned: unsafe extern "C" fn(usize, usize, usize, *const c_char),
    arrive: extern "C" fn(u32, usize),
    fence: extern "C" fn(),
}

/// The type of `kernmark_attach`, which takes the hooks and returns the address of the core's dynamic shared memory.
pub type Attach = unsafe extern "C" fn(&Hooks) -> usize;

/// Installs the hooks, and returns the address of the core's dynamic shared memory.
///
/// # Safety
/// The function's library is loaded.
pub unsafe fn attach(function: Attach, with_accesses: bool) -> usize {
    let read = with_accesses.then_some(read as _);
    let write = with_accesses.then_some(write as _);
    // SAFETY: the caller guarantees that the library is loaded, and the function copies the table.
    unsafe { function(&Hooks { read, write, access, misaligned, arrive, fence }) }
}

thread_local! {
    /// A variable without a destructor is quicker to reach, and this one is empty between launches.
    static CHECKER: ManuallyDrop<RefCell<Option<Checker>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Installs a checker on this core while `work` runs, and then returns it.
pub fn checking(checker: Checker, work: impl FnOnce()) -> Checker {
    CHECKER.with(|slot| slot.replace(Some(checker)));
    work();
    CHECKER.with(|slot| slot.take()).expect("nothing else takes the checker")
}

/// Calls `action` on the core's checker. Does nothing if the current kernel has no checks.
#[inline(always)]
pub fn with_checker<T>(action: impl FnOnce(&mut Checker) -> T) -> Option<T> {
    CHECKER.with(|slot| slot.borrow_mut().as_mut().map(action))
}

/// Calls `action` on the core's checker, and stops the running thread if it returns a stop or a fault.
#[inline(always)]
pub fn check(action: impl FnOnce(&mut Checker) -> Result<Option<Stop>, Faulted>) {
    if let Some(stop) = with_checker(|checker| action(checker).unwrap_or(Some(Stop::Fault))).flatten() {
        thread::stop_running(stop);
    }
}

/// Most accesses are reads that tell the checker nothing new, so reads have a fast path.
extern "C" fn read(address: usize, bytes: usize, caller: usize) {
    if with_checker(|checker| checker.skip_read(address, bytes)) == Some(false) {
        record(address, bytes, caller, Kind::Read);
    }
}

extern "C" fn write(address: usize, bytes: usize, caller: usize) {
    record(address, bytes, caller, Kind::Write);
}

/// A volatile or atomic access.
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
