//! What the checks have found in a launch, and the messages that describe it.

use std::sync::Arc;

use kernmark_plugin_api::LaunchShape;

use crate::WARP_SIZE;
use crate::check::Kind;
use crate::grid::coordinates;

/// The place where a kernel called a hook. It is the low half of the return address, which is unique within one
/// library.
#[derive(Clone, Copy, Default)]
pub struct Site(u32);

impl Site {
    pub(crate) fn at(return_address: usize) -> Self {
        Self(return_address as u32)
    }

    /// The call's address in the file of a library that is loaded at `base`.
    pub fn address_in_file(self, base: usize) -> u32 {
        self.0.wrapping_sub(base as u32).wrapping_sub(1)
    }
}

/// An access or a barrier of one thread.
#[derive(Clone, Copy)]
pub struct Action {
    pub thread: u32,
    pub kind: Kind,
    pub site: Site,
}

/// A byte of shared memory.
pub struct Place {
    /// `None` for the dynamic shared memory.
    pub array: Option<Arc<str>>,
    pub offset: isize,
}

pub enum Fault {
    Misaligned { what: String, alignment: usize, excess: usize },
    OutOfBounds { place: Place, bytes: usize, array_bytes: usize },
    Race { place: Place, earlier: Action },
    DivergentBarrier { other: Action },
    Unwritten { place: Place },
}

pub struct Finding {
    pub(crate) block: u64,
    pub(crate) action: Action,
    pub(crate) fault: Fault,
}

/// The first finding of each kind, in the lowest block that has one.
#[derive(Default)]
pub struct Report {
    pub fault: Option<Finding>,
    /// A read of shared memory that the block hasn't written. It is wrong only if the value matters.
    pub unwritten: Option<Finding>,
}

impl Report {
    /// Merges another core's report into this one.
    pub(crate) fn merge(&mut self, other: Self) {
        self.fault = in_lower_block(self.fault.take(), other.fault);
        self.unwritten = in_lower_block(self.unwritten.take(), other.unwritten);
        // Whether later blocks ran is a matter of chance, and a race explains the read by itself.
        if let Some(fault) = &self.fault
            && let Some(read) = &self.unwritten
            && (read.block > fault.block || matches!(fault.fault, Fault::Race { .. }))
        {
            self.unwritten = None;
        }
    }
}

fn in_lower_block(a: Option<Finding>, b: Option<Finding>) -> Option<Finding> {
    [a, b].into_iter().flatten().min_by_key(|finding| finding.block)
}

impl Finding {
    /// The finding's message. `locate` returns a site's file and line.
    pub fn describe(&self, shape: LaunchShape, locate: impl Fn(Site) -> Option<String>) -> String {
        let at = |action: &Action| locate(action.site).map(|line| format!(" at {line}")).unwrap_or_default();
        let thread = |action: &Action| format!("thread {}", index(action.thread.into(), shape.block));
        let who = format!("{} of block {}", thread(&self.action), index(self.block, shape.grid));
        let here = at(&self.action);
        let does = verb(self.action.kind, ["reads", "writes", "atomically updates"]);
        match &self.fault {
            Fault::Misaligned { what, alignment, excess } => format!(
                "misaligned access: {who} accesses {what}{here}, which needs an address that is a multiple of \
                 {alignment} bytes; this address is {excess} past one"
            ),
            Fault::OutOfBounds { place, bytes, array_bytes } => format!(
                "shared memory {}: {who} {does} {bytes} bytes at {place}{here}, but {} {array_bytes} bytes",
                if place.offset < 0 { "underrun" } else { "overrun" },
                if place.array.is_some() { "the array has" } else { "`shared` gives it" },
            ),
            Fault::Race { place, earlier } => format!(
                "race in shared memory ({} after {}): {who} {does} {place}{here}, which {} {}{}, with no barrier \
                 between them{}",
                verb(self.action.kind, ["read", "write", "write"]),
                verb(earlier.kind, ["read", "write", "write"]),
                thread(earlier),
                verb(earlier.kind, ["read", "wrote", "atomically updated"]),
                at(earlier),
                if earlier.thread / WARP_SIZE == self.action.thread / WARP_SIZE {
                    "; even the threads of one warp need `__syncwarp()` or `__syncthreads()`"
                } else {
                    "; a `__syncthreads()` is missing"
                },
            ),
            Fault::DivergentBarrier { other } => format!(
                "divergent barrier: {who} waits at the `__syncthreads()`{here}, while {} waits at another{}",
                thread(other),
                at(other)
            ),
            Fault::Unwritten { place } => format!(
                "uninitialised shared memory may be the cause: {who} {does} {place}{here}, which the block has not \
                 written"
            ),
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.array {
            Some(name) => write!(f, "byte {} of `{name}`", self.offset),
            None => write!(f, "byte {} of the dynamic shared memory", self.offset),
        }
    }
}

fn verb(kind: Kind, [read, write, atomic]: [&str; 3]) -> &str {
    match kind {
        Kind::Read | Kind::VolatileRead => read,
        Kind::Write | Kind::VolatileWrite => write,
        Kind::Atomic => atomic,
    }
}

/// A thread's or a block's index, along as many axes as are in use.
fn index(linear: u64, sizes: [u32; 3]) -> String {
    let [x, y, z] = coordinates(linear, sizes);
    match sizes {
        [_, 1, 1] => x.to_string(),
        [_, _, 1] => format!("({x}, {y})"),
        _ => format!("({x}, {y}, {z})"),
    }
}
