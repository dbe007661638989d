//! Whether the machine has a vendor's GPU, as Linux reports it without the vendor's software.

use std::path::Path;

use crate::vendor::libraries::matches;

pub struct Vendor {
    pub name: &'static str,
    /// What has to be installed to use the vendor's GPUs.
    pub software: &'static str,
    /// Patterns of the device files through which the GPUs compute.
    device_files: &'static [&'static str],
    /// The vendor's ID as sysfs writes it, if a GPU on the bus deserves a warning even without those files.
    pci_id: Option<&'static str>,
    /// The environment variables that select among the GPUs.
    variables: &'static [&'static str],
}

pub const NVIDIA: Vendor = Vendor {
    name: "NVIDIA",
    software: "NVIDIA's driver",
    device_files: &["dev/nvidia[0-9]*", "dev/nvgpu"],
    pci_id: Some("0x10de"),
    variables: &["CUDA_VISIBLE_DEVICES"],
};

pub const AMD: Vendor = Vendor {
    name: "AMD",
    software: "ROCm",
    device_files: &["dev/kfd"],
    pci_id: None,
    variables: &["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"],
};

impl Vendor {
    /// Whether this process has been given one of the vendor's GPUs.
    pub fn has_device_file(&self) -> bool {
        !self.is_hidden() && self.has_device_file_under("/".as_ref())
    }

    /// Whether there is one of the vendor's GPUs, even one that has no driver or that a container hasn't been given.
    pub fn is_in_machine(&self) -> bool {
        self.has_device_file() || (!self.is_hidden() && self.is_on_bus_under("/".as_ref()))
    }

    /// An empty list, or -1, is the usual way to ask for no GPU.
    fn is_hidden(&self) -> bool {
        self.variables.iter().filter_map(std::env::var_os).any(|list| list.is_empty() || list == "-1")
    }

    fn has_device_file_under(&self, root: &Path) -> bool {
        self.device_files.iter().any(|pattern| !matches(root, pattern).is_empty())
    }

    fn is_on_bus_under(&self, root: &Path) -> bool {
        matches(root, "sys/bus/pci/devices/*").iter().any(|device| self.is_own_gpu(device))
    }

    fn is_own_gpu(&self, pci_device: &Path) -> bool {
        const DISPLAY_CLASS: &str = "0x03";
        let read = |file| std::fs::read_to_string(pci_device.join(file)).unwrap_or_default();
        Some(read("vendor").trim()) == self.pci_id && read("class").starts_with(DISPLAY_CLASS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in files {
            let file = root.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        root
    }

    #[test]
    fn only_a_gpus_own_device_file_counts() {
        let has = |vendor: &Vendor, file| vendor.has_device_file_under(machine(&[(file, "")]).path());
        assert!(has(&NVIDIA, "dev/nvidia3") && has(&NVIDIA, "dev/nvgpu/igpu0") && has(&AMD, "dev/kfd"));
        assert!(!has(&NVIDIA, "dev/nvidiactl") && !has(&AMD, "dev/nvidia0"));
    }

    #[test]
    fn only_the_vendors_gpus_count_on_the_bus() {
        let is_found = |vendor, class| {
            let files = [("sys/bus/pci/devices/0/vendor", vendor), ("sys/bus/pci/devices/0/class", class)];
            NVIDIA.is_on_bus_under(machine(&files).path())
        };
        assert!(is_found("0x10de\n", "0x030200\n"));
        assert!(!is_found("0x10de\n", "0x060400\n") && !is_found("0x8086\n", "0x030000\n"));
    }
}
