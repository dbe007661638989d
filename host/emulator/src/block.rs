//! Runs a block on one core. Its warps take turns, and its threads are coroutines.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use crate::WARP_SIZE;
use crate::check::Checker;
use crate::grid::Grid;
use crate::hooks::with_checker;
use crate::thread::{ALL_LANES, Stop, Wait};

pub const STACK_BYTES: usize = 1 << 20;
/// A warp's turn ends after this many of its own barriers, since it may be waiting for another warp.
const MAX_BARRIERS_PER_TURN: usize = 1024;

/// The stacks of finished schedulers, which later launches reuse.
static STACKS: Mutex<Vec<Vec<DefaultStack>>> = Mutex::new(Vec::new());

/// The checker has found a fault. Its report has the details.
pub struct Faulted;

struct SuspendedThread {
    coroutine: Coroutine<(), Wait, ()>,
    /// `None` once the thread has ended.
    stop: Option<Stop>,
    lanes: u32,
}

impl SuspendedThread {
    fn resume(&mut self) {
        let (stop, lanes) = self.coroutine.resume(()).as_yield().unzip();
        self.stop = stop;
        self.lanes = lanes.unwrap_or(ALL_LANES);
    }
}

pub struct Scheduler {
    grid: Grid,
    /// The order in which the warps take their turns.
    order: Vec<u32>,
    /// The suspended threads of each warp.
    waiting: Vec<Vec<SuspendedThread>>,
    stacks: Vec<DefaultStack>,
    /// The threads of the starting warp that haven't started yet.
    unstarted: Rc<RefCell<Range<u32>>>,
}

impl Scheduler {
    pub fn new(grid: Grid, is_reversed: bool) -> Self {
        let warps = 0..grid.threads().div_ceil(WARP_SIZE);
        Self {
            grid,
            waiting: warps.clone().map(|_| Vec::new()).collect(),
            order: if is_reversed { warps.rev().collect() } else { warps.collect() },
            stacks: STACKS.lock().expect("nothing panics under this lock").pop().unwrap_or_default(),
            unstarted: Rc::default(),
        }
    }

    /// Runs one block. After a fault, the scheduler can't run another.
    pub fn run(&mut self, block: [u32; 3], is_abandoned: &AtomicBool) -> Result<(), Faulted> {
        for turn in 0..self.order.len() {
            self.start(block, self.order[turn])?;
            self.take_turn(self.order[turn])?;
        }
        while self.waiting.iter().any(|threads| !threads.is_empty()) {
            if is_abandoned.load(Ordering::Relaxed) {
                return Err(Faulted);
            }
            // Threads that have ended don't count for the block's barrier.
            if self.waiting.iter().flatten().all(|thread| thread.stop == Some(Stop::BlockBarrier)) {
                with_checker(Checker::synchronize_block);
                for thread in self.waiting.iter_mut().flatten() {
                    thread.stop = Some(Stop::Step);
                }
            }
            for turn in 0..self.order.len() {
                self.take_turn(self.order[turn])?;
            }
        }
        Ok(())
    }

    /// Starts a warp's threads. A coroutine runs one thread after another, so a new one is needed only when a thread
    /// waits.
    fn start(&mut self, block: [u32; 3], warp: u32) -> Result<(), Faulted> {
        let grid = self.grid;
        let end = grid.threads().min((warp + 1) * WARP_SIZE);
        self.unstarted.replace(warp * WARP_SIZE..end);
        with_checker(|checker| checker.synchronize_warp(warp, ALL_LANES));
        while !self.unstarted.borrow().is_empty() {
            let stack =
                self.stacks.pop().unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("memory for a stack"));
            let unstarted = self.unstarted.clone();
            let coroutine = Coroutine::with_stack(stack, move |yielder: &Yielder<(), Wait>, ()| {
                grid.run_threads(block, Some(yielder), std::iter::from_fn(|| unstarted.borrow_mut().next()));
            });
            let mut thread = SuspendedThread { coroutine, stop: None, lanes: ALL_LANES };
            thread.resume();
            let stop = thread.stop;
            if stop.is_none() {
                self.stacks.push(thread.coroutine.into_stack());
                continue;
            }
            self.waiting[warp as usize].push(thread);
            if stop == Some(Stop::Fault) {
                return Err(Faulted);
            }
        }
        Ok(())
    }

    /// Runs a warp until it reaches the block's barrier, or has to wait for another warp.
    fn take_turn(&mut self, warp: u32) -> Result<(), Faulted> {
        for _ in 0..MAX_BARRIERS_PER_TURN {
            let threads = &self.waiting[warp as usize];
            let any_at = |stop| threads.iter().any(|thread| thread.stop == Some(stop));
            if any_at(Stop::Spin) {
                return self.resume(warp, &[Stop::Spin, Stop::Step], ALL_LANES);
            }
            // The warp's barrier opens once no thread is still on its way to it.
            if any_at(Stop::Step) {
                self.resume(warp, &[Stop::Step], ALL_LANES)?;
            } else if let Some(lanes) = narrowest_barrier(threads) {
                self.resume(warp, &[Stop::WarpBarrier], lanes)?;
            } else {
                break;
            }
        }
        Ok(())
    }

    /// Resumes those of a warp's threads that have stopped for one of these reasons, and with this mask.
    fn resume(&mut self, warp: u32, stops: &[Stop], lanes: u32) -> Result<(), Faulted> {
        with_checker(|checker| checker.synchronize_warp(warp, lanes));
        let threads = &mut self.waiting[warp as usize];
        let is_due =
            |thread: &SuspendedThread| thread.lanes == lanes && stops.iter().any(|&stop| thread.stop == Some(stop));
        for thread in threads.iter_mut().filter(|thread| is_due(thread)) {
            thread.resume();
            if thread.stop == Some(Stop::Fault) {
                return Err(Faulted);
            }
        }
        let ended = threads.extract_if(.., |thread| thread.stop.is_none());
        self.stacks.extend(ended.map(|thread| thread.coroutine.into_stack()));
        Ok(())
    }
}

/// The mask of the barrier to open next. A barrier may be waiting for threads that are still at a barrier of
/// some of its lanes, and the mask of that one is the smaller number.
fn narrowest_barrier(warp: &[SuspendedThread]) -> Option<u32> {
    let waiting = warp.iter().filter(|thread| thread.stop == Some(Stop::WarpBarrier));
    waiting.map(|thread| thread.lanes).min()
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        for SuspendedThread { mut coroutine, .. } in self.waiting.drain(..).flatten() {
            // SAFETY: the frames of a thread that a fault has cut short are never used again, and own only an `Rc`.
            unsafe { coroutine.force_reset() };
            self.stacks.push(coroutine.into_stack());
        }
        STACKS.lock().expect("nothing panics under this lock").push(std::mem::take(&mut self.stacks));
    }
}
