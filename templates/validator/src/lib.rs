//! Fails a solution whose f32 outputs leave a range, and reports their largest magnitude.

use kernmark_plugin_api::{
    About, DataType, Device, OptionKind, Plugin, Result, Role, Setup, Step, Trial, Validator, export,
};

export!(validator: Range);

const NAME: &str = "my-project";

struct Range {
    device: Device,
    limit: f64,
}

impl Plugin for Range {
    fn about() -> About {
        let about = About::new(NAME, env!("CARGO_PKG_VERSION"), "Fails f32 outputs that are too large");
        about.option("limit", OptionKind::Float, Some("65504"), "The largest magnitude allowed")
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self { device: setup.device()?, limit: setup.options.float("limit").unwrap_or_default() })
    }
}

impl Validator for Range {
    // This never calls `trial.pass()`, because a value within the range may still be wrong.
    fn step(&mut self, step: Step, trial: &mut Trial) -> Result<()> {
        if step != Step::ValidateWarmups {
            return Ok(());
        }
        let outputs = trial.operands().iter().filter(|operand| matches!(operand.role, Role::Output | Role::InOut));
        for output in outputs.filter(|output| output.data_type == DataType::F32) {
            let memory: Vec<f32> = self.device.read(output.address, output.layout.extent() as usize)?;
            let magnitudes = output.layout.offsets().map(|offset| f64::from(memory[offset as usize].abs()));
            let largest = magnitudes.max_by(f64::total_cmp).unwrap_or_default();
            trial.report(&format!("largest_{}", output.name), largest);
            if largest.is_nan() || largest > self.limit {
                trial.fail(format_args!("{} reaches {largest}, beyond {}", output.name, self.limit));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use kernmark_gemm_problem::Gemm;
    use kernmark_plugin_api::Status;
    use kernmark_plugin_kit::{Host, judge};

    use super::*;

    #[test]
    fn only_an_output_beyond_the_limit_fails() -> Result<()> {
        let host = Host::new()?;
        let mut validator = host.create::<Range>(&[("limit", "10")])?;
        let problem = Gemm::new(2, 1, 1, DataType::F32).problem()?;
        let operands = host.operands(&problem)?;
        let d = operands.iter().find(|operand| operand.name == "d").unwrap().address;
        let mut check =
            |output: [f32; 2]| judge(&mut validator, &problem, &operands, || host.device().write(d, &output));

        let within = check([1.0, -10.0])?;
        assert_eq!(within.status, Status::Unchecked);
        assert_eq!(within.values.float("largest_d"), Some(10.0));
        assert_eq!(check([1.0, -11.0])?.reason, "d reaches 11, beyond 10");
        assert_eq!(check([f32::NAN, 1.0])?.status, Status::Failed);
        Ok(())
    }
}
