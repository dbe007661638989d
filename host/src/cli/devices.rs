//! `kernmark devices`.

use kernmark_plugin_api::DeviceInfo;
use kernmark_report::units::bytes;
use serde_json::json;

use super::{json_object, print_line, print_table};
use crate::device::{cpu, cuda, hip};
use crate::error::{Result, print_diagnostic};

#[derive(clap::Args)]
pub struct Options {
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

impl Options {
    pub fn run(self) -> Result<()> {
        let devices = all_devices();
        if self.json {
            return devices.iter().try_for_each(|device| print_line(as_json(device)));
        }
        print_table(["device", "name", "arch", "units", "memory", "compiler"], devices.into_iter().map(cells))
    }
}

fn all_devices() -> Vec<DeviceInfo> {
    let mut devices = Vec::new();
    if cuda::is_installed() {
        devices.extend(gpus(cuda::count(), cuda::describe));
    }
    if hip::is_installed() {
        devices.extend(gpus(hip::count(), hip::describe));
    }
    devices.push(cpu::describe());
    devices
}

/// Lists one vendor's GPUs. An error is only a warning, so that a broken driver hides no other device.
fn gpus(count: Result<u32>, describe: fn(u32) -> Result<DeviceInfo>) -> Vec<DeviceInfo> {
    match count.and_then(|count| (0..count).map(describe).collect()) {
        Ok(devices) => devices,
        Err(error) => {
            print_diagnostic("warning", error);
            Vec::new()
        }
    }
}

fn as_json(device: &DeviceInfo) -> serde_json::Value {
    json!({
        "id": device.id,
        "backend": device.backend,
        "name": device.name,
        "arch": device.arch,
        "compute_units": device.compute_units,
        "memory": device.memory,
        "values": json_object(&device.values),
    })
}

fn cells(device: DeviceInfo) -> [String; 6] {
    [
        device.id.into(),
        device.name.into(),
        device.arch.into(),
        device.compute_units.to_string(),
        bytes(device.memory),
        device.values.text("compiler").unwrap_or_default().into(),
    ]
}
