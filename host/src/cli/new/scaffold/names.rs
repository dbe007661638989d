//! What the names of functions and parameters say about them.

use kernmark_text::words;

/// Words that tell how a function works or where it runs, and not what it computes.
#[rustfmt::skip]
const GENERAL: &[&str] = &[
    "cpu", "gpu", "host", "device", "cuda", "hip", "ref", "reference", "gold", "golden", "serial", "sequential", "seq",
    "baseline", "expected", "kernel", "kernels", "launch", "launcher", "run", "call", "dispatch", "wrapper", "compute",
    "solve", "impl", "version", "forward", "fwd", "naive", "simple", "basic", "fast", "faster", "slow", "opt",
    "optimized", "optimised", "tiled", "shared", "smem", "mem", "memory", "global", "coalesced", "vec", "vectorized",
    "unrolled", "warp", "block", "shuffle", "atomic", "parallel", "cub", "cublas", "thrust", "cutlass", "float", "half",
];

fn has_word(name: &str, list: &[&str]) -> bool {
    words(name).iter().any(|word| list.contains(&word.as_str()))
}

/// The words of a function's name that may name its operation.
pub fn operation_words(name: &str) -> Vec<String> {
    words(name).into_iter().filter(|word| word.len() > 2 && !GENERAL.contains(&word.as_str())).collect()
}

/// How many of the `wanted` words are among the others, perhaps as a part, as `gemm` is in `sgemm`.
pub fn shared_words(wanted: &[String], others: &[String]) -> usize {
    wanted.iter().filter(|word| others.iter().any(|other| other.contains(*word) || word.contains(other))).count()
}

pub fn is_reference(function: &str) -> bool {
    has_word(function, &["ref", "reference", "gold", "golden", "expected"])
}

/// Whether a function without launches is meant as a reference.
pub fn is_host_reference(function: &str) -> bool {
    let hints = ["cpu", "host", "serial", "sequential", "seq", "naive", "baseline"];
    is_reference(function) || has_word(function, &hints)
}

/// Whether a function makes data, or compares results.
pub fn is_test_helper(function: &str) -> bool {
    has_word(function, &["init", "initialize", "fill", "rand", "random", "randomize", "verify", "validate", "print"])
}

pub fn is_backward(function: &str) -> bool {
    has_word(function, &["backward", "bwd"])
}

pub fn is_scratch(parameter: &str) -> bool {
    has_word(parameter, &["scratch", "workspace", "tmp", "temp", "partial", "partials"])
}

pub fn is_input(parameter: &str) -> bool {
    has_word(parameter, &["in", "inp", "input", "src", "source", "x", "a", "b"])
}

pub fn is_output(parameter: &str) -> bool {
    has_word(parameter, &["out", "output", "dst", "dest", "result"])
}

pub fn is_index_type(template_parameter: &str) -> bool {
    has_word(template_parameter, &["index", "idx", "int", "size", "offset"])
}

/// Whether an integer chooses among kernels.
pub fn is_selector(parameter: &str) -> bool {
    has_word(parameter, &["kernel", "version", "variant", "impl", "algo", "algorithm", "method", "which"])
}

pub fn is_grid_size(parameter: &str) -> bool {
    has_word(parameter, &["grid", "blocks", "nblocks"])
}

/// The values to try, if an integer gives the size of a block or of a tile.
pub fn block_sizes(parameter: &str) -> Option<&'static [i64]> {
    let is_block = has_word(parameter, &["block", "blocksize", "blockdim", "threads", "nthreads", "tpb"]);
    if has_word(parameter, &["tile"]) || (is_block && has_word(parameter, &["sqrt", "x", "y"])) {
        Some(&[8, 16, 32])
    } else {
        (is_block && !is_grid_size(parameter)).then_some(&[128, 256, 512])
    }
}

/// One spelling for the names that mean the same, such as `d_Input` and `in`.
pub fn plain(parameter: &str) -> String {
    const PLACES: [&str; 8] = ["d", "h", "g", "dev", "host", "gpu", "cpu", "ptr"];
    let lower = parameter.to_lowercase();
    let kept: String = lower.split('_').filter(|part| !PLACES.contains(part)).collect();
    match kept.as_str() {
        "" => lower,
        "input" | "inp" | "src" | "idata" => "in".into(),
        "output" | "dst" | "dest" | "odata" => "out".into(),
        "height" | "nrows" | "numrows" => "rows".into(),
        "width" | "ncols" | "numcols" | "columns" => "cols".into(),
        _ => kept,
    }
}
