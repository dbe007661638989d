//! Clock, power and temperature, from the amdgpu driver's files in sysfs.

use std::path::{Path, PathBuf};

use crate::device::sensors::Readings;
use crate::vendor::libraries::matches;

/// The driver's folder of sensors, which a container or a virtual machine may not show.
pub fn folder(bus_id: &str) -> Option<PathBuf> {
    matches(&Path::new("/sys/bus/pci/devices").join(bus_id.to_lowercase()), "hwmon/hwmon*").pop()
}

/// There is no nominal clock to go with these: the driver drops the clock as soon as a sample has ended.
pub fn read(folder: &Path) -> Readings {
    // GPUs differ in which files they have.
    let reading = |files: &[&str], units: f64| {
        let mut present = files.iter().map(|file| folder.join(file)).filter(|file| file.exists()).peekable();
        present.peek()?;
        let number = present.find_map(|file| std::fs::read_to_string(file).ok()?.trim().parse::<f64>().ok());
        Some(number.map_or(f64::NAN, |number| number / units))
    };
    Readings {
        clock_mhz: reading(&["freq1_input"], 1e6),
        power_w: reading(&["power1_input", "power1_average"], 1e6),
        // The hottest spot, or else the edge.
        temperature_c: reading(&["temp2_input", "temp1_input"], 1e3),
        ..Readings::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_files(files: &[(&str, &str)]) -> Readings {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(file, text)| std::fs::write(folder.path().join(file), text).unwrap());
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
        let (values, nonsense) = read_files(&[("freq1_input", "unknown")]).sift();
        assert_eq!((values.is_empty(), nonsense), (true, vec!["clock_mhz"]));
    }
}
