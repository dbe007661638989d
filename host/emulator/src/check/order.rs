//! The happens-before order of a block's accesses: what is sure to come first on any GPU.

use super::Kind;
use super::history::Access;
use crate::finding::Site;
use crate::thread::ALL_LANES;
use crate::{MAX_THREADS, WARP_SIZE};

const LANES: usize = WARP_SIZE as usize;
const MAX_WARPS: usize = MAX_THREADS as usize / LANES;

/// A logical clock, which counts a core's thread switches, barriers and fences. 0 is before the first block.
pub type Time = u64;

#[derive(Default)]
pub struct Order {
    pub now: Time,
    pub block_start: Time,
    /// When the block's barrier last opened.
    pub block_barrier: Time,
    /// When the running warp's barrier last opened for all its lanes.
    pub warp_barrier: Time,
    warp_barriers: [Time; MAX_WARPS],
    /// For each thread and each lane of its warp, the time up to which barriers of some lanes have ordered the two.
    /// It is empty until there is such a barrier.
    lane_barriers: Vec<[Time; LANES]>,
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

    pub fn synchronize_warp(&mut self, warp: usize, lanes: u32) {
        if lanes == ALL_LANES {
            self.warp_barriers[warp] = self.tick();
        } else {
            self.synchronize_lanes(warp, lanes);
        }
        self.warp_barrier = self.warp_barriers[warp];
    }

    /// Each lane also learns of the accesses that the others have been ordered after.
    fn synchronize_lanes(&mut self, warp: usize, lanes: u32) {
        let now = self.tick();
        self.lane_barriers.resize(MAX_THREADS as usize, [0; LANES]);
        let clocks = &mut self.lane_barriers[warp * LANES..][..LANES];
        let members = (0..LANES).filter(|lane| (lanes >> lane) & 1 == 1);
        let mut joined = [0; LANES];
        for member in members.clone() {
            joined = std::array::from_fn(|lane| joined[lane].max(clocks[member][lane]));
            joined[member] = now;
        }
        members.for_each(|member| clocks[member] = joined);
    }

    /// When a barrier of the running warp last ordered one of its threads before the running thread.
    fn met(&self, thread: u16) -> Time {
        let clock = self.lane_barriers.get(self.thread as usize);
        self.warp_barrier.max(clock.map_or(0, |clock| clock[usize::from(thread) % LANES]))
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
            || (access.warp() == self.warp() && access.time < self.met(access.thread))
            || (access.time < self.released[access.warp()] && access.time < self.acquired[self.warp()])
    }
}
