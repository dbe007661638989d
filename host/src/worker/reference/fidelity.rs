//! Checks that a native reference still computes the same after its `float`s have been widened.
//!
//! Code that counts on a `float` having 4 bytes would compute something else. That difference would pass for noise, and
//! widen the bounds. So the widened program runs once without noise. It may differ from the function as it is written
//! only by that function's rounding errors, which are far smaller than the noise.

use kernmark_plugin_api::{Batch, DataType, Operand, Role};

use super::Reference;
use super::noisy_program::NoisyProgram;
use crate::compile::noise::Settings;
use crate::error::{Result, bail_input};
use crate::worker::convert;
use crate::worker::inputs::InputSource;
use crate::worker::machine::Machine;

/// The most elements of an output that are compared.
const MAX_ELEMENTS: u64 = 1 << 16;
/// The noise is this many times as large as the rounding of a `float`.
const GAIN: f64 = 32.0;
/// With few elements, one run's noise may be small by chance.
const MAX_NOISY_RUNS: u64 = 4;

pub fn check(program: &mut NoisyProgram, reference: &mut Reference, source: &InputSource) -> Result<()> {
    let machine = reference.machine.clone();
    let inputs = Batch::default().inputs;
    let tensors = program.tensors(source)?;
    tensors.load(Role::Input, inputs)?;
    let expected = reference.piece(0, inputs, &tensors)?;
    // Rounding alone may turn a near-tie the other way.
    let computed = expected.iter().map(|output| &output.expected).filter(|it| source.problem.ties(&it.name).is_none());
    let computed: Vec<_> =
        computed.filter(|it| source.problem.tensor(&it.name).is_some_and(|it| it.expected.is_none())).collect();
    let as_written = sample(&machine, computed.iter().copied())?;

    let mut run = |amplitude, seed| {
        let Some(runs) = program.run(&tensors, inputs, &[Settings::uniform(amplitude, seed)])? else {
            bail_input!("it writes past the end of an output")
        };
        for output in &runs[0] {
            if let Some(mask) = reference.mask(inputs, &output.name) {
                convert::clear(&machine, output, &mask)?;
            }
        }
        sample(&machine, computed.iter().filter_map(|output| runs[0].iter().find(|own| own.name == output.name)))
    };
    let roundoff = DataType::F32.unit_roundoff();
    let exact = run(0.0, 0)?;
    let mut doubtful: Vec<_> = (0..exact.len()).collect();
    doubtful.retain(|&output| distance(&as_written[output], &exact[output]) > 2.0 * roundoff * norm(&exact[output]));
    for seed in 1..=MAX_NOISY_RUNS {
        if doubtful.is_empty() {
            break;
        }
        let noisy = run(GAIN * roundoff, seed)?;
        doubtful
            .retain(|&output| distance(&as_written[output], &exact[output]) > distance(&noisy[output], &exact[output]));
    }
    match doubtful.first() {
        Some(&output) => bail_input!("`{}` changes if each `float` has 8 bytes", computed[output].name),
        None => Ok(()),
    }
}

/// Reads evenly spaced elements of each output.
fn sample<'a>(machine: &Machine, outputs: impl Iterator<Item = &'a Operand>) -> Result<Vec<Vec<f64>>> {
    let mut samples = Vec::new();
    for output in outputs {
        let bytes = machine.read_span(output.span())?;
        // An odd step doesn't stay in one column of the usual widths.
        let step = (output.layout.extent().div_ceil(MAX_ELEMENTS) | 1) as usize;
        let elements = bytes.chunks_exact(output.data_type.bytes() as usize).step_by(step);
        samples.push(elements.filter_map(|element| output.data_type.decode(element)?.as_f64()).collect());
    }
    Ok(samples)
}

/// An element that isn't finite in `a` is left out, since `float` overflows where `double` doesn't.
fn distance(a: &[f64], b: &[f64]) -> f64 {
    let difference = |(a, b): (&f64, &f64)| if b.is_finite() { a - b } else { *a };
    norm(&a.iter().zip(b).map(difference).collect::<Vec<_>>())
}

fn norm(numbers: &[f64]) -> f64 {
    numbers.iter().filter(|number| number.is_finite()).fold(0.0, |sum, number| number.hypot(sum))
}
