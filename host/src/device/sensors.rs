//! A device's clock, power and temperature, as values of a row.

use std::ops::RangeInclusive;

use kernmark_plugin_api::Values;
use serde::Deserialize;

/// Below this fraction of its nominal speed, a clock counts as throttled even if the device gives no reason.
const SLOW_CLOCK: f64 = 0.8;
/// From this fraction of its nominal speed on, a clock counts as fully warmed up.
const FULL_CLOCK: f64 = 0.99;

/// The sensors' readings, plausible or not. NaN is a reading that failed.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Readings {
    pub clock_mhz: Option<f64>,
    pub nominal_mhz: Option<f64>,
    pub power_w: Option<f64>,
    pub temperature_c: Option<f64>,
    /// The device's own reasons for slowing down.
    pub throttled: Vec<String>,
}

impl Readings {
    pub fn is_at_full_clock(&self) -> bool {
        self.clock_mhz.zip(self.nominal_mhz).is_some_and(|(clock, nominal)| clock >= FULL_CLOCK * nominal)
    }

    /// Returns the plausible readings, and the names of the implausible ones.
    pub fn plausible_values(&self) -> (Values, Vec<&'static str>) {
        let mut values = Values::new();
        let mut implausible = Vec::new();
        let mut add = |key, reading: Option<f64>, plausible: RangeInclusive<f64>| match reading {
            Some(reading) if plausible.contains(&reading) => values.set(key, reading),
            Some(_) => implausible.push(key),
            None => {}
        };
        add("clock_mhz", self.clock_mhz, 50.0..=10_000.0);
        add("power_w", self.power_w, 1.0..=5000.0);
        add("temperature_c", self.temperature_c, 1.0..=150.0);

        let mut reasons = self.throttled.clone();
        if let Some(clock_mhz) = values.float("clock_mhz")
            && let Some(nominal_mhz) = self.nominal_mhz
            && clock_mhz / nominal_mhz < SLOW_CLOCK
        {
            reasons.push(format!("clock at {:.0}%", clock_mhz / nominal_mhz * 100.0));
        }
        if !reasons.is_empty() {
            values.set("throttled", reasons.join(", "));
        }
        (values, implausible)
    }
}
