//! Makes a row's time and rates from its samples.

use kernmark_plugin_api::{DataType, DeviceInfo, Problem, RNone, RSome, Row, Values};
use kernmark_report::multiplies_in;

use crate::statistics::{median_interval, typical};

/// No time is less than this, so that every ratio of times exists. It is below any timer's resolution.
pub const MIN_TIME_US: f64 = 0.001;

/// The values of a row that follow from its time.
const TIME_VALUES: [&str; 8] = ["samples", "ci_low_us", "ci_high_us", "gflops", "gbps", "ceiling", "bound", "dropped"];

pub fn remove_time(row: &mut Row) {
    let others = row.values.iter().filter(|(key, _)| !TIME_VALUES.contains(key));
    row.values = others.map(|(key, value)| (key, value.clone())).collect();
    row.time_us = RNone;
}

pub struct RateCalculator<'a> {
    pub problem: &'a Problem,
    pub device: &'a DeviceInfo,
    pub ceilings: Values,
}

impl RateCalculator<'_> {
    /// Gives a row its samples, time and rates. The time comes from `corrected`: the samples without the device's
    /// drift.
    pub fn set_time(&self, row: &mut Row, samples: &[f64], corrected: &[f64]) {
        let time_us = typical(corrected).max(MIN_TIME_US);
        remove_time(row);
        row.samples_us = samples.into();
        if let Some(limit) = self.exceeded_limit(time_us) {
            let advice = "check the problem's `flops` and `bytes`";
            row.reason = format!("{time_us:.3} µs is faster than the device's {limit} allows; {advice}").into();
            return;
        }
        row.time_us = RSome(time_us);
        row.values.set("samples", samples.len() as u64);
        if let Some((low, high)) = median_interval(corrected) {
            row.values.set("ci_low_us", low);
            row.values.set("ci_high_us", high);
        }
        self.set_rates(row, time_us);
    }

    /// Sets the two rates, and says which of the device's ceilings is nearer.
    fn set_rates(&self, row: &mut Row, time_us: f64) {
        let mut shares = Vec::new();
        if self.problem.flops > 0 {
            let gflops = self.problem.flops as f64 / time_us / 1e3;
            row.values.set("gflops", gflops);
            shares.extend(self.peak_gflops(row).map(|peak| (gflops / peak, "arithmetic")));
        }
        if self.problem.bytes > 0 {
            let gbps = self.problem.bytes as f64 / time_us / 1e3;
            row.values.set("gbps", gbps);
            shares.extend(self.ceilings.float("peak_gbps").map(|peak| (gbps / peak, "memory")));
        }
        if let Some((share, bound)) = shares.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
            row.values.set("ceiling", share);
            row.values.set("bound", bound);
        }
    }

    /// Names the physical limit of the device that a time would break.
    fn exceeded_limit(&self, time_us: f64) -> Option<&'static str> {
        let most_work = |limit| self.device.values.float(limit).unwrap_or(f64::INFINITY) * 1e3 * time_us;
        // As many bytes as the cache holds need never reach the memory.
        let moved_bytes = self.problem.bytes.saturating_sub(self.device.values.unsigned("cache").unwrap_or(0));
        if moved_bytes as f64 > most_work("limit_gbps") {
            Some("bandwidth")
        } else if self.problem.flops as f64 > most_work("limit_gflops") {
            Some("arithmetic")
        } else {
            None
        }
    }

    /// Gives the device's peak for the type in which the solution multiplies.
    fn peak_gflops(&self, row: &Row) -> Option<f64> {
        let data_type = match multiplies_in(self.problem, &row.solution)? {
            DataType::BF16 => DataType::F16,
            other => other,
        };
        self.ceilings.float(&format!("peak_gflops_{data_type}"))
    }
}
