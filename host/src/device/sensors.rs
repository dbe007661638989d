//! A device's clock, power and temperature, as values of a row.

use kernmark_plugin_api::Values;
use serde::Deserialize;

/// Below this share of its nominal speed, a clock counts as throttled even if the device gives no reason.
const SLOW_CLOCK: f64 = 0.8;
/// From this share on, a clock has no further to rise.
const FULL_CLOCK: f64 = 0.99;

/// What the sensors say, believable or not. NaN is a reading that failed.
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

    /// The believable readings, and the names of the others.
    pub fn sift(&self) -> (Values, Vec<&'static str>) {
        let (mut values, mut nonsense) = (Values::new(), Vec::new());
        for (key, reading, believable) in [
            ("clock_mhz", self.clock_mhz, 50.0..=10_000.0),
            ("power_w", self.power_w, 1.0..=5000.0),
            ("temperature_c", self.temperature_c, 1.0..=150.0),
        ] {
            match reading {
                Some(reading) if believable.contains(&reading) => values.set(key, reading),
                Some(_) => nonsense.push(key),
                None => {}
            }
        }
        let share = values.float("clock_mhz").zip(self.nominal_mhz).map(|(clock, nominal)| clock / nominal);
        let slow = share.filter(|share| *share < SLOW_CLOCK).map(|share| format!("clock at {:.0}%", share * 100.0));
        let reasons: Vec<_> = self.throttled.iter().cloned().chain(slow).collect();
        if !reasons.is_empty() {
            values.set("throttled", reasons.join(", "));
        }
        (values, nonsense)
    }
}
