//! The worker's device behind a safe face: every range is checked against the live allocations.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use kernmark_plugin_api::{Fault, Span};
use rustix::process::{Signal, getpid, kill_process};

use super::status::{Activity, WorkerStatus};
use crate::compile::{Builder, Unit};
use crate::device::watch::{PATIENCE, Review, Watch};
use crate::device::{Backend, Kernel, Memory, Timer, out_of_memory};
use crate::error::{Error, Result, bail_env};
use crate::hash::Key;
use crate::kernel_file::Code;

pub type Kernels = Rc<[Box<dyn Kernel>]>;

pub struct Machine {
    pub backend: Rc<dyn Backend>,
    pub builder: Builder,
    pub status: WorkerStatus,
    /// Each allocation's length, by its address.
    live: RefCell<BTreeMap<u64, u64>>,
    limit: u64,
    fencing_error: OnceCell<Option<Error>>,
    building: RefCell<HashMap<Key, JoinHandle<()>>>,
    watch: RefCell<Watch>,
}

pub struct Allocation {
    memory: Box<dyn Memory>,
    machine: Rc<Machine>,
}

impl Allocation {
    pub fn span(&self) -> Span {
        self.memory.span()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.machine.live.borrow_mut().remove(&self.span().address);
    }
}

impl Machine {
    pub fn new(backend: Rc<dyn Backend>, status: WorkerStatus, limit_mib: Option<u64>) -> Rc<Self> {
        let limit = limit_mib.map_or(u64::MAX, |mib| mib.saturating_mul(1 << 20));
        Rc::new(Self {
            backend,
            builder: Builder::default(),
            status,
            live: RefCell::default(),
            limit,
            fencing_error: OnceCell::new(),
            building: RefCell::default(),
            watch: RefCell::default(),
        })
    }

    /// Does something in an activity's name. If that costs the device, the process ends with the blame still posted.
    pub fn during<T>(&self, activity: Activity, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = self.status.activity();
        self.status.post(activity);
        let result = work();
        if result.is_err()
            && let Err(fault) = self.backend.synchronize()
        {
            self.status.write_crash_message(&fault.message);
            // The libraries' exit handlers would only trip over the dead context.
            let _ = kill_process(getpid(), Signal::KILL);
        }
        self.status.post(outer);
        result
    }

    fn below_limit(&self) -> u64 {
        self.limit.saturating_sub(self.live.borrow().values().sum())
    }

    pub fn free_memory(&self) -> Result<u64> {
        Ok(self.backend.free_memory()?.min(self.below_limit()))
    }

    pub fn allocate(self: &Rc<Self>, bytes: u64, fenced: bool) -> Result<Allocation> {
        if bytes > self.below_limit() {
            return Err(out_of_memory(bytes, self.free_memory()?));
        }
        let memory = self.backend.allocate(bytes, fenced)?;
        self.live.borrow_mut().insert(memory.span().address, memory.span().bytes);
        Ok(Allocation { memory, machine: self.clone() })
    }

    /// Why the device can't put memory between unmapped pages, if it can't.
    pub fn fencing_error(self: &Rc<Self>) -> Option<Error> {
        let probe = || self.allocate(1, true).err().filter(|error| error.fault != Fault::OutOfMemory);
        self.fencing_error.get_or_init(probe).clone()
    }

    fn check(&self, address: u64, bytes: u64) -> Result<()> {
        let room = self
            .live
            .borrow()
            .range(..=address)
            .next_back()
            .and_then(|(start, length)| length.checked_sub(address - start));
        if room.is_none_or(|room| bytes > room) {
            bail_env!("the {bytes} bytes at {address:#x} lie in no allocation");
        }
        Ok(())
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.check(address, bytes.len() as u64)?;
        // SAFETY: the range has just been checked.
        unsafe { self.backend.write(address, bytes) }
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.check(address, bytes.len() as u64)?;
        // SAFETY: the range has just been checked.
        unsafe { self.backend.read(address, bytes) }
    }

    pub fn fill(&self, span: Span, byte: u8) -> Result<()> {
        self.check(span.address, span.bytes)?;
        // SAFETY: the range has just been checked.
        unsafe { self.backend.fill(span, byte) }
    }

    pub fn load(&self, code: &Code) -> Result<Kernels> {
        self.during(Activity::Compiling, || {
            // Whatever has gone wrong there goes wrong here again.
            let _ = self.building.borrow_mut().remove(&code.key()).map(JoinHandle::join);
            Ok(self.backend.load(&code.binary(&self.builder)?)?.into())
        })
    }

    /// `None` if the device has only one stream.
    pub fn load_on_own_stream(&self, code: &Code) -> Result<Option<Kernels>> {
        Ok(self.backend.load_on_own_stream(&code.binary(&self.builder)?).transpose()?.map(Into::into))
    }

    /// Builds a unit into the cache in the background, to be loaded later.
    pub fn start_building(&self, unit: Unit) {
        let build = |unit| thread::spawn(move || drop(Builder::default().build(&unit)));
        self.building.borrow_mut().entry(unit.key()).or_insert_with(|| build(unit));
    }

    /// On the CPU, a compiler would be timed along with the kernels.
    pub fn finish_building(&self) {
        self.building.take().into_values().for_each(|thread| drop(thread.join()));
    }

    /// Comes before samples.
    pub fn warm_up(&self, timer: &mut dyn Timer) -> Result<()> {
        let Some(probe) = timer.probe() else { return Ok(()) };
        let is_at_full_clock = || self.backend.sensors().is_ok_and(|readings| readings.is_at_full_clock());
        self.watch.borrow_mut().warm_up(probe, is_at_full_clock)
    }

    /// Comes between samples.
    pub fn glance(&self, timer: &mut dyn Timer) -> Result<()> {
        timer.probe().map_or(Ok(()), |probe| self.watch.borrow_mut().glance(probe))
    }

    /// Comes after samples, and waits if another program is using the device.
    pub fn review_samples(&self, timer: &mut dyn Timer) -> Result<Review> {
        let Some(probe) = timer.probe() else { return Ok(Review::Keep) };
        // The reporters would show a note only once the wait is over.
        let announce = || {
            crate::error::print_diagnostic(
                "note",
                format_args!("another program is using the device; waiting up to {PATIENCE:?}"),
            )
        };
        self.watch.borrow_mut().review(probe, announce)
    }

    /// Whether another program was at work when the last samples were taken.
    pub fn is_contended(&self) -> bool {
        self.watch.borrow().is_contended()
    }

    /// The time that has gone into waiting for other programs since the last call.
    pub fn take_waited(&self) -> Duration {
        self.watch.borrow_mut().take_waited()
    }

    /// Loads one of the programs under `kernels/host`.
    pub fn load_own(&self, (file, entries): (&str, &[&str])) -> Result<Kernels> {
        self.load(&Code::Source(Unit::of_host(self.backend.target(), file, entries)?))
    }
}
