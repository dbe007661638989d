//! Tracks the blocks that one core runs, and finds their faults.

mod history;
mod order;
mod shared;

use history::Access;
use order::Order;
use shared::SharedMemory;

use crate::block::Faulted;
use crate::finding::{Action, Fault, Finding, Report, Site};
use crate::grid::Checks;
use crate::thread::Stop;

/// A GPU splits an access to a wider type into pieces of this size.
const MAX_ALIGNMENT: usize = 16;
/// A thread that makes this many atomic or volatile accesses in a row may be waiting for another thread, so it yields.
const MAX_POLLS: u32 = 256;

/// The kind of an access. Mirrors `Kind` in `kernels/host/hooks.cpp`.
#[repr(u32)]
#[derive(Clone, Copy, Default, PartialEq)]
#[expect(dead_code, reason = "the kernel's library makes most of them")]
pub enum Kind {
    #[default]
    Read,
    Write,
    VolatileRead,
    VolatileWrite,
    Atomic,
}

impl Kind {
    fn is_read(self) -> bool {
        matches!(self, Self::Read | Self::VolatileRead)
    }

    fn is_volatile(self) -> bool {
        matches!(self, Self::VolatileRead | Self::VolatileWrite)
    }
}

/// A write that races with an earlier access. It is harmless if it leaves the value unchanged.
struct Overwrite {
    array: usize,
    cell: std::ops::Range<usize>,
    old: [u8; shared::MAX_CELL_BYTES],
    earlier: Access,
    later: Access,
}

pub struct Checker {
    pub report: Report,
    memory: SharedMemory,
    order: Order,
    launches: u64,
    with_accesses: bool,
    block: u64,
    /// The number of the barrier at which threads of the block wait, and the first thread's arrival.
    barrier: Option<(u32, Action)>,
    /// The running thread's racing writes. A hook is called before its write, so the new values are known only later.
    overwrites: Vec<Overwrite>,
    polls: u32,
}

impl Checker {
    /// `origin` is the address of this core's dynamic shared memory.
    pub fn new(checks: Checks, origin: usize, dynamic_bytes: usize) -> Self {
        Self {
            report: Report::default(),
            memory: SharedMemory::new(checks.layout, origin, dynamic_bytes),
            order: Order::default(),
            launches: checks.launches,
            with_accesses: checks.with_accesses,
            block: 0,
            barrier: None,
            overwrites: Vec::new(),
            polls: 0,
        }
    }

    pub fn begin_block(&mut self, block: u64) {
        self.block = block;
        self.order.begin_block();
        self.memory.poison(self.launches + block);
    }

    pub fn synchronize_block(&mut self) {
        self.order.synchronize_block();
        self.barrier = None;
    }

    pub fn synchronize_warp(&mut self, warp: u32, lanes: u32) {
        self.order.synchronize_warp(warp as usize, lanes);
    }

    pub fn fence(&mut self) {
        self.order.fence();
    }

    /// Called when a thread starts or is resumed.
    pub fn enter(&mut self, thread: u32) {
        self.order.enter(thread);
        self.polls = 0;
    }

    /// Called when the running thread stops or ends.
    #[inline(always)]
    pub fn leave(&mut self) -> Result<(), Faulted> {
        if self.overwrites.is_empty() { Ok(()) } else { self.check_overwrites() }
    }

    #[cold]
    fn check_overwrites(&mut self) -> Result<(), Faulted> {
        for Overwrite { array, cell, old, earlier, later } in &self.overwrites {
            let array = &self.memory.arrays[*array];
            if array.value(cell.clone()) != *old {
                let place = array.place(cell.start as isize);
                return self.fail(later.action(), Fault::Race { place, earlier: earlier.action() });
            }
        }
        self.overwrites.clear();
        Ok(())
    }

    /// Called when the running thread reaches the block's barrier with this number.
    pub fn arrive(&mut self, barrier: u32, site: Site) -> Result<(), Faulted> {
        let action = self.order.access(Kind::Read, site).action();
        let (first, other) = *self.barrier.get_or_insert((barrier, action));
        if first != barrier {
            return self.fail(action, Fault::DivergentBarrier { other });
        }
        Ok(())
    }

    pub fn check_alignment(&mut self, address: usize, alignment: usize, what: &str, site: Site) -> Result<(), Faulted> {
        let alignment = alignment.min(MAX_ALIGNMENT);
        let excess = address % alignment;
        if excess == 0 {
            return Ok(());
        }
        let action = self.order.access(Kind::Read, site).action();
        self.fail(action, Fault::Misaligned { what: what.into(), alignment, excess })
    }

    /// Whether the running thread has to let others run before an atomic or volatile access.
    pub fn stop_before(&mut self, address: usize, kind: Kind) -> Option<Stop> {
        // Warp-synchronous code relies on all threads of a warp making each volatile access together.
        if kind.is_volatile() && self.memory.find(address).is_some() {
            return Some(Stop::Step);
        }
        self.polls += 1;
        (self.polls > MAX_POLLS).then_some(Stop::Spin)
    }

    /// Whether a plain read needs no call of [`Self::access`].
    #[inline(always)]
    pub fn skip_read(&mut self, address: usize, bytes: usize) -> bool {
        let Some(array) = self.memory.near(address) else { return true };
        array.summary(address, bytes).is_some_and(|summary| summary.skip_read(&self.order))
    }

    #[inline(always)]
    pub fn access(&mut self, address: usize, bytes: usize, kind: Kind, site: Site) -> Result<(), Faulted> {
        match self.memory.find(address) {
            Some(array) if bytes > 0 && self.with_accesses => {
                self.access_shared(array, address, bytes, self.order.access(kind, site))
            }
            _ => {
                if matches!(kind, Kind::Atomic | Kind::VolatileRead) {
                    self.order.acquire();
                }
                Ok(())
            }
        }
    }

    fn access_shared(&mut self, index: usize, address: usize, bytes: usize, access: Access) -> Result<(), Faulted> {
        let array = &mut self.memory.arrays[index];
        let offset = array.offset_of(address);
        let Some(cells) = array.cells(offset, bytes) else {
            let fault = Fault::OutOfBounds { place: array.place(offset), bytes, array_bytes: array.bytes };
            return self.fail(access.action(), fault);
        };
        for cell in cells {
            let range = array.range(cell);
            let history = &mut array.histories[cell];
            let is_unwritten =
                history.is_unwritten(&self.order) && (access.kind.is_read() || access.kind == Kind::Atomic);
            let races = history.add(access, &mut array.summaries[cell], &mut self.order);
            if let Some(earlier) = races.on_read {
                let place = array.place(range.start as isize);
                return self.fail(access.action(), Fault::Race { place, earlier: earlier.action() });
            }
            if let Some(earlier) = races.on_change {
                let old = array.value(range.clone());
                self.overwrites.push(Overwrite { array: index, cell: range.clone(), old, earlier, later: access });
            }
            if is_unwritten && self.report.unwritten.is_none() {
                let place = array.place(range.start as isize);
                let fault = Fault::Unwritten { place };
                self.report.unwritten = Some(Finding { block: self.block, action: access.action(), fault });
            }
        }
        Ok(())
    }

    #[cold]
    fn fail(&mut self, action: Action, fault: Fault) -> Result<(), Faulted> {
        self.report.fault = Some(Finding { block: self.block, action, fault });
        Err(Faulted)
    }
}
