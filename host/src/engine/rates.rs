//! Makes a row's time and rates from its samples.

use kernmark_plugin_api::{DataType, DeviceInfo, Problem, RNone, RSome, Row, Solution, Values, WORK};
use kernmark_report::{multiplies_in, own_rates};

use crate::statistics::{median_interval, typical};

/// No time is less than this, so that every ratio of times exists. It is below any timer's resolution.
pub const MIN_TIME_US: f64 = 0.001;

/// The values of a row that follow from its time.
const TIME_VALUES: [&str; 9] =
    ["samples", "ci_low_us", "ci_high_us", "call_us", "gflops", "gbps", "ceiling", "bound", "dropped"];

pub fn remove_time(row: &mut Row) {
    let rates: Vec<_> = own_rates(&row.solution).into_iter().map(|(key, _)| key).collect();
    let others =
        row.values.iter().filter(|(key, _)| !TIME_VALUES.contains(key) && !rates.iter().any(|rate| rate == key));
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
        if let Some(limit) = self.exceeded_limit(&row.solution, time_us) {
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

    /// A solution's own operations and bytes for the problem's work. `share` scales those that it doesn't state.
    fn flops_and_bytes(&self, solution: &Solution, share: f64) -> [f64; 2] {
        let amounts = solution.amounts();
        let amount =
            |(name, problems)| amounts.float(name).map_or(problems as f64 * share, |own| own / solution.work());
        [("flops", self.problem.flops), ("bytes", self.problem.bytes)].map(amount)
    }

    /// Sets the rates, and says which of the device's ceilings is nearer.
    fn set_rates(&self, row: &mut Row, time_us: f64) {
        let call_us = time_us * row.solution.work();
        if row.solution.values.get(WORK).is_some() {
            row.values.set("call_us", call_us);
        }
        for (key, amount) in own_rates(&row.solution) {
            row.values.set(&key, amount / call_us * 1e6);
        }
        let [flops, bytes] = self.flops_and_bytes(&row.solution, 1.0);
        let mut shares = Vec::new();
        if flops > 0.0 {
            let gflops = flops / time_us / 1e3;
            row.values.set("gflops", gflops);
            shares.extend(self.peak_gflops(row).map(|peak| (gflops / peak, "arithmetic")));
        }
        if bytes > 0.0 {
            let gbps = bytes / time_us / 1e3;
            row.values.set("gbps", gbps);
            shares.extend(self.ceilings.float("peak_gbps").map(|peak| (gbps / peak, "memory")));
        }
        if let Some((share, bound)) = shares.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
            row.values.set("ceiling", share);
            row.values.set("bound", bound);
        }
    }

    /// Names the physical limit of the device that a time would break.
    fn exceeded_limit(&self, solution: &Solution, time_us: f64) -> Option<&'static str> {
        // A call that does the work several times may well move the bytes only once.
        let [flops, bytes] = self.flops_and_bytes(solution, solution.work().recip().min(1.0));
        let most_work = |limit| self.device.values.float(limit).unwrap_or(f64::INFINITY) * 1e3 * time_us;
        // As many bytes as the cache holds need never reach the memory.
        let cached_bytes = self.device.values.unsigned("cache").unwrap_or(0) as f64 / solution.work();
        if bytes - cached_bytes > most_work("limit_gbps") {
            Some("bandwidth")
        } else if flops > most_work("limit_gflops") {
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
