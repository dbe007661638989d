//! Clock, power, temperature, throttling and energy, from NVML.

use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use kernmark_plugin_api::DeviceInfo;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::{Device, Nvml};

use crate::device::energy::{EnergyCounter, READING_PERIOD, Reading};
use crate::device::sensors::Readings;
use crate::error::{At, Result};

const ENERGY_COUNTER: &str = "NVML's energy counter";

pub struct Sensors {
    device: Rc<Device<'static>>,
    nominal_mhz: Option<f64>,
}

impl Sensors {
    pub fn open(info: &DeviceInfo) -> Result<Self> {
        let nvml = Box::leak(Box::new(Nvml::init().at("NVML")?));
        let device = nvml.device_by_pci_bus_id(info.values.text("bus_id").unwrap_or_default()).at("NVML")?;
        Ok(Self { device: Rc::new(device), nominal_mhz: info.values.float("nominal_mhz") })
    }

    /// GPUs before Volta have no such counter, and a virtual machine may hide it.
    pub fn energy_counter(&self) -> Result<NvmlEnergy> {
        self.device.total_energy_consumption().at(ENERGY_COUNTER)?;
        Ok(NvmlEnergy { device: self.device.clone(), origin: Instant::now() })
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

pub struct NvmlEnergy {
    device: Rc<Device<'static>>,
    origin: Instant,
}

impl EnergyCounter for NvmlEnergy {
    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    /// A reading can take milliseconds. So another thread takes them, and the device never runs out of work.
    fn read_during(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Vec<Reading>> {
        let device = &*self.device;
        let origin = self.origin;
        thread::scope(|scope| {
            // Dropping the sender ends the readings, even if the work panics.
            let (sender, end) = mpsc::channel::<()>();
            let reader = thread::Builder::new().spawn_scoped(scope, move || read_until(&end, device, origin))?;
            let worked = work();
            drop(sender);
            let readings = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            worked.and(readings)
        })
    }
}

fn read_until(end: &mpsc::Receiver<()>, device: &Device, origin: Instant) -> Result<Vec<Reading>> {
    let mut readings = Vec::new();
    loop {
        let start = origin.elapsed();
        let millijoules = device.total_energy_consumption().at(ENERGY_COUNTER)?;
        let finish = origin.elapsed();
        readings.push(Reading { time: (start + finish) / 2, joules: millijoules as f64 / 1e3 });
        if end.recv_timeout(READING_PERIOD.saturating_sub(finish - start)) != Err(RecvTimeoutError::Timeout) {
            return Ok(readings);
        }
    }
}
