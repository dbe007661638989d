//! Which options are understood.

use kernmark_gemm_problem::spelling::quoted;
use kernmark_text::log::is_option;

use crate::entry::{Entry, canonical, is_off};

/// The options that make up the problem.
#[rustfmt::skip]
pub const READ: &[&str] = &[
    "function", "m", "n", "k", "batch_count", "transa", "transb", "alpha", "beta", "lda", "ldb", "ldc", "ldd",
    "stride_a", "stride_b", "stride_c", "stride_d", "any_stride", "outofplace", "precision", "a_type", "b_type",
    "c_type", "d_type", "compute_type", "composite_compute_type", "iters", "call_count",
    "alphai", "betai", "scalea", "scaleb", "scalec", "scaled", "scalealpha_vector", "bias_vector", "bias_type",
    "bias_stride", "activation_type", "batch_mode",
];

/// The options that choose a kernel, control the vendor's benchmark, or describe a feature that another option enables.
#[rustfmt::skip]
const IGNORED: &[&str] = &[
    "algo", "algo_method", "api", "api_method", "atomics_allowed", "atomics_mode", "atomics_not_allowed", "flags",
    "kernel_name", "pointer_mode", "requested_solution", "solution_index", "solution_name", "splitk", "wgm",
    "workspace", "user_allocated_workspace", "device_scalar_alpha",
    "adaptive", "c_equal_d", "c_noalias_d", "cold_iters", "device", "flush", "flush_batch_count", "flush_memory_size",
    "initialization", "log_datatype", "log_function_name", "name", "norm_check", "print_kernel_info", "rotating",
    "skip_slow_solution_ratio", "t", "timing", "unit_check", "use_gpu_timer", "v", "verify",
    "activation_arg0", "activation_arg1", "activation_arg2", "aux_type", "bias_source", "lde", "scale_type", "stride_e",
];

/// Options that are unsupported unless they are off. A line that has one belongs to the command above it.
#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    "amaxd", "amaxscalea", "amaxscaleb", "gradient", "grouped_gemm", "use_e", "swizzlea", "swizzleb", "scalee",
    "compute_input_typea", "compute_input_typeb", "math_mode",
];

fn is_supported(name: &str) -> bool {
    READ.contains(&name) || IGNORED.contains(&name)
}

/// Whether a word of a command is any of the options above.
pub fn is_known_word(word: &str) -> bool {
    let name = word.trim_start_matches('-').split('=').next().unwrap_or_default();
    let name = canonical(name);
    is_option(word) && (is_supported(&name) || UNSUPPORTED.contains(&name.as_str()))
}

/// Names the first option that may change the mathematics. An unknown option might, unless it is switched off.
pub fn unsupported(entry: &Entry) -> Option<String> {
    let (name, _) = entry.options.iter().find(|(name, value)| !is_supported(name) && !is_off(value))?;
    Some(format!("the option {}", quoted(name)))
}
