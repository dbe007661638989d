//! A launcher on the CPU. It is called like any host function, and calls back here for each of its launches.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use indexmap::IndexMap;
use indexmap::map::Entry as MapEntry;
use kernmark_emulator::{Launch, MAX_BUSY_BLOCKS, MAX_SHARED, MAX_STATIC_SHARED, MAX_THREADS};
use kernmark_plugin_api::LaunchShape;
use kernmark_report::units::bytes;

use super::checks::Checked;
use super::kernel::Loaded;
use crate::device::launcher::{self, Call, Entry, Trace};
use crate::device::{Kernel, check_sizes};
use crate::error::{At, Error, Result};

// The codes of `cudaError_t`.
const SUCCESS: c_int = 0;
const INVALID_VALUE: c_int = 1;
const INVALID_CONFIGURATION: c_int = 9;
const COOPERATIVE_LAUNCH_TOO_LARGE: c_int = 720;
const NOT_SUPPORTED: c_int = 801;

/// The layout of `km::cpu::Launch`.
#[repr(C)]
struct Request {
    call: kernmark_emulator::Call,
    body: *const u8,
    function: usize,
    name: *const c_char,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u64,
    allowed_shared: u64,
    is_cooperative: u32,
}

pub struct Launcher {
    entry: Entry,
    sizes: Vec<usize>,
    loaded: Rc<Loaded>,
    /// It is locked during a launch, so that neither a kernel nor another thread can begin a second one.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The checks of each kernel, by the addresses that lead to it.
    checked: IndexMap<[usize; 2], Checked>,
    trace: Trace,
    /// The first fault that the emulator has found in this call.
    fault: Option<Error>,
    /// Why the last launch that was refused in this call was refused.
    refusal: Option<String>,
}

/// A launch that a GPU's runtime would refuse too. The launcher is told, and may try another.
struct Refusal(c_int, String);

impl Launcher {
    pub fn new(loaded: &Rc<Loaded>, symbol: &str, sizes: Vec<usize>) -> Result<Self> {
        // SAFETY: `KM_LAUNCHER` has defined the symbol with this type.
        let entry = *unsafe { loaded.library.get::<Entry>(symbol) }.at(symbol)?;
        Ok(Self { entry, sizes, loaded: loaded.clone(), state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    /// # Safety
    /// `km::cpu::run_grid` has made the request, and is still waiting.
    unsafe fn emulate(&self, request: &Request) -> c_int {
        let Ok(mut state) = self.state.try_lock() else { return NOT_SUPPORTED };
        // After a fault the launcher is told nothing, since it might end the process before the fault is reported.
        if state.fault.is_some() {
            return SUCCESS;
        }
        // SAFETY: the name is a literal in the library.
        let name = unsafe { CStr::from_ptr(request.name) }.to_string_lossy().into_owned();
        let start = Instant::now();
        // SAFETY: the caller guarantees the request.
        match unsafe { self.run(request, &mut state.checked) } {
            Ok(Ok(())) => {}
            Ok(Err(Refusal(status, reason))) => {
                state.refusal = Some(format!("`{name}` was launched with {reason}"));
                return status;
            }
            Err(fault) => state.fault = Some(fault),
        }
        let time_us = start.elapsed().as_secs_f64() * 1e6;
        state.trace.host_us -= time_us;
        state.trace.kernels.push((name, time_us));
        SUCCESS
    }

    /// # Safety
    /// As for [`Self::emulate`].
    unsafe fn run(&self, request: &Request, known: &mut IndexMap<[usize; 2], Checked>) -> Result<Result<(), Refusal>> {
        let addresses = [request.call as usize, request.function];
        let checked = match (&self.loaded.instrumented, known.entry(addresses)) {
            (None, _) => None,
            (Some(_), MapEntry::Occupied(entry)) => Some(&*entry.into_mut()),
            (Some(library), MapEntry::Vacant(entry)) => Some(&*entry.insert(Checked::new(library, &addresses)?)),
        };
        let shape = match request.shape(checked.map_or(Ok(0), Checked::static_bytes)?) {
            Ok(shape) => shape,
            Err(refusal) => return Ok(Err(refusal)),
        };
        // SAFETY: the body is an object, and so has at least one byte. Only its address is used.
        let parameters = &[unsafe { std::slice::from_raw_parts(request.body, 1) }];
        let is_cooperative = request.is_cooperative != 0;
        let launch = Launch { call: request.call, shape, parameters, checks: None, is_cooperative };
        // SAFETY: the one parameter of the request's `call` is its body.
        unsafe {
            match checked {
                Some(checked) => checked.run(launch, !self.loaded.is_timing.get())?,
                None => _ = launch.run(),
            }
        }
        Ok(Ok(()))
    }
}

impl Request {
    fn shape(&self, static_bytes: u64) -> Result<LaunchShape, Refusal> {
        let Self { grid, block, shared, .. } = *self;
        let [wide_grid, wide_block] = [grid, block].map(|sizes| sizes.map(u64::from));
        if grid.contains(&0) {
            return Err(Refusal(INVALID_CONFIGURATION, format!("an empty grid of {grid:?}")));
        }
        check_sizes(wide_grid, wide_block, MAX_THREADS).map_err(|reason| Refusal(INVALID_CONFIGURATION, reason))?;
        let allowed = self.allowed_shared.min(MAX_SHARED - static_bytes).max(MAX_STATIC_SHARED - static_bytes);
        if shared > allowed {
            let reason = format!("{} of dynamic shared memory, and may have {}", bytes(shared), bytes(allowed));
            return Err(Refusal(INVALID_VALUE, reason + "; cudaFuncSetAttribute can allow more"));
        }
        let blocks: u64 = wide_grid.iter().product();
        if self.is_cooperative != 0 && blocks > MAX_BUSY_BLOCKS as u64 {
            let reason = format!("{blocks} cooperative blocks, and the emulator runs {MAX_BUSY_BLOCKS} at a time");
            return Err(Refusal(COOPERATIVE_LAUNCH_TOO_LARGE, reason));
        }
        Ok(LaunchShape { grid, block, shared: shared as u32 })
    }
}

/// # Safety
/// The context is the [`Launcher`] that is being called, and the launch is a [`Request`].
unsafe extern "C" fn emulate(context: *const c_void, launch: *const c_void) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { (*context.cast::<Launcher>()).emulate(&*launch.cast()) }
}

impl Kernel for Launcher {
    fn parameters(&self) -> Option<&[usize]> {
        Some(&self.sizes)
    }

    fn variable(&self, symbol: &str) -> Result<u64> {
        launcher::variable(&self.loaded.library, symbol)
    }

    fn take_trace(&self) -> Option<Trace> {
        Some(std::mem::take(&mut self.state().trace))
    }

    fn failure_hint(&self) -> Option<String> {
        let state = self.state();
        state.refusal.clone().or_else(|| state.checked.values().find_map(Checked::failure_hint))
    }

    unsafe fn enqueue(&self, _: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
        self.state().refusal = None;
        let mut call = Call::new(0, self.loaded.is_timing.get());
        call.emulate = Some(emulate);
        call.context = std::ptr::from_ref(self).cast();
        // SAFETY: the caller has checked the parameters.
        let result = unsafe { call.make(self.entry, parameters) };
        let mut state = self.state();
        state.trace.add(call.trace());
        state.fault.take().map_or(result, Err)
    }
}
