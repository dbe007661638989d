//! The client's log: a row for each problem and solution. Scripts pick its columns by position.

use kernmark_plugin_api::{DeviceInfo, Level, Result, Row, Status, Value};
use kernmark_report::Document;

use super::cells::{self, Speed};
use super::contraction::Contraction;

const PROBLEM: &str = "run,problem-progress,solution-progress,operation,problem-sizes";
const LITE_ONLY: &str = "bias-type,factor-dim,activation-type";
const SOLUTION: &str = "solution,validation,time-us,gflops,empty,total-gran,tiles-per-cu,num-cus,tile0-gran,tile1-gran,\
                        cu-gran,wave-gran,mem-read-bytes,mem-write-bytes,temp-edge,clock-sys,clock-soc,clock-mem,fan-rpm,\
                        hardware-samples";
const CLASSIC_ONLY: &str = "gfx-frequency(median),power(median),hotspot-temperature(median)";

/// A problem's position in the run.
#[derive(Clone, Copy)]
pub struct Position {
    pub run: u64,
    pub problem: u64,
    pub problem_count: u64,
}

pub struct ClientLog {
    file: Document,
    titles: Vec<&'static str>,
    /// Whether the log goes to standard output too.
    prints: bool,
}

impl ClientLog {
    pub fn new(file: Document, is_lite: bool, prints: bool) -> Result<Self> {
        let parts = if is_lite { [PROBLEM, LITE_ONLY, SOLUTION] } else { [PROBLEM, SOLUTION, CLASSIC_ONLY] };
        let titles = parts.into_iter().flat_map(|part| part.split(',')).chain(["enqueue-time"]).collect();
        let mut log = Self { file, titles, prints };
        log.append(&(log.titles.join(",") + "\n"))?;
        Ok(log)
    }

    /// Writes a problem's rows, with their final verdicts and times.
    pub fn write(
        &mut self,
        position: Position,
        contraction: &Contraction,
        rows: &[&Row],
        device: &DeviceInfo,
    ) -> Result<()> {
        let mut text = String::new();
        for (index, row) in rows.iter().enumerate() {
            let (verdict, level) = verdict(row.status);
            if level > contraction.style.level {
                continue;
            }
            let speed = Speed::of(row, contraction.flops);
            let time_us = speed.map_or("nan".into(), |speed| cells::number(speed.time_us));
            let gflops = speed.map_or("nan".into(), |speed| cells::number(speed.gflops));
            let cell = |title: &&str| match *title {
                "run" => position.run.to_string(),
                "problem-progress" => format!("{}/{}", position.problem, position.problem_count.saturating_sub(1)),
                "solution-progress" => format!("{index}/{}", rows.len() - 1),
                "operation" => contraction.identifier(),
                "problem-sizes" => cells::text(&Value::from(contraction.sizes()).to_string()),
                "bias-type" => contraction.bias_type().into(),
                "factor-dim" => contraction.factor_dim().to_string(),
                "activation-type" => contraction.activation_type(),
                "solution" => cells::text(&row.solution.name),
                "validation" => verdict.into(),
                "time-us" => time_us.clone(),
                "gflops" => gflops.clone(),
                "empty" => String::new(),
                "num-cus" => device.compute_units.to_string(),
                "clock-sys" | "gfx-frequency(median)" => cells::reported(row, "clock_mhz"),
                "temp-edge" => cells::reported(row, "temperature_c"),
                "power(median)" => cells::reported(row, "power_w"),
                other => cells::reported(row, other),
            };
            text += &self.titles.iter().map(cell).collect::<Vec<_>>().join(",");
            text.push('\n');
        }
        self.append(&text)
    }

    fn append(&mut self, text: &str) -> Result<()> {
        self.file.append(text.as_bytes(), &[])?;
        if self.prints { kernmark_report::print(text) } else { Ok(()) }
    }
}

/// The client's word for a status, and the level at which it logs such a row.
fn verdict(status: Status) -> (&'static str, Level) {
    match status {
        Status::Passed => ("PASSED", Level::Normal),
        Status::Unchecked => ("NO_CHECK", Level::Normal),
        Status::Skipped => ("DID_NOT_SATISFY_ASSERTS", Level::Terse),
        Status::Failed => ("FAILED", Level::Error),
        Status::Crashed | Status::TimedOut | Status::BuildError => ("INVALID", Level::Error),
    }
}
