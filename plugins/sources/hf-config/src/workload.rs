//! The user's options, and the problems that a model runs under them.

use std::fmt::{self, Display};

use kernmark_gemm_problem::spelling;
use kernmark_plugin_api::{DataType, Error, Problem, Result, Values};
use kernmark_text::Tally;

use crate::config::MAX_SIZE;
use crate::layers::Step;
use crate::model::Model;
use crate::passes::Pass;

pub struct Workload {
    pub data_type: Option<DataType>,
    token_counts: Vec<u64>,
    /// One for all steps, or one for each.
    contexts: Vec<Option<u64>>,
    tp: u64,
    is_fused: bool,
    has_backward: bool,
}

impl Workload {
    pub fn new(options: &Values) -> Result<Self> {
        let token_counts = list(options, "tokens", in_range)?;
        let contexts = list(options, "context", |keys| (keys > 0).then(|| in_range(keys)).transpose())?;
        if ![1, token_counts.len()].contains(&contexts.len()) {
            return Err(Error::input("give one number, or as many as `tokens` has").at("context"));
        }
        Ok(Self {
            data_type: options.text("type").map(spelling::data_type).transpose().map_err(|error| error.at("type"))?,
            token_counts,
            contexts,
            tp: in_range(options.unsigned("tp").unwrap_or(1)).map_err(|error| error.at("tp"))?,
            is_fused: options.flag("fused"),
            has_backward: options.flag("backward"),
        })
    }

    /// Counts one step for each number of tokens.
    pub fn tally(&self, file: &str, model: &Model) -> Result<Tally> {
        let data_type = self.data_type.unwrap_or(model.data_type);
        let scaling = model.scaling.filter(|_| self.data_type.is_none());
        let passes = if self.has_backward { &Pass::ALL[..] } else { &[Pass::Forward] };
        let mut tally = Tally::default();
        for (&tokens, &context) in self.token_counts.iter().zip(self.contexts.iter().cycle()) {
            let step = Step { model, tokens, context, tp: self.tp, is_fused: self.is_fused };
            for layer in step.linear_layers()? {
                for pass in passes {
                    for problem in pass.problems(&layer, data_type, scaling)? {
                        let origin = format!("{file}: {}{}", layer.name, pass.suffix()).into();
                        let flops = problem.flops as f64 * layer.calls as f64;
                        tally.add(Problem { calls: layer.calls, origin, ..problem }, flops)?;
                    }
                }
            }
            self.add_attention(file, &step, &mut tally)?;
        }
        Ok(tally)
    }

    fn add_attention(&self, file: &str, step: &Step, tally: &mut Tally) -> Result<()> {
        // A model whose GEMMs are quantised keeps its own type between them.
        let data_type = self.data_type.filter(|it| it.bytes() > 1).unwrap_or(step.model.data_type);
        for layers in &step.model.masking.layers {
            let calls = layers.count;
            let flops = step.attention_flops(layers);
            match step.attention_problem(layers, data_type) {
                Ok(problem) => {
                    tally.add(Problem { calls, origin: format!("{file}: attention").into(), ..problem }, flops)?
                }
                Err(reason) => tally.leave_out(&format!("attention: {reason}"), calls, flops),
            }
            if self.has_backward {
                tally.leave_out("the gradients of attention", calls, 2.0 * flops);
            }
        }
        Ok(())
    }
}

/// Reads an option whose numbers are joined by +.
fn list<T>(options: &Values, name: &str, read: fn(u64) -> Result<T>) -> Result<Vec<T>> {
    let text = options.text(name).unwrap_or("0");
    if text.contains(',') {
        return Err(Error::input("join several numbers by +, as in 1+2048").at(name));
    }
    let numbers = text.split('+').map(|text| spelling::whole(text.trim()).and_then(read));
    numbers.collect::<Result<_>>().map_err(|error| error.at(name))
}

fn in_range(number: u64) -> Result<u64> {
    if !(1..=MAX_SIZE).contains(&number) {
        return Err(Error::input(format_args!("{number} won't do; give a number from 1 to {MAX_SIZE}")));
    }
    Ok(number)
}

impl Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counts: Vec<_> = self.token_counts.iter().map(u64::to_string).collect();
        write!(f, "read with `-p hf-config:tokens={},tp={}`", counts.join("+"), self.tp)
    }
}
