//! What a worker is doing, in memory that it shares with the supervisor: a dead or hung worker can't be asked.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kernmark_plugin_api::Placement;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use crate::compile::noise;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    Host,
    Compiling,
    Reference,
    /// The reference with noise.
    Noise(noise::Kind),
    /// Its set-up, a launch, or its clean-up.
    Solution(Placement),
    Validator(usize),
    Library(usize),
}

const PLACEMENTS: [Placement; 3] = [Placement::Padded, Placement::Front, Placement::Back];

#[repr(C)]
struct Slots {
    changes: AtomicU64,
    activity: AtomicU64,
    detail: AtomicU64,
    entrant: AtomicU64,
}

const SLOTS_BYTES: usize = size_of::<Slots>();

/// The slots, followed in the file by a dying worker's last words.
pub struct WorkerStatus {
    pub file: File,
    slots: NonNull<Slots>,
}

impl WorkerStatus {
    pub fn create() -> Result<Self> {
        let file = File::from(memfd_create("kernmark-board", MemfdFlags::CLOEXEC)?);
        file.set_len(SLOTS_BYTES as u64)?;
        Self::open(file)
    }

    pub fn open(file: File) -> Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new mapping touches nothing that exists.
        let slots = unsafe { mmap(std::ptr::null_mut(), SLOTS_BYTES, access, MapFlags::SHARED, &file, 0) }?;
        Ok(Self { file, slots: NonNull::new(slots.cast()).expect("a mapping is never at 0") })
    }

    fn slots(&self) -> &Slots {
        // SAFETY: the mapping lives as long as `self`, and both processes use only atomics on it.
        unsafe { self.slots.as_ref() }
    }

    /// A count that stands still while one activity lasts.
    pub fn changes(&self) -> u64 {
        self.slots().changes.load(Relaxed)
    }

    pub fn post(&self, activity: Activity) {
        let (code, detail) = match activity {
            Activity::Host => (0, 0),
            Activity::Compiling => (1, 0),
            Activity::Reference => (2, 0),
            Activity::Solution(placement) => (3, placement as usize),
            Activity::Validator(index) => (4, index),
            Activity::Library(index) => (5, index),
            Activity::Noise(kind) => (6, bytemuck::cast::<_, u32>(kind) as usize),
        };
        self.slots().activity.store(code, Relaxed);
        self.slots().detail.store(detail as u64, Relaxed);
        self.slots().changes.fetch_add(1, Relaxed);
    }

    pub fn activity(&self) -> Activity {
        let detail = self.slots().detail.load(Relaxed) as usize;
        match self.slots().activity.load(Relaxed) {
            1 => Activity::Compiling,
            2 => Activity::Reference,
            3 => Activity::Solution(PLACEMENTS[detail % PLACEMENTS.len()]),
            4 => Activity::Validator(detail),
            5 => Activity::Library(detail),
            6 => Activity::Noise(bytemuck::cast(detail as u32)),
            _ => Activity::Host,
        }
    }

    /// Which of a command's entrants is at hand.
    pub fn entrant(&self) -> usize {
        self.slots().entrant.load(Relaxed) as usize
    }

    pub fn set_entrant(&self, index: usize) {
        self.slots().entrant.store(index as u64, Relaxed);
    }

    pub fn write_crash_message(&self, words: &str) {
        // Without them, the supervisor still knows whom to blame.
        let _ = self.file.write_all_at(words.as_bytes(), SLOTS_BYTES as u64);
    }

    pub fn crash_message(&self) -> Option<String> {
        let mut words = [0; 4096];
        let length = self.file.read_at(&mut words, SLOTS_BYTES as u64).ok().filter(|&length| length > 0)?;
        Some(String::from_utf8_lossy(&words[..length]).into_owned())
    }
}

impl Drop for WorkerStatus {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `open` made, and every reference into it borrowed `self`.
        let _ = unsafe { munmap(self.slots.as_ptr().cast(), SLOTS_BYTES) };
    }
}
