//! A problem's key: a readable part, and a hash of everything that changes the work.

use kernmark_plugin_api::{Argument, Contents, Problem, RNone, Result, Tensor, escape_name};

/// 48 bits tell apart the few problems that share a readable part.
const HASH_DIGITS: usize = 12;

/// The key, as in `softmax-rows64-cols1000-T_f16-0123456789ab`. `digests` stand for the inputs that come from files.
pub fn key(problem: &Problem, digests: &[blake3::Hash]) -> Result<String> {
    let arguments: Vec<_> = problem.arguments.iter().map(without_data).collect();
    let mut hasher = blake3::Hasher::new();
    serde_json::to_writer(&mut hasher, &(&problem.op, &problem.dims, &problem.labels, arguments, problem.precision))?;
    let description = problem.description();
    if !description.is_empty() {
        serde_json::to_writer(&mut hasher, &description)?;
    }
    for digest in digests {
        hasher.update(digest.as_bytes());
    }
    let dims = problem.dims.iter().map(|(name, size)| format!("-{name}{size}"));
    let labels = problem.labels.iter().map(|(name, value)| format!("-{name}_{value}"));
    let choices: String = dims.chain(labels).collect();
    Ok(escape_name(&format!("{}{choices}-{}", problem.op, &hasher.finalize().to_hex()[..HASH_DIGITS])))
}

fn without_data(argument: &Argument) -> Argument {
    let Argument::Tensor(tensor) = argument else { return argument.clone() };
    let contents = match &tensor.contents {
        Contents::Data(_) => Contents::Data(Default::default()),
        other => other.clone(),
    };
    Argument::Tensor(Tensor { contents, expected: RNone, ..tensor.clone() })
}
