//! The device's ceilings: its peak bandwidth and arithmetic. They are measured once for each kind of device, and
//! cached.

use kernmark_plugin_api::{Level, Values};
use serde_json::json;

use super::Engine;
use crate::compile::Unit;
use crate::folders;
use crate::hash::{digest, hex};
use crate::plugins::Note;
use crate::worker::ceilings;
use crate::worker::client::{CallError, CallResult};

impl Engine {
    pub(super) fn ceilings(&mut self) -> CallResult<Values> {
        if self.ceilings.is_none() {
            self.ceilings = self.load_ceilings()?;
        }
        Ok(self.ceilings.clone().unwrap_or_default())
    }

    /// Returns `None` if another program is using the device, so that the next problem tries again.
    fn load_ceilings(&mut self) -> CallResult<Option<Values>> {
        let device = &self.context.device;
        let Some(unit) = ceilings::unit(&self.context.target).transpose()? else {
            return Ok(Some(device.values.clone()));
        };
        let file = folders::cache()?.join(format!("ceilings-{}.json", hex(&digest(&(device, unit.key())))));
        if let Ok(bytes) = std::fs::read(&file)
            && let Ok(cached) = serde_json::from_slice(&bytes)
        {
            return Ok(Some(cached));
        }
        match self.measure_ceilings(&unit)? {
            None => Ok(Some(Values::new())),
            Some(measured) if measured.is_empty() => Ok(None),
            Some(measured) => {
                // The cache only saves time.
                let _ = kernmark_files::replace(&file, json!(measured).to_string().as_bytes());
                Ok(Some(measured))
            }
        }
    }

    /// Returns `None` if this run can't measure them.
    fn measure_ceilings(&mut self, unit: &Unit) -> CallResult<Option<Values>> {
        let built = self.pool.wait(unit).map_err(CallError::from);
        let cause = match built.and_then(|()| self.worker.measure_ceilings()) {
            Ok(measured) => return Ok(measured),
            Err(CallError::Cancelled) => return Err(CallError::Cancelled),
            Err(CallError::Error(error)) => error.to_string(),
            Err(CallError::Crash(crash)) => crash.reason,
        };
        self.notes.push(Note::Log(Level::Terse, format!("no ceilings: {cause}")));
        Ok(None)
    }
}
