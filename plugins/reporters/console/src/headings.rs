//! What opens a run and a problem.

use console::style;
use kernmark_plugin_api::{DeviceInfo, Problem, Run, Values};
use kernmark_report::{finite, first_line, printable};

use crate::units;

/// The device and the settings. A further pass gets only its number.
pub fn run(run: &Run) -> String {
    if run.index > 0 {
        return format!("\n{}\n", style(format!("Run {}", run.index)).bold());
    }
    let (values, device) = (&run.values, &run.device);
    let title = format!("kernmark {}", printable(values.text("version").unwrap_or_default()));
    let facts = [
        ("replay of", values.text("started").filter(|_| values.flag("replayed")).map(str::to_owned)),
        ("device", Some(describe(device))),
        ("shard", phrase(values, "shard", "", "")),
        ("shards", phrase(values, "shards", "", "")),
        ("tools", list([phrase(&device.values, "compiler", "", ""), phrase(&device.values, "driver", "driver ", "")])),
        ("timer", list([phrase(values, "timer", "", ""), phrase(values, "cache", "", " caches")])),
        ("seed", Some(run.seed.to_string())),
        ("output", values.text("out").map(str::to_owned)),
    ];
    let facts: String = facts.into_iter().filter_map(|(name, text)| Some(fact(name, &printable(&text?)))).collect();
    format!("{}\n{facts}", style(title.trim_end()).bold())
}

/// A problem's place in the run, its key, and how often and where it is called.
pub fn problem(problem: &Problem, place: &str) -> String {
    let calls = (problem.calls != 1).then(|| units::counted(problem.calls, "call"));
    // The folders of a path say little here, and would fill the line.
    let origin = problem.origin.rsplit('/').next().filter(|origin| !origin.is_empty());
    let context = list([calls, origin.map(|origin| printable(origin).into_owned())]);
    let context = context.map(|context| format!("  {}", style(context).dim())).unwrap_or_default();
    format!("\n{} {}{context}\n", style(place).dim(), style(printable(&problem.key)).bold())
}

/// A named line of the header or the summary.
pub fn fact(name: &str, text: &str) -> String {
    format!("  {}  {text}\n", style(format!("{name:9}")).dim())
}

fn describe(device: &DeviceInfo) -> String {
    let unit = match device.backend.as_str() {
        "cpu" => "thread",
        "hip" => "compute unit",
        _ => "multiprocessor",
    };
    let details = list([
        Some(device.arch.to_string()),
        (device.compute_units > 0).then(|| units::counted(device.compute_units, unit)),
        (device.memory > 0).then(|| format!("{:.1} GiB", device.memory as f64 / f64::from(1 << 30))),
        finite(&device.values, "peak_gbps").map(|peak| format!("{peak:.0} GB/s")),
    ]);
    let details = details.map(|details| format!(" ({details})")).unwrap_or_default();
    format!("{}: {}{details}", device.id, device.name)
}

fn phrase(values: &Values, key: &str, before: &str, after: &str) -> Option<String> {
    let value = values.get(key)?.to_string();
    (!value.is_empty()).then(|| format!("{before}{}{after}", first_line(&value)))
}

/// The parts that are known, with commas between them.
fn list<const N: usize>(parts: [Option<String>; N]) -> Option<String> {
    parts.into_iter().flatten().filter(|part| !part.is_empty()).reduce(|all, part| all + ", " + &part)
}
