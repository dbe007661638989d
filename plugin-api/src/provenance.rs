//! Provenance: what a stored result depends on, and how it was measured.
//!
//! The host puts the values with these keys into each row. A reporter stores them, and the
//! [`Database`](crate::Database) of the same name passes them back through a [`Sink`]. The host uses them to tell which
//! results are still valid.

use abi_stable::StableAbi;
use abi_stable::std_types::{RString, RVec, Tuple2};

use crate::abi::ProvenanceObject;
use crate::{DeviceInfo, Setup, Values};

/// The key of a row's hash of everything that affects its result, except the seed.
pub const RESULT_HASH: &str = "result_hash";
/// The key of a row's hash of its kernel's source, macros, options and launches. A library's solution has none.
pub const CODE_HASH: &str = "code_hash";
/// The key of a row's hash of its reference, computed like [`CODE_HASH`]. A stock reference has none.
pub const REFERENCE_HASH: &str = "reference_hash";
/// The key of the user's files that a kernel was built from and that its export doesn't contain. Each line has a hash
/// and a path.
pub const CODE_FILES: &str = "code_files";
/// The key of the time at which a row was measured, in milliseconds since 1970.
pub const MEASURED_MS: &str = "measured_ms";
/// The key of a flag that marks a row ended by a fault of the machine or of a plugin. Such a row says nothing about its
/// solution.
pub const INCONCLUSIVE: &str = "inconclusive";
/// The key of the run's flags for the timer, the inputs and the validators, such as `timer-events`. The value is empty
/// if the run had none.
pub const CONDITIONS: &str = "conditions";
/// The key under which a database returns the name of the row's [`Status`](crate::Status).
pub const STATUS: &str = "status";
/// The key under which a database returns the lower precision that the solution declares, if any.
pub const PRECISION: &str = "precision";

/// The provenance of the results in one record of a database.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, Default)]
pub struct Provenance {
    /// The record's key. A problem has several records if it was measured under different conditions.
    pub key: RString,
    /// The problem's key.
    pub problem: RString,
    /// The device on which the results were measured.
    pub device: DeviceInfo,
    /// The name of each solution that was tried, with its values under the keys of this module.
    pub results: RVec<Tuple2<RString, Values>>,
}

/// Receives the provenance of the records that a database reads.
#[derive(Clone)]
pub struct Sink(pub(crate) ProvenanceObject);

impl Sink {
    /// Declares that this database keeps provenance, and returns the sink. `None` if the host is too old to use
    /// provenance.
    ///
    /// `--skip-known` then measures a problem again unless the provenance shows that its results are still valid.
    pub fn of(setup: &Setup) -> Option<Self> {
        let host = setup.service::<ProvenanceObject>().ok()?;
        host.announce();
        Some(Self(host))
    }

    /// Passes one record's provenance to the host. Call this in [`Database::read`](crate::Database::read), before
    /// pushing the record itself.
    pub fn push(&self, provenance: &Provenance) {
        self.0.push(provenance);
    }
}
