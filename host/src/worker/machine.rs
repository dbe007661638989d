//! A safe interface to the worker's device. It checks every range against the live allocations, keeps to the memory
//! limit, and loads code.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use kernmark_plugin_api::{Fault, Operand, Span};
use rustix::process::{Signal, getpid, kill_process};

use super::convert;
use super::status::{Activity, WorkerStatus};
use crate::compile::binary::Variable;
use crate::compile::binary::signature::Signature;
use crate::compile::{Binary, Builder, Unit};
use crate::device::cpu::Cpu;
use crate::device::{Backend, Kernel, Memory, out_of_memory};
use crate::error::{Error, Result, bail_env};
use crate::hash::Key;
use crate::interpreter::{Lease, View};
use crate::kernel_file::Code;

/// A worker is replaced once it has loaded this many libraries with host code, since it can't unload them.
const MAX_LIBRARIES: usize = 256;
/// It is also replaced once those libraries hold one part in this many of the device's memory.
const MAX_HELD_SHARE: u64 = 8;

pub type Kernels = Rc<Program>;

/// A loaded binary. It is a list of kernels, in the order of its entries.
pub struct Program {
    kernels: Vec<Box<dyn Kernel>>,
    signatures: Vec<Option<Signature>>,
    /// Each module's variables, with the index of a kernel that lies in that module.
    pub variables: Vec<(usize, Vec<Variable>)>,
}

impl Program {
    fn shared(kernels: Vec<Box<dyn Kernel>>, binary: Binary) -> Kernels {
        let of_module = |(entries, module): (Vec<usize>, &Binary)| Some((*entries.first()?, module.variables.clone()));
        let variables = binary.modules().into_iter().filter_map(of_module).collect();
        Rc::new(Self { kernels, signatures: binary.signatures, variables })
    }

    pub fn signature(&self, entry: usize) -> Option<&Signature> {
        self.signatures.get(entry)?.as_ref()
    }
}

impl Deref for Program {
    type Target = [Box<dyn Kernel>];

    fn deref(&self) -> &Self::Target {
        &self.kernels
    }
}

pub struct Machine {
    pub backend: Rc<dyn Backend>,
    pub builder: Builder,
    pub status: WorkerStatus,
    /// Whether the process is the user's own program, which has to outlive the device.
    pub is_in_users_process: bool,
    /// Each allocation's length and lease, by its address.
    live: RefCell<BTreeMap<u64, (u64, Lease)>>,
    /// The memory that the host has done with, but an interpreter still holds.
    lent: RefCell<Vec<(Box<dyn Memory>, Lease)>>,
    limit_bytes: u64,
    fencing_error: OnceCell<Option<Error>>,
    /// The threads that are building units in the background.
    building: RefCell<HashMap<Key, JoinHandle<()>>>,
    converter: OnceCell<Result<Kernels>>,
    host: OnceCell<Result<Rc<Machine>>>,
    /// How many libraries with host code have been loaded, and what [`Self::memory_for_own_use`] was before the first.
    libraries: Cell<usize>,
    memory_before_libraries: OnceCell<u64>,
}

pub struct Allocation {
    span: Span,
    /// `None` only while it is dropped.
    memory: Option<Box<dyn Memory>>,
    machine: Rc<Machine>,
}

impl Allocation {
    pub fn span(&self) -> Span {
        self.span
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let entry = self.machine.live.borrow_mut().remove(&self.span.address);
        self.machine.lent.borrow_mut().extend(self.memory.take().zip(entry.map(|(_, lease)| lease)));
        self.machine.free_returned_memory();
    }
}

impl Machine {
    pub fn new(backend: Rc<dyn Backend>, status: WorkerStatus, limit_mib: Option<u64>) -> Self {
        let limit_bytes = limit_mib.map_or(u64::MAX, |mib| mib.saturating_mul(1 << 20));
        Self {
            backend,
            builder: Builder::default(),
            status,
            is_in_users_process: false,
            live: RefCell::default(),
            lent: RefCell::default(),
            limit_bytes,
            fencing_error: OnceCell::new(),
            building: RefCell::default(),
            converter: OnceCell::new(),
            host: OnceCell::new(),
            libraries: Cell::new(0),
            memory_before_libraries: OnceCell::new(),
        }
    }

    /// The machine on which native references run, whatever this one's device is.
    pub fn host(&self) -> Result<Rc<Self>> {
        let open = || {
            let status = WorkerStatus::open(self.status.file.try_clone()?)?;
            Ok(Rc::new(Self::new(Rc::new(Cpu::open()?.with_streams()), status, None)))
        };
        self.host.get_or_init(open).clone()
    }

    /// The memory that is free or that this machine has allocated. What a launcher keeps is neither.
    pub fn memory_for_own_use(&self) -> u64 {
        self.backend.free_memory().unwrap_or(0) + self.allocated_bytes()
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.live.borrow().values().map(|(bytes, _)| bytes).sum()
    }

    /// Whether launchers have left so much behind that later solutions could suffer.
    pub fn is_cluttered(&self) -> bool {
        let Some(&before) = self.memory_before_libraries.get() else { return false };
        self.libraries.get() >= MAX_LIBRARIES
            || before.saturating_sub(self.memory_for_own_use()) > before / MAX_HELD_SHARE
    }

    /// Does some work while the status shows this activity, so that the engine knows what has crashed or hung.
    /// If the work fails and the device is lost, the process ends at once, with the activity still shown.
    pub fn during<T>(&self, activity: Activity, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = self.status.activity();
        self.status.set_activity(activity);
        let result = work();
        if result.is_err()
            && let Err(fault) = self.backend.synchronize()
        {
            self.crash(&fault.message);
        }
        self.status.set_activity(outer);
        result
    }

    /// Ends the process, since its device or its memory can't be trusted. The engine blames the current activity.
    pub fn crash(&self, message: &str) {
        self.status.write_crash_message(message);
        // The libraries' exit handlers would only crash on a dead context.
        if !self.is_in_users_process {
            let _ = kill_process(getpid(), Signal::KILL);
        }
    }

    fn bytes_left_under_limit(&self) -> u64 {
        self.limit_bytes.saturating_sub(self.allocated_bytes())
    }

    pub fn free_memory(&self) -> Result<u64> {
        Ok(self.backend.free_memory()?.min(self.bytes_left_under_limit()))
    }

    /// A `fenced` allocation lies between unmapped pages.
    pub fn allocate(self: &Rc<Self>, bytes: u64, fenced: bool) -> Result<Allocation> {
        if bytes > self.bytes_left_under_limit() {
            return Err(out_of_memory(bytes, self.free_memory()?));
        }
        let memory = self.backend.allocate(bytes, fenced)?;
        let span = memory.span();
        self.live.borrow_mut().insert(span.address, (span.bytes, Arc::default()));
        Ok(Allocation { span, memory: Some(memory), machine: self.clone() })
    }

    /// Lends operands to an interpreter.
    pub fn lend<'a>(&self, operands: impl IntoIterator<Item = &'a Operand>) -> Vec<View> {
        let live = self.live.borrow();
        let view =
            |operand: &Operand| View { operand: operand.clone(), lease: live[&operand.allocation.address].1.clone() };
        operands.into_iter().map(view).collect()
    }

    pub fn free_returned_memory(&self) {
        self.lent.borrow_mut().retain(|(_, lease)| Arc::strong_count(lease) > 1);
    }

    /// Why the device can't put memory between unmapped pages, if it can't.
    pub fn fencing_error(self: &Rc<Self>) -> Option<Error> {
        let error = self.fencing_error.get_or_init(|| match self.allocate(1, true) {
            Err(error) if error.fault != Fault::OutOfMemory => Some(error),
            _ => None,
        });
        error.clone()
    }

    fn check_range(&self, address: u64, bytes: u64) -> Result<()> {
        let live = self.live.borrow();
        let nearest = live.range(..=address).next_back();
        let room = nearest.and_then(|(start, (length, _))| length.checked_sub(address - start));
        if room.is_none_or(|room| bytes > room) {
            bail_env!("the {bytes} bytes at {address:#x} lie in no allocation");
        }
        Ok(())
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.check_range(address, bytes.len() as u64)?;
        // SAFETY: the range has just been checked.
        unsafe { self.backend.write(address, bytes) }
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.check_range(address, bytes.len() as u64)?;
        // SAFETY: the range has just been checked.
        unsafe { self.backend.read(address, bytes) }
    }

    pub fn read_span(&self, span: Span) -> Result<Vec<u8>> {
        let mut bytes = vec![0; span.bytes as usize];
        self.read(span.address, &mut bytes)?;
        Ok(bytes)
    }

    pub fn fill(&self, span: Span, byte: u8) -> Result<()> {
        self.check_range(span.address, span.bytes)?;
        // SAFETY: the range has just been checked.
        unsafe { self.backend.fill(span, byte) }
    }

    /// Builds the code, unless it is in the cache, and loads it.
    pub fn load(&self, code: &Code) -> Result<Kernels> {
        self.during(Activity::Compiling, || {
            if let Some(thread) = self.building.borrow_mut().remove(&code.key()) {
                // If the build in the background has failed, the one below fails in the same way.
                let _ = thread.join();
            }
            let binary = code.binary(&self.builder)?;
            if binary.has_host_code {
                self.memory_before_libraries.get_or_init(|| self.memory_for_own_use());
                self.libraries.update(|count| count + 1);
            }
            let mut kernels = BTreeMap::new();
            for (entries, module) in binary.modules() {
                kernels.extend(entries.into_iter().zip(self.backend.load(module)?));
            }
            Ok(Program::shared(kernels.into_values().collect(), binary))
        })
    }

    /// Returns `None` if the device has only one stream.
    pub fn load_on_own_stream(&self, code: &Code) -> Result<Option<Kernels>> {
        let binary = code.binary(&self.builder)?;
        let kernels = self.backend.load_on_own_stream(&binary).transpose()?;
        Ok(kernels.map(|kernels| Program::shared(kernels, binary)))
    }

    /// Builds a unit into the cache in the background, to be loaded later.
    pub fn start_building(&self, unit: Unit) {
        if let Entry::Vacant(slot) = self.building.borrow_mut().entry(unit.key()) {
            slot.insert(thread::spawn(move || _ = Builder::default().build(&unit)));
        }
    }

    pub fn start_building_own(&self, (file, entries): (&str, &[&str])) -> Result<()> {
        self.start_building(Unit::of_host(self.backend.target(), file, entries)?);
        Ok(())
    }

    /// Waits for the builds in the background. On the CPU, a compiler would be timed along with the kernels.
    pub fn finish_building(&self) {
        for thread in self.building.take().into_values() {
            let _ = thread.join();
        }
    }

    pub fn converter(&self) -> Result<Kernels> {
        self.converter.get_or_init(|| self.load_own(convert::PROGRAM).map_err(Error::environment)).clone()
    }

    /// Loads one of the programs under `kernels/host`.
    pub fn load_own(&self, (file, entries): (&str, &[&str])) -> Result<Kernels> {
        self.load(&Code::Source(Unit::of_host(self.backend.target(), file, entries)?))
    }
}
