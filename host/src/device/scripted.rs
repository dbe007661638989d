//! A device that runs nothing and reads its times from a script, for testing and measuring the loop itself.
//!
//! A launch takes as many microseconds as its last parameter says, if that is an `f64`. Memory reads as zeros.

use std::cell::Cell;
use std::f64::consts::TAU;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use kernmark_plugin_api::{DeviceInfo, LaunchShape, Span, Values};
use serde::Deserialize;

use super::watch::{Probe, Signs};
use super::{Backend, Kernel, Memory, Samples, Timer, TimerOptions};
use crate::compile::{Binary, Builder, Target};
use crate::device::sensors::Readings;
use crate::error::{Result, parse_toml};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Script {
    name: Option<String>,
    seed: u64,
    /// Each sample's standard deviation, as a share of its time.
    noise: f64,
    /// The mean of a delay that each sample has besides, whatever its length.
    jitter_us: f64,
    /// The standard deviation, as a share, by which a solution's time on a problem differs from seed to seed.
    run_noise: f64,
    /// The share of samples that take three times as long.
    outliers: f64,
    /// The amplitude, as a share, and the period of a slow swing in speed.
    drift: f64,
    drift_period_ms: f64,
    /// The device is this much slower, as a share, for so long at first.
    slow_start: f64,
    slow_start_ms: f64,
    /// Another program takes half of the device's time, from this time on and for so long.
    busy_from_ms: f64,
    busy_ms: f64,
    /// The share of samples whose gate gives up, which doubles their time.
    ungated: f64,
    /// The number of the sample whose record the timer loses.
    lose_sample: Option<u64>,
    sensors: Readings,
    /// The device's `values`, such as `limit_gbps`.
    values: Values,
}

pub struct Scripted {
    info: DeviceInfo,
    script: Script,
    next_address: Cell<u64>,
    /// The sum of all launches' times, in microseconds.
    work: Rc<Cell<f64>>,
}

impl Scripted {
    pub fn open(path: &Path) -> Result<Self> {
        let script: Script = parse_toml(path, &kernmark_text::read(path)?)?;
        let mut values = Values::new().with("max_threads", 1024u64).with("max_shared", 0u64);
        values.merge(&script.values);
        let [id, backend, arch] = ["scripted"; 3].map(Into::into);
        let name = script.name.as_deref().unwrap_or("scripted").into();
        let info = DeviceInfo { id, backend, name, arch, compute_units: 1, memory: 64 << 30, values };
        Ok(Self { info, script, next_address: Cell::new(4096), work: Rc::default() })
    }
}

impl Memory for Span {
    fn span(&self) -> Span {
        *self
    }
}

impl Backend for Scripted {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> &Target {
        &Target::Scripted
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(self.info.memory)
    }

    fn allocate(&self, bytes: u64, _fenced: bool) -> Result<Box<dyn Memory>> {
        let span = Span { address: self.next_address.get(), bytes: bytes.max(1).next_multiple_of(4096) };
        self.next_address.set(span.end());
        Ok(Box::new(span))
    }

    unsafe fn write(&self, _: u64, _: &[u8]) -> Result<()> {
        Ok(())
    }

    unsafe fn read(&self, _: u64, bytes: &mut [u8]) -> Result<()> {
        bytes.fill(0);
        Ok(())
    }

    unsafe fn fill(&self, _: Span, _: u8) -> Result<()> {
        Ok(())
    }

    fn load(&self, binary: &Binary) -> Result<Vec<Box<dyn Kernel>>> {
        Ok(binary.symbols.iter().map(|_| Box::new(Delay(self.work.clone())) as _).collect())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn timer(&self, _: TimerOptions, _: &Builder) -> Result<Box<dyn Timer>> {
        let (script, work) = (self.script.clone(), self.work.clone());
        let random = fastrand::Rng::with_seed(script.seed);
        Ok(Box::new(Playback {
            script,
            work,
            random,
            now_ms: 0.0,
            taken: 0,
            samples: Vec::new(),
            lost: false,
            signs: Signs::default(),
            is_ungated: false,
        }))
    }

    fn sensors(&self) -> Result<Readings> {
        Ok(self.script.sensors.clone())
    }
}

struct Delay(Rc<Cell<f64>>);

impl Kernel for Delay {
    fn parameters(&self) -> Option<&[usize]> {
        None
    }

    unsafe fn enqueue(&self, _: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
        let time = parameters.last().and_then(|&bytes| bytes.try_into().ok()).map_or(0.0, f64::from_le_bytes);
        self.0.set(self.0.get() + time);
        Ok(())
    }
}

struct Playback {
    script: Script,
    work: Rc<Cell<f64>>,
    random: fastrand::Rng,
    now_ms: f64,
    taken: u64,
    samples: Vec<f64>,
    lost: bool,
    signs: Signs,
    is_ungated: bool,
}

fn exponential(random: &mut fastrand::Rng) -> f64 {
    -(1.0 - random.f64()).ln()
}

fn normal(random: &mut fastrand::Rng) -> f64 {
    (2.0 * exponential(random)).sqrt() * (TAU * random.f64()).cos()
}

impl Playback {
    /// A factor that holds for as long as the same work runs on the same memory, as a real placement's does.
    fn placement(&self, operands: &[Span]) -> f64 {
        let mut hasher = DefaultHasher::new();
        (self.script.seed, self.work.get().to_bits(), operands.first().map(|span| span.address)).hash(&mut hasher);
        (self.script.run_noise * normal(&mut fastrand::Rng::with_seed(hasher.finish()))).exp()
    }

    fn is_busy(&self) -> bool {
        (0.0..self.script.busy_ms).contains(&(self.now_ms - self.script.busy_from_ms))
    }

    fn slowdown(&mut self) -> f64 {
        let Script { noise, outliers, drift, drift_period_ms, slow_start, slow_start_ms, .. } = self.script;
        let normal = normal(&mut self.random);
        let swing = if drift > 0.0 { drift * (TAU * self.now_ms / drift_period_ms).sin() } else { 0.0 };
        let start = if self.now_ms < slow_start_ms { slow_start } else { 0.0 };
        let outlier = if self.random.f64() < outliers { 3.0 } else { 1.0 };
        (noise * normal).exp() * (1.0 + swing) * (1.0 + start) * outlier
    }
}

impl Timer for Playback {
    fn describe(&self) -> Values {
        let fell_back = self.script.lose_sample.is_some_and(|lost| lost < self.taken);
        Values::new().with("timer", if fell_back { "script-fallback" } else { "script" }).with("resolution_us", 0.0)
    }

    fn sample(&mut self, operands: &[Span], launches: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.work.set(0.0);
        launches()?;
        let mut time = self.work.get() * self.placement(operands) * self.slowdown();
        if self.script.jitter_us > 0.0 {
            time += self.script.jitter_us * exponential(&mut self.random);
        }
        if self.is_busy() {
            self.signs.is_held_up = true;
            time *= 2.0;
        }
        if self.script.ungated > 0.0 && self.random.f64() < self.script.ungated {
            self.is_ungated = true;
            time *= 2.0;
        }
        self.now_ms += time / 1e3;
        self.signs.longest_us = self.signs.longest_us.max(time);
        self.lost |= self.script.lose_sample == Some(self.taken);
        self.taken += 1;
        self.samples.push(time);
        Ok(())
    }

    fn collect(&mut self) -> Result<Samples> {
        let samples = std::mem::take(&mut self.samples);
        Ok(if std::mem::take(&mut self.lost) { Samples::Lost } else { Samples::Taken(samples) })
    }

    fn take_ungated(&mut self) -> bool {
        std::mem::take(&mut self.is_ungated)
    }

    fn probe(&mut self) -> Option<&mut dyn Probe> {
        Some(self)
    }
}

impl Probe for Playback {
    fn now(&self) -> Duration {
        Duration::try_from_secs_f64(self.now_ms / 1e3).unwrap_or_default()
    }

    fn sleep(&mut self, time: Duration) {
        self.now_ms += time.as_secs_f64() * 1e3;
    }

    fn spin(&mut self, time: Duration) -> Result<f64> {
        let lost = if self.is_busy() { 0.5 } else { 0.0 };
        self.sleep(time);
        Ok(lost)
    }

    fn take_signs(&mut self) -> Signs {
        std::mem::take(&mut self.signs)
    }
}
