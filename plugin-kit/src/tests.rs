use kernmark_plugin_api::{About, OptionKind, Plugin, Result, Setup, Status, Step, Trial, Validator, Values};

use super::*;

/// Gives the verdicts that its option lists, in order.
struct Scripted(Values);

impl Plugin for Scripted {
    fn about() -> About {
        let about = About::new("scripted", "1", "").option("says", OptionKind::Text, Some("pass"), "");
        about.option("limit", OptionKind::Unsigned, Some("3"), "")
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self(setup.options.clone()))
    }
}

impl Validator for Scripted {
    fn step(&mut self, _: Step, trial: &mut Trial) -> Result<()> {
        for word in self.0.text("says").unwrap().split(' ') {
            match word {
                "pass" => trial.pass(),
                "abstain" => trial.abstain(word),
                _ => trial.fail(word),
            }
        }
        Ok(())
    }
}

#[test]
fn options_are_checked_and_have_defaults() -> Result<()> {
    let host = Host::new()?;
    let Scripted(options) = host.create(&[("says", "no")])?;
    assert_eq!(options, Values::new().with("says", "no").with("limit", 3u64));
    let refusal = |option| host.create::<Scripted>(&[option]).err().unwrap().message;
    assert_eq!(refusal(("limit", "-1")), "limit: `-1` won't do; expected a whole number");
    assert_eq!(refusal(("limits", "1")), "scripted has no option `limits`");
    Ok(())
}

#[test]
fn the_first_failure_is_kept_and_an_abstention_is_overridden() -> Result<()> {
    for (says, status, reason) in [
        ("pass first second pass", Status::Failed, "first"),
        ("abstain pass abstain", Status::Passed, ""),
        ("abstain", Status::Unchecked, "abstain"),
    ] {
        let mut validator: Scripted = Host::new()?.create(&[("says", says)])?;
        let row = judge(&mut validator, &fixtures::problem("p", 1), &[], || Ok(()))?;
        assert_eq!((row.status, row.reason.as_str()), (status, reason));
    }
    Ok(())
}

#[test]
fn the_device_refuses_what_lies_outside_an_allocation() -> Result<()> {
    let device = Host::new()?.device();
    let buffer = device.allocate(8)?;
    let address = buffer.address();
    assert_eq!(address % 256, 0);
    device.write(address + 4, &[7u32])?;
    assert_eq!(device.read::<u32>(address, 2)?, [0, 7]);
    assert!(device.read::<u32>(address + 4, 2).is_err() && device.read::<u8>(address - 1, 1).is_err());
    drop(buffer);
    assert!(device.read::<u8>(address, 1).is_err());
    Ok(())
}
