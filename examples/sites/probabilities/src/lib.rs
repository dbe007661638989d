//! A site's own validator: an output holds probabilities, so no tolerance excuses a value outside [0, 1].

use kernmark_plugin_api::{
    About, DataType, Device, Error, OptionKind, Plugin, Result, Setup, Step, Trial, Validator, export,
};

export!(validator: Probabilities);

struct Probabilities {
    device: Device,
    tensor: String,
}

impl Plugin for Probabilities {
    fn about() -> About {
        let about = About::new("probabilities", env!("CARGO_PKG_VERSION"), "Fails an output that leaves [0, 1]");
        about.option("tensor", OptionKind::Text, Some("y"), "The f32 output that holds probabilities")
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self { device: setup.device()?, tensor: setup.options.text("tensor").unwrap_or_default().into() })
    }
}

impl Validator for Probabilities {
    // This never calls `pass`, because a value within the range may still be wrong. The `reference` validator passes
    // solutions.
    fn step(&mut self, step: Step, trial: &mut Trial) -> Result<()> {
        if step != Step::ValidateWarmups {
            return Ok(());
        }
        let name = self.tensor.as_str();
        let is_output =
            trial.problem().outputs().any(|output| output.name == name && output.data_type == DataType::F32);
        let output = trial.operands().iter().find(|operand| is_output && operand.name == name);
        let output = output.ok_or_else(|| Error::input(format_args!("the problem has no f32 output `{name}`")))?;
        let memory: Vec<f32> = self.device.read(output.address, output.layout.extent() as usize)?;
        let lowest = output.layout.offsets().map(|offset| memory[offset as usize]).fold(f32::INFINITY, f32::min);
        trial.report("lowest", f64::from(lowest));
        for offset in output.layout.offsets() {
            let value = memory[offset as usize];
            if !(0.0..=1.0).contains(&value) {
                let coordinates = output.layout.coordinates(offset);
                trial.fail(format_args!("{name}{coordinates:?} is {value}, which is no probability"));
                break;
            }
        }
        Ok(())
    }
}
