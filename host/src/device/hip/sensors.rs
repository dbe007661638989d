//! Clock, power and temperature, from the amdgpu driver's files in sysfs.

use std::path::{Path, PathBuf};

use crate::device::sensors::Readings;
use crate::vendor::libraries::matches;

/// The driver's folder of sensors, which a container or a virtual machine may not show.
pub fn folder(bus_id: &str) -> Option<PathBuf> {
    matches(&Path::new("/sys/bus/pci/devices").join(bus_id.to_lowercase()), "hwmon/hwmon*").pop()
}

/// The readings have no nominal clock, since the driver lowers the clock as soon as a sample has ended.
pub fn read(folder: &Path) -> Readings {
    Readings {
        clock_mhz: read_first(folder, &["freq1_input"]).map(|hertz| hertz / 1e6),
        power_w: read_first(folder, &["power1_input", "power1_average"]).map(|microwatts| microwatts / 1e6),
        // The hottest spot, or else the edge.
        temperature_c: read_first(folder, &["temp2_input", "temp1_input"]).map(|millidegrees| millidegrees / 1e3),
        ..Readings::default()
    }
}

/// Reads the first of these files that holds a number, since GPUs differ in which files they have. Returns `None` if
/// none of the files exists, and NaN if none can be read.
fn read_first(folder: &Path, names: &[&str]) -> Option<f64> {
    let files: Vec<_> = names.iter().map(|name| folder.join(name)).filter(|file| file.exists()).collect();
    if files.is_empty() {
        return None;
    }
    let number = files.iter().find_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok());
    Some(number.unwrap_or(f64::NAN))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_files(files: &[(&str, &str)]) -> Readings {
        let folder = tempfile::tempdir().unwrap();
        for (file, text) in files {
            std::fs::write(folder.path().join(file), text).unwrap();
        }
        read(folder.path())
    }

    #[test]
    fn each_reading_comes_from_the_first_file_that_answers() {
        let power = [("power1_input", ""), ("power1_average", "412000000\n")];
        let others = [("freq1_input", "1700000000\n"), ("temp1_input", "41000\n"), ("temp2_input", "58500\n")];
        let Readings { clock_mhz, power_w, temperature_c, .. } = read_files(&[&power[..], &others].concat());
        assert_eq!([clock_mhz, power_w, temperature_c], [1700.0, 412.0, 58.5].map(Some));
    }

    #[test]
    fn a_missing_sensor_is_left_out_and_a_broken_one_is_named() {
        let (values, implausible) = read_files(&[("freq1_input", "unknown")]).plausible_values();
        assert!(values.is_empty());
        assert_eq!(implausible, ["clock_mhz"]);
    }
}
