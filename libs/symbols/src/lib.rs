//! Calls the functions of a vendor's library that the host has loaded.
//!
//! The host chooses one file of each library, and makes its symbols visible to the whole process. cudarc's functions
//! would open the library again by name, and could get another version or a stub. So only their types are used here.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use kernmark_plugin_api::{Error, Result};
use libloading::os::unix::Library;

/// Calls the loaded function that has the name and the parameters of a declared one, as in `call!(sys::cuInit(0) ->
/// u32)`. The result is an error if no loaded library has the function.
///
/// Declare a returned status as an integer, because a newer library has codes that the declared enum lacks.
#[macro_export]
macro_rules! call {
    (@inferred $argument:expr) => { _ };
    ($module:ident::$function:ident($($argument:expr),* $(,)?) -> $returned:ty) => {{
        static SYMBOL: $crate::Symbol = $crate::Symbol::new(stringify!($function));
        let declared: unsafe fn($($crate::call!(@inferred $argument)),*) -> _ = $module::$function;
        match SYMBOL.address() {
            Ok(address) => Ok($crate::Declared::at::<$returned>(declared, address)($($argument),*)),
            Err(error) => Err(error),
        }
    }};
}

/// A function's name, with its address once a look-up has succeeded.
pub struct Symbol {
    name: &'static str,
    address: OnceLock<usize>,
}

impl Symbol {
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: OnceLock::new() }
    }

    pub fn address(&self) -> Result<usize> {
        if let Some(&address) = self.address.get() {
            return Ok(address);
        }
        // SAFETY: an address is only a number.
        let address = unsafe { find::<usize>(self.name) }?;
        Ok(*self.address.get_or_init(|| address))
    }
}

/// Finds a function in the libraries that the host has loaded. They are never unloaded.
///
/// # Safety
/// `F` is the function's type.
pub unsafe fn find<F: Copy>(name: &str) -> Result<F> {
    // SAFETY: the caller guarantees the type.
    match unsafe { Library::this().get::<F>(name) } {
        Ok(symbol) => Ok(*symbol),
        Err(_) => Err(Error::environment(format_args!("the library that was found has no {name}"))),
    }
}

/// Turns a status other than 0 into an error that names the `call` and the status.
///
/// The status is named by the library's function `describe`, if the library has that function and knows the status.
///
/// # Safety
/// `describe` takes a status, and returns a static string or null.
pub unsafe fn check_status(call: &str, status: u32, describe: &str) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the caller guarantees the function's type and result.
    let name = unsafe { status_name(describe, status) }.unwrap_or_else(|| format!("status {status}"));
    Err(Error::environment(format_args!("{call} failed with {name}")))
}

/// # Safety
/// The same as for [`check_status`].
unsafe fn status_name(describe: &str, status: u32) -> Option<String> {
    // SAFETY: the caller guarantees the function's type and result.
    unsafe {
        let describe: unsafe extern "C" fn(u32) -> *const c_char = find(describe).ok()?;
        let name = describe(status);
        if name.is_null() { None } else { Some(CStr::from_ptr(name).to_string_lossy().into_owned()) }
    }
}

/// A Rust function that has the parameters of a C function.
pub trait Declared {
    type Extern<Returned>;

    /// # Safety
    /// The address is that of the C function, and it returns a `Returned`.
    unsafe fn at<Returned>(self, address: usize) -> Self::Extern<Returned>;
}

macro_rules! declared {
    ($($first:ident $($rest:ident)*)?) => {
        impl<Status, $($first, $($rest),*)?> Declared for unsafe fn($($first, $($rest),*)?) -> Status {
            type Extern<Returned> = unsafe extern "C" fn($($first, $($rest),*)?) -> Returned;

            unsafe fn at<Returned>(self, address: usize) -> Self::Extern<Returned> {
                // SAFETY: the caller guarantees that the address is a function of this type.
                unsafe { std::mem::transmute_copy(&address) }
            }
        }
        $(declared!($($rest)*);)?
    };
}
declared!(A B C D E F G H I J K L M N O P);

#[cfg(test)]
mod tests {
    mod sys {
        pub unsafe fn abs(_: i32) -> i32 {
            unreachable!("it only lends its type")
        }

        pub unsafe fn absent_everywhere() {}
    }

    #[test]
    fn the_loaded_function_is_called_and_a_missing_one_is_an_error() {
        // SAFETY: that is the type of the C library's `abs`.
        let found = unsafe { call!(sys::abs(-7) -> i32) };
        assert_eq!(found.unwrap(), 7);
        // SAFETY: nothing is called.
        let missing = unsafe { call!(sys::absent_everywhere() -> ()) };
        assert_eq!(missing.unwrap_err().to_string(), "the library that was found has no absent_everywhere");
    }
}
