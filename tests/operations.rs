//! Operations from LLM and scientific code, with no `[check]`. Each `right-` kernel passes, and each `wrong-` one fails.
//!
//! A model wrote the files in `operations/` and labelled their kernels, without knowledge of the validators.

use crate::support::{Sandbox, repository};

/// Races, which a device shows only if they happen. The emulator knows the rules of shared memory, but not of global.
fn is_a_race_that_may_not_happen(kernel: &str, is_emulated: bool) -> bool {
    kernel == if is_emulated { "wrong-not-atomic" } else { "wrong-missing-barrier" }
}

/// A variance of 3,136 rows that is biased by a part in 3,136 errs by less than its rounding to the inputs' `f16` would.
fn is_below_rounding(kernel: &str, problem: &str) -> bool {
    kernel == "wrong-biased-running-var" && problem.contains("rows3136")
}

fn assert_verdicts(operation: &str) {
    let file = repository(&format!("tests/operations/{operation}.toml"));
    let (_, rows) = Sandbox::new().run(&format!("{} --syncs 1", shlex::try_quote(&file).unwrap()));
    assert!(rows.len() >= 8, "{rows:#?}");
    for row in &rows {
        let [kernel, problem, status] = ["solution", "problem", "status"].map(|key| row[key].as_str().unwrap());
        if kernel.starts_with("right-") {
            assert!(status == "passed" && row["rule"] == "noise", "{row:#}");
        } else if !is_a_race_that_may_not_happen(kernel, row["emulated"] == true) && !is_below_rounding(kernel, problem)
        {
            assert!(matches!(status, "failed" | "crashed"), "{row:#}");
        }
    }
}

macro_rules! operations {
    ($($operation:ident),*) => {$(
        #[test]
        fn $operation() {
            assert_verdicts(stringify!($operation));
        }
    )*};
}

operations!(adamw, add_rmsnorm, batch_norm_stats, black_scholes, cg_update, cross_entropy, decode_attention);
operations!(embedding_backward, fft, heat_step, int8_gemv, nbody, rope, selective_scan, swiglu);
