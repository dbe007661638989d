//! `kernmark devices`.

use kernmark_plugin_api::DeviceInfo;
use serde_json::json;

use super::{object, say, say_table};
use crate::device::{cpu, cuda, hip};
use crate::error::{Result, bytes};

#[derive(clap::Args)]
pub struct Options {
    /// An object a line
    #[arg(long)]
    json: bool,
}

/// One vendor's. A fault of its driver hides no other device.
fn gpus(count: Option<Result<u32>>, describe: fn(u32) -> Result<DeviceInfo>) -> Vec<DeviceInfo> {
    let described: Result<_> = count.unwrap_or(Ok(0)).and_then(|count| (0..count).map(describe).collect());
    described.inspect_err(|error| crate::error::print_diagnostic("warning", error)).unwrap_or_default()
}

impl Options {
    pub fn run(self) -> Result<()> {
        let nvidia = gpus(cuda::is_installed().then(cuda::count), cuda::describe);
        let devices =
            [nvidia, gpus(hip::is_installed().then(hip::count), hip::describe), vec![cpu::describe()]].concat();
        if self.json {
            return devices.iter().try_for_each(|DeviceInfo { id, backend, name, arch, compute_units, memory, values }| {
                let values = object(values);
                say(json!({ "id": id, "backend": backend, "name": name, "arch": arch, "compute_units": compute_units, "memory": memory, "values": values }))
            });
        }
        let row = |DeviceInfo { id, name, arch, compute_units, memory, values, .. }: DeviceInfo| {
            [
                id.into(),
                name.into(),
                arch.into(),
                compute_units.to_string(),
                bytes(memory),
                values.text("compiler").unwrap_or_default().into(),
            ]
        };
        say_table(["device", "name", "arch", "units", "memory", "compiler"], devices.into_iter().map(row))
    }
}
