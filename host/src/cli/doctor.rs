//! `kernmark doctor`: what was found, what is missing, and whether the timer tells the truth.

use std::fmt::Display;

use kernmark_plugin_api::LaunchShape;

use super::say;
use crate::cli::args::{ChainArgs, TimerArgs};
use crate::compile::{Builder, Unit, cpp};
use crate::device::{Backend, Choice, Samples, cuda, hip, ticks_per_us};
use crate::error::{Exit, Result, bail_env};
use crate::folders;
use crate::plugins::{Kind, Registry};
use crate::statistics::median;
use crate::vendor::{amd, nvidia};

pub const PROGRAM: (&str, &[&str]) = ("spin.cu", &["spin"]);

/// The first is the base: a kernel takes a little longer than its spin, but differences are exact.
const SPINS_US: [u64; 3] = [10, 100, 1000];
const SAMPLES: usize = 21;

#[derive(clap::Args)]
pub struct Options {
    /// The device whose timer is tested
    #[arg(long, default_value = "auto")]
    device: Choice,
    #[command(flatten)]
    timer: TimerArgs,
    #[command(flatten)]
    chain: ChainArgs,
}

/// Prints a finding, and says whether all is well.
fn show(what: &str, finding: Result<impl Display>) -> Result<bool> {
    match &finding {
        Ok(found) => say(format_args!("ok       {what:13} {found}")),
        Err(error) => say(format_args!("missing  {what:13} {error}")),
    }?;
    Ok(finding.is_ok())
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<Exit> {
        let mut is_well = show("plugins", self.plugins(registry))?;
        is_well &=
            show("cache", folders::stock().and_then(|_| folders::cache()).map(|folder| folder.display().to_string()))?;
        // Each of these matters only to a device that needs it, and then opening that fails.
        show("C++ compiler", cpp::environment::version())?;
        show("CUDA driver", cuda::count().map(|count| format!("{count} device(s)")))?;
        let ordinal = if let Choice::Cuda(ordinal) = self.device { ordinal } else { 0 };
        if let Ok(gpu) = cuda::describe(ordinal) {
            show("nvrtc", cuda::compiler(&gpu).map(|compiler| compiler.file.display().to_string()))?;
            let major = cuda::latest_major(&gpu)?;
            for library in ["cupti", "cublasLt", "cudnn.so.9", "cusparse"] {
                show(library, nvidia::toolkit::find(library, major).map(|file| file.display().to_string()))?;
            }
        }
        if show("HIP runtime", hip::count().map(|count| format!("{count} device(s)")))? {
            for library in ["hiprtc", "rocblas"] {
                show(library, amd::rocm::find_for_runtime(library).map(|file| file.display().to_string()))?;
            }
        }
        let device = self.device.open();
        is_well &= show(
            "device",
            device.as_ref().map(|device| format!("{}: {}", device.info().id, device.info().name)).map_err(Clone::clone),
        )?;
        if let Ok(device) = device {
            show("sensors", sensors(&*device))?;
            is_well &= self.test_timer(&*device).or_else(|error| show("timer", Err::<&str, _>(error)))?;
        }
        Ok(if is_well { Exit::Success } else { Exit::Environment })
    }

    fn plugins(&self, registry: &'static Registry) -> Result<String> {
        let (chain, mut names) = (self.chain.build(registry)?, Vec::new());
        for kind in Kind::ALL {
            names.extend(chain.plugins(kind, None)?.into_iter().map(|link| link.name));
        }
        Ok(names.join(", "))
    }

    /// Times a kernel that spins on the device's own clock.
    fn test_timer(&self, device: &dyn Backend) -> Result<bool> {
        let builder = Builder::default();
        let unit =
            Unit { native: device.info().backend == "cpu", ..Unit::of_host(device.target(), PROGRAM.0, PROGRAM.1)? };
        let (kernels, mut timer) =
            (device.load(&builder.build(&unit)?)?, device.timer(self.timer.options(), &builder)?);
        let mut time = |spin_us: u64| {
            let [rate, time] = [ticks_per_us(device.info()), spin_us as f64].map(f64::to_le_bytes);
            for _ in 0..SAMPLES {
                timer.sample(&[], &mut || kernels[0].launch(LaunchShape::linear(1, 1), &[&rate, &time]))?;
            }
            let Samples::Taken(samples) = timer.collect()? else {
                bail_env!("the profiler lost a record; try --timer events")
            };
            // Other programs interrupt a CPU's spins, and can only make them longer.
            Ok(if unit.native { samples.into_iter().fold(f64::INFINITY, f64::min) } else { median(&samples) })
        };
        let times = SPINS_US.into_iter().map(&mut time).collect::<Result<Vec<_>>>()?;
        timer.take_warning().inspect(|warning| crate::error::print_diagnostic("warning", warning));
        let method: Vec<_> = timer.describe().iter().map(|(key, value)| format!("{key} {value}")).collect();
        show("timer", Ok(method.join(", ")))?;
        let mut is_true = true;
        for (spin_us, time) in SPINS_US.into_iter().zip(&times).skip(1) {
            let (expected, measured) = ((spin_us - SPINS_US[0]) as f64, time - times[0]);
            // A GPU's clock may step by a microsecond, at either end of either spin.
            let agrees = (measured - expected).abs() <= (0.01 * expected).max(2.0);
            let verdict = if agrees { "ok" } else { "wrong" };
            say(format_args!(
                "{verdict:8} {:13} a spin that is {expected} µs longer reads {measured:.2} µs longer",
                "self-test"
            ))?;
            is_true &= agrees;
        }
        Ok(is_true)
    }
}

fn sensors(device: &dyn Backend) -> Result<String> {
    let (values, _) = device.sensors()?.sift();
    if values.is_empty() {
        bail_env!("this device reports no clock, power or temperature");
    }
    Ok(values.iter().map(|(key, value)| format!("{key} {value}")).collect::<Vec<_>>().join(", "))
}
