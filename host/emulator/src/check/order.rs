//! The happens-before order of a block's accesses: what is sure to come first on any GPU.

use super::Kind;
use super::history::Access;
use crate::finding::Site;
use crate::{MAX_THREADS, WARP_SIZE};

const MAX_WARPS: usize = MAX_THREADS as usize / WARP_SIZE as usize;

/// A logical clock, which counts a core's thread switches, barriers and fences. 0 is before the first block.
pub type Time = u64;

#[derive(Default)]
pub struct Order {
    pub now: Time,
    pub block_start: Time,
    /// When the block's barrier last opened.
    pub block_barrier: Time,
    /// When the running warp's barrier last opened. Each opening resumes the warp, so only this warp's matters.
    pub warp_barrier: Time,
    thread: u32,
    /// The time of each warp's last fence.
    released: [Time; MAX_WARPS],
    /// The time at which each warp last read something with which another warp may signal.
    acquired: [Time; MAX_WARPS],
}

impl Order {
    fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    fn warp(&self) -> usize {
        (self.thread / WARP_SIZE) as usize
    }

    pub fn begin_block(&mut self) {
        self.synchronize_block();
        self.block_start = self.now;
    }

    pub fn synchronize_block(&mut self) {
        self.block_barrier = self.tick();
    }

    pub fn synchronize_warp(&mut self) {
        self.warp_barrier = self.tick();
    }

    pub fn enter(&mut self, thread: u32) {
        self.thread = thread;
        self.tick();
    }

    pub fn fence(&mut self) {
        self.released[self.warp()] = self.tick();
    }

    pub fn acquire(&mut self) {
        self.acquired[self.warp()] = self.now;
    }

    /// Whether the running warp has passed a fence since the block's barrier.
    pub fn has_fenced(&self) -> bool {
        self.released[self.warp()] > self.block_barrier
    }

    /// An access that the running thread makes now.
    pub fn access(&self, kind: Kind, site: Site) -> Access {
        Access { time: self.now, site, thread: self.thread as u16, kind }
    }

    /// Whether an access is sure to come before what the running thread does now.
    ///
    /// A fence followed by a signal counts as synchronisation, whichever flag or lock each side uses.
    pub fn precedes(&self, access: &Access) -> bool {
        access.time < self.block_barrier
            || u32::from(access.thread) == self.thread
            || (access.warp() == self.warp() && access.time < self.warp_barrier)
            || (access.time < self.released[access.warp()] && access.time < self.acquired[self.warp()])
    }
}
