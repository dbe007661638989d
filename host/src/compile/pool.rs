//! Fills the cache ahead of the worker, with a compiler on every core.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use super::{Builder, Dependencies, SourceFile, Target, Unit};
use crate::cancellation::Cancellation;
use crate::error::{Error, Fault, Result};
use crate::hash::Key;
use crate::system;

/// The pool prunes the cache after this many builds, so that a long search can't outgrow it.
const BUILDS_PER_PRUNE: usize = 1000;

/// What nvcc or hipcc may need for one unit. A GEMM of CUTLASS takes about this much.
const OFFLINE_COMPILER_BYTES: u64 = 2 << 30;

/// The result of a build, which a thread of the pool fills in.
type Done = Arc<OnceLock<Result<Built>>>;
type Build = fn(&Builder, &Unit) -> Result<Dependencies>;

/// What a binary was built from.
#[derive(Clone)]
pub struct Built {
    /// The digest of its [`Dependencies`].
    pub dependencies: Key,
    /// The digest of [what an export would have held](SourceFile::exported) at that time.
    pub exported: Key,
    /// The user's files that an export doesn't hold, with their hashes.
    pub external: Arc<[(PathBuf, Key)]>,
}

/// For each source, what its units have been built from. This is recorded as each build ends, since users keep editing.
#[derive(Default)]
struct History(Mutex<HashMap<Key, Vec<Built>>>);

impl History {
    fn of(&self, source: &SourceFile) -> Vec<Built> {
        self.0.lock().expect("nothing panics under this lock").get(&source.key).cloned().unwrap_or_default()
    }

    fn record(&self, source: &SourceFile, Dependencies { digest, mut files }: Dependencies) -> Built {
        if let Some(known) = self.of(source).into_iter().find(|known| known.dependencies == digest) {
            return known;
        }
        let exported = source.exported();
        files.retain(|(path, _)| !exported.contains(path));
        let built = Built { dependencies: digest, exported: exported.digest, external: files.into() };
        self.0.lock().expect("nothing panics under this lock").entry(source.key).or_default().push(built.clone());
        built
    }
}

/// Dropping the pool ends its threads and their compilers, so that they can't disturb a later run of this process.
pub struct Pool {
    queue: crossbeam_channel::Sender<Job>,
    submitted: HashMap<Key, Done>,
    history: Arc<History>,
    /// The sources of which a unit has been waited for.
    awaited: HashSet<Key>,
    /// The other end of `queue`.
    jobs: crossbeam_channel::Receiver<Job>,
    /// Stops this pool's compilers, and not the run.
    cancellation: Cancellation,
    /// What the threads will do, until they have been started.
    unstarted: Option<Build>,
}

struct Job {
    unit: Unit,
    done: Done,
}

impl Drop for Pool {
    /// This doesn't wait for the threads, since a compiler's process takes a while to exit.
    fn drop(&mut self) {
        while self.jobs.try_recv().is_ok() {}
        self.cancellation.cancel();
    }
}

/// Limits how many offline compilers run at once, so that they fit in memory. Each holds a place in a bounded channel.
#[derive(Clone)]
struct Places {
    taken: crossbeam_channel::Sender<()>,
    freed: crossbeam_channel::Receiver<()>,
}

impl Places {
    fn new() -> Self {
        let count = (system::available_memory() / OFFLINE_COMPILER_BYTES).clamp(1, 1024);
        let (taken, freed) = crossbeam_channel::bounded(count as usize);
        Self { taken, freed }
    }

    fn wait_and_run<T>(&self, unit: &Unit, work: impl FnOnce() -> T) -> T {
        if !matches!(unit.target, Target::Offline { .. }) {
            return work();
        }
        let _ = self.taken.send(());
        let result = work();
        let _ = self.freed.recv();
        result
    }
}

/// The work of one thread. Every job gets an answer, or the run would wait for ever.
fn build_jobs(
    jobs: crossbeam_channel::Receiver<Job>,
    build: Build,
    history: &History,
    places: &Places,
    builder: &Builder,
) {
    // The worker, and the compilers that it waits for, come first. On Linux, this affects the thread and its children.
    let _ = rustix::process::nice(10);
    for Job { unit, done } in jobs {
        let build_and_record = || Ok(history.record(&unit.source, build(builder, &unit)?));
        let built = match places.wait_and_run(&unit, || catch_unwind(AssertUnwindSafe(build_and_record))) {
            Ok(built) => built,
            Err(_) => Err(Error::environment("kernmark has panicked while compiling; please report it")),
        };
        done.get_or_init(|| built);
    }
}

impl Pool {
    pub fn start(cancellation: &Cancellation) -> Self {
        Self::start_with(cancellation, |builder, unit| {
            builder.build_unpinned(unit).map(|(_, dependencies)| dependencies)
        })
    }

    fn start_with(cancellation: &Cancellation, build: Build) -> Self {
        let (queue, jobs) = crossbeam_channel::unbounded();
        Self {
            queue,
            submitted: HashMap::new(),
            history: Arc::default(),
            awaited: HashSet::new(),
            jobs,
            cancellation: cancellation.child(),
            unstarted: Some(build),
        }
    }

    /// The threads wait for the first job, since `serve` has dozens of pools that never get one.
    fn start_threads(&mut self) {
        let Some(build) = self.unstarted.take() else { return };
        let places = Places::new();
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            let jobs = self.jobs.clone();
            let history = self.history.clone();
            let places = places.clone();
            let cancellation = self.cancellation.clone();
            thread::spawn(move || build_jobs(jobs, build, &history, &places, &Builder::new(cancellation)));
        }
    }

    /// Starts to build a unit, unless it has been submitted before.
    pub fn submit(&mut self, unit: &Unit) -> Done {
        if unit.target == Target::Scripted {
            return Arc::new(Ok(self.built_for_scripted(&unit.source)).into());
        }
        let key = unit.key();
        if let Some(done) = self.submitted.get(&key) {
            return done.clone();
        }
        if (self.submitted.len() + 1).is_multiple_of(BUILDS_PER_PRUNE) {
            super::prune();
        }
        self.start_threads();
        let done = Done::default();
        let job = Job { unit: unit.clone(), done: done.clone() };
        self.queue.send(job).expect("the threads live as long as the pool");
        self.submitted.insert(key, done.clone());
        done
    }

    /// Nothing is compiled, so the headers that the source names stand in for those that a compiler would read.
    fn built_for_scripted(&self, source: &SourceFile) -> Built {
        if let Some(built) = self.history.of(source).pop() {
            return built;
        }
        self.history.record(source, Dependencies { digest: source.exported().digest, files: Vec::new() })
    }

    /// Waits until a unit is in the cache, or has failed.
    pub fn wait(&mut self, unit: &Unit) -> Result<()> {
        self.built(unit).map(drop)
    }

    /// Waits like [`Self::wait`], and returns what the unit was built from.
    pub fn built(&mut self, unit: &Unit) -> Result<Built> {
        let built = self.submit(unit).wait().clone();
        self.awaited.insert(unit.source.key);
        // The machine's fault may have passed when the next problem asks.
        if built.as_ref().is_err_and(|error| error.fault != Fault::Input) {
            self.submitted.remove(&unit.key());
        }
        built
    }

    /// What this source's units have been built from so far, or `None` if none has been waited for.
    pub fn seen(&self, source: &SourceFile) -> Option<Vec<Built>> {
        self.awaited.contains(&source.key).then(|| self.history.of(source))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_in_a_thread_is_an_error_and_no_hang() {
        let mut pool = Pool::start_with(&Cancellation::new(), |_, _| panic!("a bug"));
        let target = Target::Cpu { compiler: String::new(), processor: String::new() };
        // There are more units than threads.
        for number in 0..=thread::available_parallelism().map_or(1, usize::from) {
            let unit = Unit::new(&target, SourceFile::new("k.cu", &number.to_string(), Vec::new()), Vec::new());
            assert_eq!(pool.wait(&unit).unwrap_err().fault, Fault::Environment);
        }
    }
}
