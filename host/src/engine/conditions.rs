//! Names the flags for the timer, the inputs and the validators that make a run's results differ from other runs'.

use super::context::RunContext;
use crate::device::Method;
use crate::hash::{digest, hex};
use crate::plugins::{Chain, Kind};

/// Gives a name such as `timer-events+init-4f03a1`. It is empty under the site's and the user's defaults.
pub fn name(context: &RunContext) -> String {
    let mut words = Vec::new();
    if context.options.measure.timer.method == Method::Events {
        words.push("timer-events".into());
    }
    if !context.options.init.is_empty() {
        words.push(format!("init-{}", short_hash(&format!("{:?}", context.options.init))));
    }
    let changes = validator_changes(&context.chain);
    if !changes.is_empty() {
        words.push(format!("validators-{}", short_hash(&changes.join(" "))));
    }
    words.join("+")
}

/// Lists the validators that the command line has removed, and the options that it has set for the others.
fn validator_changes(chain: &Chain) -> Vec<String> {
    let mut changes = Vec::new();
    for (name, origin) in chain.removed() {
        if origin == "--without" && may_be_validator(chain, &name) {
            changes.push(name);
        }
    }
    for validator in chain.plugins(Kind::Validator).unwrap_or_default() {
        changes.extend(validator.options_set_by(|origin| origin == "-p"));
    }
    changes.sort();
    changes
}

fn may_be_validator(chain: &Chain, name: &str) -> bool {
    let registry = chain.registry();
    match registry.locate(name).and_then(|location| registry.plugins_at(&location)) {
        Ok(plugins) => plugins.iter().any(|plugin| plugin.kind == Kind::Validator),
        Err(_) => true,
    }
}

fn short_hash(text: &str) -> String {
    hex(&digest(&text))[..6].into()
}
