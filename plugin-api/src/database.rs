use std::path::{Path, PathBuf};

use abi_stable::StableAbi;
use abi_stable::std_types::RStr;

use crate::abi::RecordsObject;
use crate::{DeviceInfo, Plugin, Result};

/// A plugin that reads stored results, for `kernmark best`, `kernmark merge` and `kernmark run --skip-known`.
///
/// It runs in the supervisor. A run's results are stored by a [`Reporter`](crate::Reporter) of the same name.
pub trait Database: Plugin {
    /// The path at which the reporter stores this device's results. The file need not exist yet.
    fn locate(&mut self, device: &DeviceInfo) -> Result<PathBuf>;

    /// Reads the database at `path`, and pushes each problem's record to `records`. If `key` is given, only the record
    /// of that problem is wanted.
    fn read(&mut self, path: &Path, key: Option<&str>, records: &mut Records) -> Result<()>;

    /// Adds the records of `sources` to `target`, which need not exist. If they disagree, the last source wins.
    fn merge(&mut self, sources: &[&Path], target: &Path) -> Result<()>;
}

/// The stored result of one solution on one problem.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq)]
pub struct Timing<'a> {
    /// The solution's name.
    pub solver: RStr<'a>,
    /// The kind of algorithm that the solution uses.
    pub algorithm: RStr<'a>,
    /// The time of one call, in milliseconds. Unless it is above 0, the solution counts as never measured.
    pub time_ms: f64,
    /// The bytes of scratch memory that the solution needs.
    pub workspace: u64,
}

impl Timing<'_> {
    /// Whether the time is a real measurement.
    pub fn is_measured(&self) -> bool {
        self.time_ms > 0.0
    }
}

/// Receives the records that a [`Database`] reads.
pub struct Records<'a>(pub(crate) RecordsObject<'a>);

impl<'a> Records<'a> {
    /// For hosts: wraps the object that receives the records.
    pub fn new(host: RecordsObject<'a>) -> Self {
        Self(host)
    }

    /// Passes all timings of one problem to the host. If this fails, return the error from [`Database::read`].
    pub fn push(&mut self, key: &str, timings: &[Timing]) -> Result<()> {
        self.0.push(key.into(), timings.into()).into_result()
    }
}
