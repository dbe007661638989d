//! The kernels of a loaded library, which the emulator runs.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::rc::Rc;

use kernmark_emulator::{
    Attach, Call, Calls, Checks, Finding, Launch, Layout, MAX_SHARED, MAX_STATIC_SHARED, MAX_THREADS,
};
use kernmark_plugin_api::LaunchShape;
use libloading::Library;
use object::{Object, ObjectSymbol};

use super::lines;
use crate::compile::{Binary, static_shared};
use crate::device::{Kernel, check_block};
use crate::error::{At, Error, Result, bail_env};
use crate::folders;

const ATTACH: &str = "kernmark_attach";

/// The layout of `km::cpu::Kernel`.
#[repr(C)]
struct Export {
    call: Call,
    count: usize,
    sizes: *const usize,
}

struct Function {
    call: Call,
    sizes: Vec<usize>,
    checked: Option<Checked>,
    is_timing: Rc<Cell<bool>>,
    _library: Rc<Library>,
}

/// A library that was compiled with the emulator's checks.
struct Instrumented {
    attach: Attach,
    /// The contents of the library's file.
    code: Vec<u8>,
    /// The address at which the library is loaded.
    base: usize,
    calls: Calls,
}

/// The state of the checks for one kernel of an [`Instrumented`] library.
struct Checked {
    library: Rc<Instrumented>,
    layout: Layout,
    launches: Cell<u64>,
    /// The kernel's first read of shared memory that the block hadn't written.
    unwritten: RefCell<Option<(Finding, LaunchShape)>>,
}

/// `is_timing` says whether the timer is taking a sample.
pub fn load(binary: &Binary, is_timing: &Rc<Cell<bool>>) -> Result<Vec<Box<dyn Kernel>>> {
    // Each load needs a new file, or the loader would return the copy that it already has.
    let mut file = tempfile::NamedTempFile::with_prefix_in(kernmark_files::TEMPORARY_PREFIX, folders::cache()?)?;
    file.write_all(&binary.code)?;
    // SAFETY: kernels are trusted code.
    let library = Rc::new(unsafe { Library::new(file.path()) }?);
    // SAFETY: that is its type in `hooks.cpp`, and every `Function` keeps the library loaded.
    let attach = unsafe { library.get::<Attach>(ATTACH) }.ok().map(|symbol| *symbol);
    let instrumented = match attach {
        Some(attach) => Some(Rc::new(Instrumented::new(attach, &binary.code)?)),
        None => None,
    };
    let mut kernels: Vec<Box<dyn Kernel>> = Vec::new();
    for symbol in &binary.symbols {
        // SAFETY: `KM_EXPORT` defined the symbol as a `km::cpu::Kernel`.
        let export = unsafe { &**library.get::<*const Export>(symbol.as_str()).at(symbol)? };
        // SAFETY: the export has `count` sizes.
        let sizes = unsafe { std::slice::from_raw_parts(export.sizes, export.count) }.to_vec();
        let checked = instrumented.clone().map(|library| Checked::new(library, symbol)).transpose()?;
        kernels.push(Box::new(Function {
            call: export.call,
            sizes,
            checked,
            is_timing: is_timing.clone(),
            _library: library.clone(),
        }));
    }
    Ok(kernels)
}

fn stripped_error() -> Error {
    Error::input("the library has no symbols, which the emulator needs; don't strip it")
}

impl Instrumented {
    fn new(attach: Attach, code: &[u8]) -> Result<Self> {
        let in_file = object::File::parse(code)?.symbol_by_name(ATTACH).ok_or_else(stripped_error)?.address();
        let base = attach as usize - in_file as usize;
        // SAFETY: that is where the library lies, and every `Function` keeps it loaded.
        let calls = unsafe { Calls::find(code, base) };
        Ok(Self { attach, code: code.into(), base, calls })
    }
}

impl Checked {
    fn new(library: Rc<Instrumented>, symbol: &str) -> Result<Self> {
        let layout = Layout::read(&library.code, symbol).ok_or_else(stripped_error)?;
        Ok(Self { library, layout, launches: Cell::new(0), unwritten: RefCell::new(None) })
    }

    fn next_launch(&self, with_accesses: bool) -> Checks<'_> {
        self.library.calls.switch(with_accesses);
        let launches = self.launches.replace(self.launches.get() + 1);
        Checks { attach: self.library.attach, layout: &self.layout, launches, with_accesses }
    }

    fn describe(&self, finding: &Finding, shape: LaunchShape) -> String {
        finding.describe(shape, |site| lines::locate(&self.library.code, site.address_in_file(self.library.base)))
    }
}

impl Kernel for Function {
    fn parameters(&self) -> Option<&[usize]> {
        Some(&self.sizes)
    }

    fn prepare(&self, shape: LaunchShape) -> Result<()> {
        let static_bytes = self.checked.as_ref().map_or(0, |checked| checked.layout.static_bytes());
        if static_bytes > MAX_STATIC_SHARED {
            bail_env!("{}", static_shared::reason(static_bytes, MAX_STATIC_SHARED));
        }
        check_block(shape, MAX_THREADS, static_bytes, MAX_SHARED)
    }

    unsafe fn enqueue(&self, shape: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
        let checks = self.checked.as_ref().map(|checked| checked.next_launch(!self.is_timing.get()));
        // SAFETY: the caller has checked the parameters, and the checks are those of the kernel's library.
        let report = unsafe { Launch { call: self.call, shape, parameters, checks }.run() };
        let Some(checked) = &self.checked else { return Ok(()) };
        let mut unwritten = checked.unwritten.borrow_mut();
        if unwritten.is_none() || report.fault.is_some() {
            *unwritten = report.unwritten.map(|finding| (finding, shape));
        }
        match report.fault {
            Some(fault) => Err(Error::input(checked.describe(&fault, shape))),
            None => Ok(()),
        }
    }

    fn failure_hint(&self) -> Option<String> {
        let checked = self.checked.as_ref()?;
        checked.unwritten.borrow().as_ref().map(|(finding, shape)| checked.describe(finding, *shape))
    }
}
