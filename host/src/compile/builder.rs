//! Builds a unit through the cache, in a child process, so that a compiler's crash costs one solution.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::time::{Duration, Instant, SystemTime};

use super::dependencies::{Dependencies, Manifest, SearchPath};
use super::rtc::opened_files;
use super::{Binary, Compiled, Target, Unit, cache, failure};
use crate::cancellation::Cancellation;
use crate::error::{Error, Fault, Result, bail_env};
use crate::hash::{Key, digest};
use crate::process::{self, Child, Ending, Role, Waited};

const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);
/// The most sets of headers that the cache remembers for a unit, as several checkouts of a project may have.
const MAX_MANIFESTS: usize = 8;

/// Builds one unit at a time. [`failure`] says what its errors mean.
#[derive(Default)]
pub struct Builder {
    child: RefCell<Option<Child>>,
    cancellation: Cancellation,
}

impl Builder {
    pub fn new(cancellation: Cancellation) -> Self {
        Self { child: RefCell::default(), cancellation }
    }

    /// Builds a unit. If its source is pinned, the binary is that of the pinned files, or there is an error.
    pub fn build(&self, unit: &Unit) -> Result<Binary> {
        let Some(pinned) = unit.source.pinned.filter(|_| unit.target != Target::Scripted) else {
            let (binary, _) = self.build_unpinned(unit)?;
            return Ok(binary);
        };
        if let Some(binary) = cache::get(&binary_key(unit, pinned)) {
            return Ok(binary);
        }
        let (binary, dependencies) = self.build_unpinned(unit)?;
        if dependencies.digest != pinned {
            bail_env!("a file that {} depends on has changed during the run; go on with --resume", unit.source.name);
        }
        Ok(binary)
    }

    /// Builds a unit with its files as they are now.
    pub fn build_unpinned(&self, unit: &Unit) -> Result<(Binary, Dependencies)> {
        if unit.target == Target::Scripted {
            return Ok((unit.compile()?.binary, Dependencies::default()));
        }
        if !unit.parts.is_empty() {
            let parts = unit.split().iter().map(|part| self.build_unpinned(part)).collect::<Result<_>>()?;
            let (binary, dependencies) = unit.join(parts);
            cache::put(&binary_key(unit, dependencies.digest), &binary);
            return Ok((binary, dependencies));
        }
        let search = SearchPath::of(unit)?;
        let mut manifests: Vec<Manifest> = cache::get(&manifests_key(unit)).unwrap_or_default();
        for dependencies in manifests.iter().map(|manifest| manifest.dependencies(&search)) {
            if let Some(binary) = cache::get(&binary_key(unit, dependencies.digest)) {
                return Ok((binary, dependencies));
            }
        }

        let started = SystemTime::now();
        let Compiled { binary, read } = self.compile(unit)?;
        let manifest = Manifest::new(unit, &search, &read, started);
        let dependencies = match &manifest {
            Some(manifest) => manifest.dependencies(&search),
            None => Dependencies::unknown(),
        };
        cache::put(&binary_key(unit, dependencies.digest), &binary);
        if let Some(manifest) = manifest.filter(|manifest| !manifests.contains(manifest)) {
            manifests.insert(0, manifest);
            manifests.truncate(MAX_MANIFESTS);
            cache::put(&manifests_key(unit), &manifests);
        }
        Ok((binary, dependencies))
    }

    /// A compiler that the machine has stopped gets a second try.
    fn compile(&self, unit: &Unit) -> Result<Compiled> {
        let start = Instant::now();
        let attempt = || self.compile_in_child(unit).map_err(failure::classify);
        let result = attempt();
        let is_machines_fault = result.as_ref().is_err_and(|error| error.fault != Fault::Input);
        if is_machines_fault && start.elapsed() < COMPILE_TIMEOUT && !self.cancellation.is_cancelled() {
            return attempt();
        }
        result
    }

    fn compile_in_child(&self, unit: &Unit) -> Result<Compiled> {
        let mut child = match self.child.take() {
            Some(child) => child,
            None => Child::spawn(Role::Compiler.argument(), opened_files::enable_in)?,
        };
        let start = Instant::now();
        let mut waited = Waited::default();
        let keeps_waiting = || waited.so_far() < COMPILE_TIMEOUT && !self.cancellation.is_cancelled();
        match child.channel.send(unit).and_then(|()| child.receive(keeps_waiting)) {
            Ok(result) => {
                self.child.replace(Some(child));
                result
            }
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                Err(failure::stopped(format_args!("the compiler was stopped after {:.0?}", start.elapsed())))
            }
            Err(_) => Err(crash_error(child.end(Duration::from_secs(1)), &unit.target)),
        }
    }
}

fn crash_error(ending: Ending, target: &Target) -> Error {
    if ending.is_from_outside() {
        return failure::stopped(format_args!("the compiler was ended by {ending}"));
    }
    let cause = match target {
        Target::Hip { arch, .. } => format!(", as hiprtc does if it is too old to know {arch}"),
        _ => String::new(),
    };
    Error::input(format_args!("the compiler crashed with {ending}{cause}"))
}

/// The key includes kernmark's version, since another release may compile a unit in another way.
fn manifests_key(unit: &Unit) -> Key {
    digest(&(env!("CARGO_PKG_VERSION"), unit.fields().key()))
}

fn binary_key(unit: &Unit, dependencies: Key) -> Key {
    digest(&(manifests_key(unit), dependencies))
}

/// The main function of a compiler process.
pub fn serve() -> Result<()> {
    let (mut channel, _) = process::join_parent()?;
    while let Some(unit) = channel.next_request::<Unit>()? {
        channel.send(&unit.compile())?;
    }
    Ok(())
}
