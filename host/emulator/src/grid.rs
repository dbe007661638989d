//! Runs a grid, with its blocks in parallel on the cores.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use corosensei::Yielder;
use kernmark_plugin_api::LaunchShape;

use crate::block::Scheduler;
use crate::check::Checker;
use crate::finding::Report;
use crate::hooks::{self, Attach};
use crate::layout::Layout;
use crate::thread::{self, Call, Thread, Wait};

/// The most multi-threaded blocks at a time. Each thread's stack takes two of the 65,530 mappings that a process may
/// have.
pub const MAX_BUSY_BLOCKS: usize = 16;

pub struct Launch<'a> {
    pub call: Call,
    pub shape: LaunchShape,
    pub parameters: &'a [&'a [u8]],
    /// Set if the kernel was compiled with the checks.
    pub checks: Option<Checks<'a>>,
    /// Whether all blocks run at the same time, so that they can wait for each other. There may be [`MAX_BUSY_BLOCKS`].
    pub is_cooperative: bool,
}

#[derive(Clone, Copy)]
pub struct Checks<'a> {
    pub attach: Attach,
    pub layout: &'a Layout,
    /// The number of earlier launches of the kernel. The order of warps and the poison in shared memory vary with it.
    pub launches: u64,
    /// Whether to look for races and overruns, which can take many times as long as the kernel's own work.
    pub with_accesses: bool,
}

impl Launch<'_> {
    /// Runs the kernel. A fault ends the launch.
    ///
    /// # Safety
    /// The parameters are what `call` takes, and the checks are those of its library. Beyond that, kernels are trusted.
    pub unsafe fn run(&self) -> Report {
        let addresses: Vec<usize> = self.parameters.iter().map(|bytes| bytes.as_ptr() as usize).collect();
        let grid = Grid { call: self.call, parameters: addresses.as_ptr() as usize, shape: self.shape };
        let cores = rayon::current_num_threads().min(volume(self.shape.grid) as usize);
        let cores = if grid.threads() > 1 { cores.min(MAX_BUSY_BLOCKS) } else { cores };
        let next = AtomicU64::new(0);
        let has_fault = AtomicBool::new(false);
        let report = Mutex::new(Report::default());
        let work = || match self.checks {
            None => grid.run_blocks(&next),
            Some(checks) => {
                let found = grid.check_blocks(&next, checks, &has_fault);
                // The other blocks of a cooperative launch would wait for this one for ever.
                has_fault.fetch_or(self.is_cooperative && found.fault.is_some(), Ordering::Relaxed);
                report.lock().expect("nothing panics under this lock").merge(found);
            }
        };
        if self.is_cooperative {
            std::thread::scope(|scope| {
                for _ in 0..volume(self.shape.grid) {
                    scope.spawn(work);
                }
            });
        } else {
            rayon::in_place_scope(|scope| {
                for _ in 1..cores {
                    scope.spawn(|_| work());
                }
                work();
            });
        }
        report.into_inner().expect("nothing panics under this lock")
    }
}

fn volume(sizes: [u32; 3]) -> u64 {
    sizes.into_iter().map(u64::from).product()
}

pub fn coordinates(linear: u64, sizes: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = sizes.map(u64::from);
    [linear % x, linear / x % y, linear / x / y].map(|coordinate| coordinate as u32)
}

#[derive(Clone, Copy)]
pub struct Grid {
    call: Call,
    /// The address of the list of the parameters' addresses.
    parameters: usize,
    shape: LaunchShape,
}

impl Grid {
    pub fn threads(self) -> u32 {
        volume(self.shape.block) as u32
    }

    /// Takes the next block that no core has begun.
    fn take(self, next: &AtomicU64) -> Option<u64> {
        Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&block| block < volume(self.shape.grid))
    }

    fn run_blocks(self, next: &AtomicU64) {
        let mut scheduler = (self.threads() > 1).then(|| Scheduler::new(self, false));
        while let Some(block) = self.take(next) {
            let block = coordinates(block, self.shape.grid);
            match &mut scheduler {
                Some(scheduler) => {
                    // Without checks, there are no faults.
                    let _ = scheduler.run(block, &AtomicBool::new(false));
                }
                None => self.run_threads(block, None, 0..1),
            }
        }
    }

    /// Blocks are taken in order and are run to their end, so some core always finds the first one that has a fault.
    fn check_blocks(self, next: &AtomicU64, checks: Checks, is_abandoned: &AtomicBool) -> Report {
        let mut scheduler = Scheduler::new(self, checks.launches % 2 == 1);
        // SAFETY: the caller of `Launch::run` guarantees that the function's library is loaded.
        let origin = unsafe { hooks::attach(checks.attach, checks.with_accesses) };
        let checker = Checker::new(checks, origin, self.shape.shared as usize);
        let checker = hooks::checking(checker, || {
            while let Some(block) = self.take(next) {
                hooks::with_checker(|checker| checker.begin_block(block));
                if scheduler.run(coordinates(block, self.shape.grid), is_abandoned).is_err() {
                    next.store(volume(self.shape.grid), Ordering::Relaxed);
                }
            }
        });
        checker.report
    }

    /// Runs threads of a block one after another.
    pub fn run_threads(
        &self,
        block: [u32; 3],
        yielder: Option<&Yielder<(), Wait>>,
        threads: impl Iterator<Item = u32>,
    ) {
        let mut thread = Thread {
            index: [0; 3],
            block,
            block_size: self.shape.block,
            grid_size: self.shape.grid,
            linear: 0,
            wait: thread::wait,
            coroutine: yielder.map_or(std::ptr::null(), std::ptr::from_ref),
        };
        for linear in threads {
            thread.linear = linear;
            thread.index = coordinates(linear.into(), self.shape.block);
            // SAFETY: `Launch::run` keeps the parameters, which its caller has checked, until every block is done.
            unsafe { thread.run(self.call, self.parameters as *const _) }
        }
    }
}
