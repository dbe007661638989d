//! Clock, power, temperature and throttling, from NVML.

use kernmark_plugin_api::DeviceInfo;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::{Device, Nvml};

use crate::device::sensors::Readings;
use crate::error::{At, Result};

pub struct Sensors {
    device: Device<'static>,
    nominal_mhz: Option<f64>,
}

impl Sensors {
    pub fn open(info: &DeviceInfo) -> Result<Self> {
        let nvml = Box::leak(Box::new(Nvml::init().at("NVML")?));
        let device = nvml.device_by_pci_bus_id(info.values.text("bus_id").unwrap_or_default()).at("NVML")?;
        Ok(Self { device, nominal_mhz: info.values.float("nominal_mhz") })
    }

    pub fn read(&self) -> Readings {
        let reading = |value: Result<u32, _>, unit: f64| Some(value.map_or(f64::NAN, |value| f64::from(value) * unit));
        let reasons = self.device.current_throttle_reasons().unwrap_or(ThrottleReasons::empty());
        let causes = [
            (ThrottleReasons::SW_POWER_CAP | ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "power"),
            (ThrottleReasons::SW_THERMAL_SLOWDOWN | ThrottleReasons::HW_THERMAL_SLOWDOWN, "heat"),
            (ThrottleReasons::HW_SLOWDOWN, "hardware"),
        ];
        let active = causes.into_iter().filter(|(flags, _)| reasons.intersects(*flags));
        let throttled = active.map(|(_, cause)| cause.into()).collect();
        Readings {
            clock_mhz: reading(self.device.clock_info(Clock::SM), 1.0),
            nominal_mhz: self.nominal_mhz,
            power_w: reading(self.device.power_usage(), 1e-3),
            temperature_c: reading(self.device.temperature(TemperatureSensor::Gpu), 1.0),
            throttled,
        }
    }
}
