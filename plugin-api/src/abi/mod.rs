//! The types that cross the library boundary. Hosts need this module, but authors of plugins don't.
//!
//! A library exports one static [`Entry`]. It holds an ABI number, and a function that maps an interface id such as
//! `reporter/1` to a table and its layout. The host offers its services in the same way, through [`HostV1`].
//!
//! **A released table or type never changes**, not even by a method with a default body, because the layout check would
//! then refuse every older plugin. A new ability gets a new id.

mod adapters;
mod interfaces;

use std::marker::PhantomData;
use std::ptr;

use abi_stable::StableAbi;
use abi_stable::abi_stability::abi_checking::check_layout_compatibility;
pub use abi_stable::sabi_trait::TD_Opaque;
pub use abi_stable::std_types::{RErr, ROk, RResult};
use abi_stable::std_types::{ROption, RStr, RVec};
use abi_stable::type_layout::TypeLayout;
pub use adapters::Exports;
pub use interfaces::*;

use crate::{About, Error, Result, Setup};

/// The number of this ABI. It would change only if [`Entry`] or [`Interface`] did, and they are frozen.
pub const ABI: u32 = 1;

/// The start of the symbol name of a library's [`Entry`]. The crate's name follows, so that several libraries can be
/// linked into one binary.
pub const ENTRY_PREFIX: &str = "kernmark_entry_";

/// A result as it crosses the boundary.
pub type Outcome<T> = RResult<T, Error>;

/// The one symbol that a plugin library exports.
#[repr(C)]
pub struct Entry {
    /// [`ABI`] as it was when the library was built. It is read before any of the library's functions is called.
    pub abi: u32,
    /// The table for an interface id, if the library has plugins of that kind.
    pub interface: extern "C" fn(RStr) -> ROption<Interface<'static>>,
}

impl Entry {
    /// The library's plugins of one kind, after checking their layout.
    pub fn factories<T>(&self) -> Result<&'static [Factory<T>]>
    where
        Table<T>: Identified,
    {
        match (self.interface)(Table::<T>::ID.into()).into_option() {
            Some(interface) => Ok(interface.table::<Table<T>>()?),
            None => Ok(&[]),
        }
    }
}

/// A type that is the table of an interface.
pub trait Identified: StableAbi {
    /// The interface's id.
    const ID: &'static str;
}

/// A borrowed table of any type, with the layout of that type.
#[repr(C)]
#[derive(StableAbi)]
pub struct Interface<'a> {
    table: *const u8,
    layout: &'static TypeLayout,
    lifetime: PhantomData<&'a ()>,
}

impl<'a> Interface<'a> {
    /// Wraps a table with its layout.
    pub fn new<T: StableAbi>(table: &'a T) -> Self {
        Self { table: ptr::from_ref(table).cast(), layout: T::LAYOUT, lifetime: PhantomData }
    }

    /// The table, or an error if its layout isn't that of `T`.
    pub fn table<T: Identified>(&self) -> Result<&'a T> {
        check_layout_compatibility(T::LAYOUT, self.layout).map_err(|_| {
            Error::environment(format_args!(
                "its `{}` table has another layout than this kernmark's; rebuild it against a released plugin-api",
                T::ID
            ))
        })?;
        // SAFETY: the pointer came from a `&'a` of a type whose layout has just been found to be that of `T`.
        Ok(unsafe { &*self.table.cast() })
    }
}

/// All of a library's plugins of one kind.
pub type Table<T> = RVec<Factory<T>>;

/// Describes and creates one plugin.
#[repr(C)]
#[derive(StableAbi)]
pub struct Factory<T> {
    /// Returns the plugin's name, version and options.
    pub about: extern "C" fn() -> Outcome<About>,
    /// Creates the plugin.
    pub create: extern "C" fn(&Setup) -> Outcome<T>,
}

/// Exports a library's plugins, so that kernmark can load them.
///
/// Use it once, at the crate's root, with each plugin's kind and type: `export!(validator: Hasher, reporter:
/// HashReport);`. The kinds are `source`, `validator`, `reporter`, `library` and `database`.
#[macro_export]
macro_rules! export {
    ($($kind:ident: $plugin:ty),+ $(,)?) => {
        /// The entry point through which kernmark loads this library's plugins.
        #[unsafe(export_name = concat!("kernmark_entry_", env!("CARGO_CRATE_NAME")))]
        pub static KERNMARK_ENTRY: $crate::abi::Entry = {
            extern "C" fn interface(id: $crate::RStr) -> $crate::ROption<$crate::abi::Interface<'static>> {
                $crate::abi::Exports::default()$(.$kind::<$plugin>())+.interface(id.as_str()).into()
            }
            $crate::abi::Entry { abi: $crate::abi::ABI, interface }
        };
    };
}
