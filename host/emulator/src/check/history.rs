//! The recent accesses to one cell of shared memory, and which of them a new one races with.

use super::Kind;
use super::order::{Order, Time};
use crate::WARP_SIZE;
use crate::finding::{Action, Site};

#[derive(Clone, Copy, Default)]
pub struct Access {
    pub time: Time,
    pub site: Site,
    pub thread: u16,
    pub kind: Kind,
}

impl Access {
    pub fn warp(&self) -> usize {
        usize::from(self.thread) / WARP_SIZE as usize
    }

    pub fn action(&self) -> Action {
        Action { thread: self.thread.into(), kind: self.kind, site: self.site }
    }

    fn races_with(&self, earlier: &Self, order: &Order) -> bool {
        let is_warp_synchronous =
            || self.kind.is_volatile() && earlier.kind.is_volatile() && self.warp() == earlier.warp();
        !order.precedes(earlier) && !is_warp_synchronous()
    }
}

/// Two accesses that represent many. If a later access races with any of the many, it races with one of these two.
#[derive(Clone, Copy, Default)]
struct Recent {
    last: Access,
    /// An access by another thread than that of `last`, and if possible by another warp.
    other: Access,
}

impl Recent {
    fn has_two_warps(&self, order: &Order) -> bool {
        self.other.time > order.block_barrier && self.other.warp() != self.last.warp()
    }

    fn add(&mut self, access: Access, order: &Order) {
        let is_new_warp = access.warp() != self.last.warp();
        if is_new_warp || (access.thread != self.last.thread && !self.has_two_warps(order)) {
            self.other = self.last;
        }
        self.last = access;
    }

    fn race(&self, is_race: impl Fn(&Access) -> bool) -> Option<Access> {
        [self.other, self.last].into_iter().find(is_race)
    }
}

/// The earlier accesses that a new one races with.
#[derive(Default)]
pub struct Races {
    /// The earlier write whose value the new access reads.
    pub on_read: Option<Access>,
    /// An earlier access that races only if the new access changes the value.
    pub on_change: Option<Access>,
}

/// The part of a history that most reads need. It is stored separately, so that it stays in the cache.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    last_read: Time,
    /// Reads add nothing to the history for as long as this is the last barrier of the block or of the running warp.
    complete_since: Time,
}

impl Summary {
    /// Whether a read now would add nothing to the history.
    #[inline(always)]
    pub fn skip_read(&mut self, order: &Order) -> bool {
        let is_complete = self.complete_since == order.block_barrier || self.complete_since == order.warp_barrier;
        if is_complete {
            self.last_read = order.now;
        }
        self.last_read == order.now
    }
}

#[derive(Clone, Copy, Default)]
pub struct History {
    write: Access,
    reads: Recent,
    atomics: Recent,
}

impl History {
    fn last_change(&self) -> Time {
        self.write.time.max(self.atomics.last.time)
    }

    pub fn is_unwritten(&self, order: &Order) -> bool {
        self.last_change() < order.block_start
    }

    pub fn add(&mut self, access: Access, summary: &mut Summary, order: &mut Order) -> Races {
        match access.kind {
            Kind::Read => self.read(access, summary, order),
            Kind::VolatileRead => self.volatile_read(access, order),
            Kind::Atomic => self.atomic(access, summary, order),
            // After a fence, such a write sets a flag that another warp may be polling.
            Kind::VolatileWrite if order.has_fenced() => self.atomic(access, summary, order),
            Kind::Write | Kind::VolatileWrite => self.write(access, summary, order),
        }
    }

    fn racing_write(&self, access: Access, order: &Order) -> Option<Access> {
        Some(self.write).filter(|write| access.races_with(write, order))
    }

    fn read(&mut self, access: Access, summary: &mut Summary, order: &Order) -> Races {
        self.reads.add(access, order);
        summary.last_read = order.now;
        if self.last_change() > order.block_barrier {
            let racing_atomic = || self.atomics.race(|atomic| access.races_with(atomic, order));
            return Races { on_read: self.racing_write(access, order).or_else(racing_atomic), on_change: None };
        }
        if self.reads.has_two_warps(order) {
            summary.complete_since = order.block_barrier;
        } else if self.reads.other.time > order.warp_barrier {
            summary.complete_since = order.warp_barrier;
        }
        Races::default()
    }

    /// A volatile read may poll a value that atomics change.
    fn volatile_read(&mut self, access: Access, order: &mut Order) -> Races {
        if self.atomics.last.time > order.block_barrier {
            order.acquire();
        }
        self.reads.add(access, order);
        Races { on_read: self.racing_write(access, order), on_change: None }
    }

    fn write(&mut self, access: Access, summary: &mut Summary, order: &Order) -> Races {
        summary.complete_since = 0;
        let is_race = |earlier: &Access| access.races_with(earlier, order);
        let is_repeated = self.write.time == access.time;
        let earlier = self.racing_write(access, order).or(self.atomics.race(is_race)).or(self.reads.race(is_race));
        self.write = access;
        Races { on_read: None, on_change: earlier.filter(|_| !is_repeated) }
    }

    fn atomic(&mut self, access: Access, summary: &mut Summary, order: &mut Order) -> Races {
        if access.kind == Kind::Atomic {
            order.acquire();
        }
        let on_read = self.racing_write(access, order);
        // A thread that reads a value before its atomic update, as a loop of `atomicCAS` does, allows for stale values.
        if summary.last_read == order.now {
            return Races { on_read, on_change: None };
        }
        summary.complete_since = 0;
        self.atomics.add(access, order);
        Races { on_read, on_change: self.reads.race(|read| read.kind == Kind::Read && access.races_with(read, order)) }
    }
}
