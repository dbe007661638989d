//! The state of the emulator's checks, for a library and for each of its kernels.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use kernmark_emulator::{Attach, Calls, Checks, Finding, Launch, Layout, MAX_STATIC_SHARED};
use kernmark_plugin_api::LaunchShape;
use libloading::Library;
use object::{Object, ObjectSymbol};

use super::lines;
use crate::compile::limits;
use crate::error::{Error, Result, bail_env};

const ATTACH: &str = "kernmark_attach";

/// A library that was compiled with the emulator's checks.
pub struct Instrumented {
    attach: Attach,
    /// The contents of the library's file.
    code: Vec<u8>,
    /// The address at which the library is loaded.
    base: usize,
    calls: Calls,
}

/// One kernel of an [`Instrumented`] library.
pub struct Checked {
    library: Rc<Instrumented>,
    layout: Layout,
    launches: Cell<u64>,
    /// The kernel's first read of shared memory that the block hadn't written.
    unwritten: RefCell<Option<(Finding, LaunchShape)>>,
}

fn stripped_error() -> Error {
    Error::input("the library has no symbols, which the emulator needs; don't strip it")
}

impl Instrumented {
    /// Returns `None` for a library without the checks.
    ///
    /// # Safety
    /// The library has been loaded from this code, and stays loaded while the result lives.
    pub unsafe fn find(library: &Library, code: &[u8]) -> Result<Option<Rc<Self>>> {
        // SAFETY: that is its type in `hooks.cpp`.
        let Ok(attach) = (unsafe { library.get::<Attach>(ATTACH) }) else { return Ok(None) };
        let in_file = object::File::parse(code)?.symbol_by_name(ATTACH).ok_or_else(stripped_error)?.address();
        let base = *attach as usize - in_file as usize;
        // SAFETY: that is where the library lies, and the caller keeps it loaded.
        let calls = unsafe { Calls::find(code, base) };
        Ok(Some(Rc::new(Self { attach: *attach, code: code.into(), base, calls })))
    }
}

impl Checked {
    /// The kernel is whatever the code or data at these addresses leads to.
    pub fn new(library: &Rc<Instrumented>, addresses: &[usize]) -> Result<Self> {
        let in_file: Vec<_> =
            addresses.iter().filter_map(|address| Some(address.checked_sub(library.base)? as u64)).collect();
        let layout = Layout::read(&library.code, &in_file).ok_or_else(stripped_error)?;
        Ok(Self { library: library.clone(), layout, launches: Cell::new(0), unwritten: RefCell::new(None) })
    }

    /// The kernel's static shared memory. It is an error if a GPU couldn't compile that much.
    pub fn static_bytes(&self) -> Result<u64> {
        let bytes = self.layout.static_bytes();
        if bytes > MAX_STATIC_SHARED {
            bail_env!("{}", limits::static_shared(bytes, MAX_STATIC_SHARED));
        }
        Ok(bytes)
    }

    /// Runs a launch with the checks. A fault is an error.
    ///
    /// # Safety
    /// The launch is of this kernel, and has the parameters that its `call` takes.
    pub unsafe fn run(&self, launch: Launch, with_accesses: bool) -> Result<()> {
        self.library.calls.switch(with_accesses);
        let launches = self.launches.replace(self.launches.get() + 1);
        let checks = Checks { attach: self.library.attach, layout: &self.layout, launches, with_accesses };
        // SAFETY: the caller guarantees the parameters, and the checks are those of the kernel's library.
        let report = unsafe { Launch { checks: Some(checks), ..launch }.run() };
        let mut unwritten = self.unwritten.borrow_mut();
        if unwritten.is_none() || report.fault.is_some() {
            *unwritten = report.unwritten.map(|finding| (finding, launch.shape));
        }
        match report.fault {
            Some(fault) => Err(Error::input(self.describe(&fault, launch.shape))),
            None => Ok(()),
        }
    }

    pub fn failure_hint(&self) -> Option<String> {
        self.unwritten.borrow().as_ref().map(|(finding, shape)| self.describe(finding, *shape))
    }

    fn describe(&self, finding: &Finding, shape: LaunchShape) -> String {
        finding.describe(shape, |site| lines::locate(&self.library.code, site.address_in_file(self.library.base)))
    }
}
