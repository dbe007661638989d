//! The kernels of a loaded library, which the emulator runs.

use std::cell::Cell;
use std::rc::Rc;

use kernmark_emulator::{Call, Launch, MAX_SHARED, MAX_THREADS};
use kernmark_plugin_api::LaunchShape;
use libloading::Library;

use super::checks::{Checked, Instrumented};
use super::launcher::Launcher;
use super::stream::Stream;
use crate::compile::{Binary, LAUNCHER};
use crate::device::{Kernel, check_block, launcher};
use crate::error::{At, Result};

/// The layout of `km::cpu::Kernel`.
#[repr(C)]
struct Export {
    call: Call,
    count: usize,
    sizes: *const usize,
}

/// What the kernels and launchers of one library share.
pub struct Loaded {
    pub library: Library,
    pub instrumented: Option<Rc<Instrumented>>,
    /// Whether the timer is taking a sample.
    pub is_timing: Rc<Cell<bool>>,
    /// Without a stream, a launch has ended when it returns.
    stream: Option<Rc<Stream>>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Some(stream) = &self.stream {
            stream.synchronize();
        }
    }
}

struct Function {
    call: Call,
    sizes: Vec<usize>,
    checked: Option<Checked>,
    loaded: Rc<Loaded>,
}

pub fn load(binary: &Binary, is_timing: &Rc<Cell<bool>>, stream: Option<Rc<Stream>>) -> Result<Vec<Box<dyn Kernel>>> {
    let library = launcher::open(binary)?;
    // SAFETY: every kernel and launcher keeps the library loaded.
    let instrumented = unsafe { Instrumented::find(&library, &binary.code) }?;
    let loaded = Rc::new(Loaded { library, instrumented, is_timing: is_timing.clone(), stream });
    let mut kernels: Vec<Box<dyn Kernel>> = Vec::new();
    for (index, symbol) in binary.symbols.iter().enumerate() {
        if symbol.starts_with(LAUNCHER) {
            kernels.push(Box::new(Launcher::new(&loaded, symbol, launcher::parameter_sizes(binary, index)?)?));
        } else {
            kernels.push(Box::new(Function::new(&loaded, symbol)?));
        }
    }
    Ok(kernels)
}

impl Function {
    fn new(loaded: &Rc<Loaded>, symbol: &str) -> Result<Self> {
        // SAFETY: `KM_EXPORT` defined the symbol as a `km::cpu::Kernel`.
        let export = unsafe { &**loaded.library.get::<*const Export>(symbol).at(symbol)? };
        // SAFETY: the export has `count` sizes.
        let sizes = unsafe { std::slice::from_raw_parts(export.sizes, export.count) }.to_vec();
        let checked = loaded.instrumented.as_ref().map(|library| Checked::new(library, &[export.call as usize]));
        Ok(Self { call: export.call, sizes, checked: checked.transpose()?, loaded: loaded.clone() })
    }
}

impl Kernel for Function {
    fn parameters(&self) -> Option<&[usize]> {
        Some(&self.sizes)
    }

    fn prepare(&self, shape: LaunchShape) -> Result<()> {
        let static_bytes = self.checked.as_ref().map_or(Ok(0), Checked::static_bytes)?;
        check_block(shape, MAX_THREADS, static_bytes, MAX_SHARED)
    }

    fn variable(&self, symbol: &str) -> Result<u64> {
        launcher::variable(&self.loaded.library, symbol)
    }

    unsafe fn enqueue(&self, shape: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
        let call = self.call;
        let launch = Launch { call, shape, parameters, checks: None, is_cooperative: false };
        if let Some(checked) = &self.checked {
            // SAFETY: the caller has checked the parameters.
            return unsafe { checked.run(launch, !self.loaded.is_timing.get()) };
        }
        let Some(stream) = &self.loaded.stream else {
            // SAFETY: the caller has checked the parameters.
            unsafe { launch.run() };
            return Ok(());
        };
        let copies: Vec<_> = parameters.iter().map(|bytes| bytes.to_vec()).collect();
        stream.enqueue(move || {
            let parameters: &Vec<_> = &copies.iter().map(Vec::as_slice).collect();
            // SAFETY: the caller has checked the parameters, and the library waits for its stream before it is closed.
            unsafe { Launch { call, shape, parameters, checks: None, is_cooperative: false }.run() };
        })
    }

    fn failure_hint(&self) -> Option<String> {
        self.checked.as_ref()?.failure_hint()
    }
}
