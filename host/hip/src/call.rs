//! Calls HIP, and turns its error codes into messages.

use std::ffi::{CStr, c_char};
use std::mem::transmute_copy;

use hip_sys::hiprt::{hipError_t, hipGetErrorString};
use kernmark_plugin_api::{Error, Fault, Result};

/// Makes a call, and returns its code as an integer, because newer versions of HIP have codes that `hipError_t` lacks.
macro_rules! code_of {
    (@type $argument:expr) => { _ };
    ($function:ident($($argument:expr),*)) => {{
        let function: unsafe extern "C" fn($($crate::call::code_of!(@type $argument)),*) -> _ = hip_sys::hiprt::$function;
        $crate::call::Call::raw(function)($($argument),*)
    }};
}

/// Makes a call, and turns its code into a `Result`.
macro_rules! hip {
    ($function:ident($($argument:expr),*)) => {
        $crate::call::check(stringify!($function), $crate::call::code_of!($function($($argument),*)))
    };
}
pub(crate) use {code_of, hip};

/// A function that returns a `hipError_t`.
pub trait Call: Sized {
    type Raw;

    fn raw(self) -> Self::Raw {
        // SAFETY: the two types differ only in what they return, and C returns its enums as integers.
        unsafe { transmute_copy(&self) }
    }
}

macro_rules! calls {
    ($($first:ident $($rest:ident)*)?) => {
        impl<$($first, $($rest),*)?> Call for unsafe extern "C" fn($($first, $($rest),*)?) -> hipError_t {
            type Raw = unsafe extern "C" fn($($first, $($rest),*)?) -> u32;
        }
        $(calls!($($rest)*);)?
    };
}
calls!(A B C D E F G H I J K);

pub fn check(call: &str, code: u32) -> Result<()> {
    if code == hipError_t::hipSuccess as u32 {
        return Ok(());
    }
    // SAFETY: as in `Call::raw`. HIP has a static string for any code.
    let text = unsafe {
        // This clears the error. Otherwise a library would mistake it for one of its own.
        code_of!(hipGetLastError());
        let describe: unsafe extern "C" fn(u32) -> *const c_char =
            transmute_copy(&(hipGetErrorString as unsafe extern "C" fn(hipError_t) -> *const c_char));
        CStr::from_ptr(describe(code))
    };
    let fault = if code == hipError_t::hipErrorOutOfMemory as u32 { Fault::OutOfMemory } else { Fault::Environment };
    Err(Error::new(fault, format_args!("{} (error {code} from {call})", text.to_string_lossy())))
}

/// The value that a call writes through a pointer.
pub fn output<T: Default>(call: impl FnOnce(&mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value)?;
    Ok(value)
}
