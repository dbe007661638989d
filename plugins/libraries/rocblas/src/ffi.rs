//! An owning wrapper around a rocBLAS handle. All of this crate's `unsafe` is here.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;

use kernmark_gemm_problem::Factor;
use kernmark_plugin_api::{Error, Result};
use kernmark_symbols::find;

use crate::call::{Call, Operation, Type};

/// The `solution_index` that leaves the choice to the library.
pub const DEFAULT_INDEX: i32 = 0;

/// Values of `rocblas_gemm_algo` and `rocblas_gemm_flags`.
const STANDARD: c_int = 0;
const BY_INDEX: c_int = 1;
const NO_FLAGS: u32 = 0;

/// `rocblas_status`, in the order of its numbers.
#[rustfmt::skip]
const STATUSES: [&str; 16] = [
    "success", "invalid_handle", "not_implemented", "invalid_pointer", "invalid_size", "memory_error", "internal_error",
    "perf_degraded", "size_query_mismatch", "size_increased", "size_unchanged", "invalid_value", "continue",
    "check_numerics_fail", "excluded_from_build", "arch_mismatch",
];

type Raw = *mut c_void;

/// The type of a function whose parameters are a handle, a strided batched GEMM up to `algo`, and then the given types.
macro_rules! gemm_function {
    ($($last:ty),*) => {
        unsafe extern "C" fn(
            Raw, Operation, Operation, i32, i32, i32,
            *const Factor, u64, Type, i32, i64, u64, Type, i32, i64,
            *const Factor, u64, Type, i32, i64, u64, Type, i32, i64,
            i32, Type, c_int, $($last),*
        ) -> c_int
    };
}

/// Launches a GEMM. The last parameters are `solution_index` and `flags`.
type Gemm = gemm_function!(i32, u32);
/// Lists a GEMM's solutions. The last parameters are `flags`, `list_array` and `list_size`.
type List = gemm_function!(u32, *mut i32, *mut i32);

/// Calls a function of one of those two types.
macro_rules! gemm_call {
    ($function:expr, $handle:expr, $call:expr, $addresses:expr, $($last:expr),*) => {{
        let Call { operations: [op_a, op_b], sizes: [m, n, k, batch], matrices: [a, b, c, d], compute, .. } = *$call;
        let [at_a, at_b, at_c, at_d] = $addresses;
        $function(
            $handle, op_a, op_b, m, n, k,
            &$call.alpha, at_a, a.data_type, a.ld, a.stride, at_b, b.data_type, b.ld, b.stride,
            &$call.beta, at_c, c.data_type, c.ld, c.stride, at_d, d.data_type, d.ld, d.stride,
            batch, compute, $($last),*
        )
    }};
}

/// A handle on one stream. It keeps rocBLAS's defaults: it reads alpha and beta on the host, and manages its own
/// workspace.
pub struct Handle {
    raw: Raw,
    destroy: unsafe extern "C" fn(Raw) -> c_int,
    version: unsafe extern "C" fn(*mut u8, usize) -> c_int,
    gemm: Gemm,
    /// Early releases lack these two.
    list: Option<List>,
    set_math_mode: Option<unsafe extern "C" fn(Raw, c_int) -> c_int>,
}

fn check(call: &str, status: c_int) -> Result<()> {
    match STATUSES.get(status as usize) {
        _ if status == 0 => Ok(()),
        Some(name) => Err(Error::environment(format_args!("{call} failed with rocblas_status_{name}"))),
        None => Err(Error::environment(format_args!("{call} failed with status {status}"))),
    }
}

impl Handle {
    /// A handle for the current device. The library has to be loaded.
    pub fn new(stream: usize) -> Result<Self> {
        // SAFETY: the types are those of rocBLAS's headers. `create` fills in the handle, and the stream is the host's.
        unsafe {
            let create: unsafe extern "C" fn(*mut Raw) -> c_int = find("rocblas_create_handle")?;
            let set_stream: unsafe extern "C" fn(Raw, usize) -> c_int = find("rocblas_set_stream")?;
            let mut handle = Self {
                raw: ptr::null_mut(),
                destroy: find("rocblas_destroy_handle")?,
                version: find("rocblas_get_version_string")?,
                gemm: find("rocblas_gemm_strided_batched_ex")?,
                list: find("rocblas_gemm_strided_batched_ex_get_solutions").ok(),
                set_math_mode: find("rocblas_set_math_mode").ok(),
            };
            check("rocblas_create_handle", create(&mut handle.raw))?;
            check("rocblas_set_stream", set_stream(handle.raw, stream))?;
            Ok(handle)
        }
    }

    pub fn version(&self) -> Result<String> {
        let mut text = [0; 256];
        // SAFETY: `text` is writable for the length given.
        check("rocblas_get_version_string", unsafe { (self.version)(text.as_mut_ptr(), text.len()) })?;
        Ok(CStr::from_bytes_until_nul(&text)?.to_string_lossy().into())
    }

    /// Sets `rocblas_math_mode` to `rocblas_xf32_xdl_math_op`, which is 1, or back to the default. A library or a GPU
    /// without that mode multiplies in `f32`, which is also correct.
    pub fn allow_xf32(&self, is_allowed: bool) {
        if let Some(set_math_mode) = self.set_math_mode {
            // SAFETY: the handle is alive.
            unsafe { set_math_mode(self.raw, is_allowed.into()) };
        }
    }

    /// The indices of the solutions for a GEMM. The list is empty if the library can't list them.
    pub fn solutions(&self, call: &Call) -> Result<Vec<i32>> {
        let Some(list) = self.list else { return Ok(Vec::new()) };
        self.allow_xf32(call.allows_xf32);
        // rocBLAS looks only at whether an address is set, and at whether C is D.
        let addresses = [1, 2, 3, 4].map(|number| number * crate::ALIGNMENT);
        let ask = |indices: *mut i32, count: &mut i32| {
            // SAFETY: the handle is alive, and `indices` is null or has room for `count`.
            let status = unsafe { gemm_call!(list, self.raw, call, addresses, BY_INDEX, NO_FLAGS, indices, count) };
            match STATUSES.get(status as usize) {
                Some(&("not_implemented" | "excluded_from_build")) => Ok(()),
                _ => check("rocblas_gemm_strided_batched_ex_get_solutions", status),
            }
        };
        let mut count = 0;
        ask(ptr::null_mut(), &mut count)?;
        let mut indices = vec![DEFAULT_INDEX; count.try_into()?];
        ask(indices.as_mut_ptr(), &mut count)?;
        Ok(indices)
    }

    /// Enqueues a GEMM on the matrices at these addresses of the device.
    pub fn launch(&self, call: &Call, addresses: [u64; 4], index: i32) -> Result<()> {
        let algo = if index == DEFAULT_INDEX { STANDARD } else { BY_INDEX };
        // SAFETY: the handle is alive, and the scalars are read before the call returns. Only the device follows the
        // addresses, and a wrong one ends the worker, which the host survives.
        let status = unsafe { gemm_call!(self.gemm, self.raw, call, addresses, algo, index, NO_FLAGS) };
        check("rocblas_gemm_strided_batched_ex", status)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: this is the handle's only owner, and the library refuses a null one. A failure would merely leak it.
        unsafe { (self.destroy)(self.raw) };
    }
}
