//! Runs shards on this machine, with a child process for each device.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::time::Duration;

use indexmap::IndexMap;

use super::shard::LOG_FILE;
use super::{ShardLauncher, Task};
use crate::device::{self, Choice};
use crate::error::{At, Result, bail_input};
use crate::journal::ShardId;
use crate::process::Child;

pub struct Local {
    devices: Vec<Choice>,
    children: BTreeMap<u32, Child>,
}

/// Joins the ids of these devices with commas. Devices of different kinds are refused.
pub fn ids_of_one_kind(choices: &[Choice]) -> Result<String> {
    let mut kinds = IndexMap::<_, Vec<String>>::new();
    for choice in choices {
        let info = choice.describe()?;
        kinds.entry(device::kind(&info)).or_default().push(info.id.into());
    }
    if kinds.len() > 1 {
        let runs: Vec<_> = kinds.iter().map(|(kind, ids)| format!("--device {} for {kind}", ids.join(","))).collect();
        bail_input!("unlike devices don't make one run; make one with each of {}", runs.join(", and "));
    }
    Ok(kinds[0].join(","))
}

impl Local {
    pub fn new(devices: &[Choice]) -> Self {
        Self { devices: devices.into(), children: BTreeMap::new() }
    }
}

impl ShardLauncher for Local {
    fn start(&mut self, shards: &[u32], task: &Task, run_arguments: &[OsString]) -> Result<()> {
        for &number in shards {
            let count = self.devices.len() as u32;
            let path = ShardId { number, count }.folder(&task.shards).join(LOG_FILE);
            let log = File::options().append(true).create(true).open(&path).at(path.display())?;
            let device = self.devices[number as usize - 1].clone();
            let arguments = Task { device, ..task.clone() }.arguments(run_arguments)?;
            let output = log.try_clone()?;
            let child = Child::spawn("run", |command| {
                command.arg(format!("--shard={number}/{count}")).args(arguments).stdout(output).stderr(log)
            })?;
            self.children.insert(number, child);
        }
        Ok(())
    }

    fn alive(&mut self) -> Result<BTreeSet<u32>> {
        self.children.retain(|_, child| child.is_running());
        Ok(self.children.keys().copied().collect())
    }

    fn stop(&mut self, shards: &[u32]) {
        for child in shards.iter().filter_map(|number| self.children.get(number)) {
            child.interrupt();
        }
    }

    fn poll_period(&self) -> Duration {
        Duration::from_millis(50)
    }
}
