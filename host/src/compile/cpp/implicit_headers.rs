//! The headers that come before a source on the CPU, since nvcc includes them unasked.

use crate::compile::Unit;
use crate::compile::source_file::header_names;
use crate::compile::syntax::Names;

/// Each header with the names for which a source needs it.
const BY_NAME: [(&str, &str); 3] = [
    ("assert.h", "assert"),
    ("float.h", "FLT_MAX FLT_MIN FLT_EPSILON FLT_MANT_DIG DBL_MAX DBL_MIN DBL_EPSILON DBL_MANT_DIG"),
    (
        "limits.h",
        "CHAR_BIT SHRT_MAX SHRT_MIN USHRT_MAX INT_MAX INT_MIN UINT_MAX LONG_MAX LONG_MIN LLONG_MAX LLONG_MIN ULLONG_MAX",
    ),
];

const RUNTIME_HEADERS: [&str; 4] = ["cuda_runtime.h", "cuda_runtime_api.h", "cuda.h", "hip/hip_runtime.h"];

/// Only those that the source needs, and none that would clash with a definition of its own.
pub fn implicit_headers(unit: &Unit) -> String {
    let text = format!("{}\n{}", unit.source.text, unit.source.own_headers());
    let names = Names::of(&text);
    let is_own = |name: &str| names.declares(name) || names.defines(name) || unit.defines.get(name).is_some();
    let is_needed = |list: &str| list.split(' ').any(|name| names.mentions(name)) && !list.split(' ').any(is_own);
    let by_name = BY_NAME.into_iter().filter(|(_, list)| is_needed(list)).map(|(header, _)| header);
    // Where the source includes the runtime, the tunables' macros would already be there to disturb it.
    let has_runtime = unit.extracts || header_names(&text).any(|name| RUNTIME_HEADERS.contains(&name));
    by_name.chain(has_runtime.then_some("cuda_runtime.h")).map(|header| format!("#include <{header}>\n")).collect()
}
