//! The kernels of a loaded code object.

use kernmark_hip_abi::{FunctionObject, GpuObject};
use kernmark_plugin_api::{DeviceInfo, LaunchShape, RSlice, Values};

use crate::compile::Binary;
use crate::compile::binary::code_object;
use crate::device::{Kernel, check_block, launcher, unreadable};
use crate::error::{At, Result, bail_env};

struct Function {
    function: FunctionObject,
    parameters: Option<Vec<usize>>,
    max_shared: u64,
}

pub fn load(gpu: &GpuObject, device: &DeviceInfo, binary: &Binary) -> Result<Vec<Box<dyn Kernel>>> {
    let max_shared = device.values.unsigned("max_shared").unwrap_or(0);
    if binary.has_host_code {
        return launcher::load(binary, gpu.stream(), max_shared);
    }
    if !code_object::is_loadable(&binary.code) {
        bail_env!(
            "the binary is no AMD code object, nor a bundle of them; give its kernel an `arch`, such as [\"cuda\"]"
        );
    }
    // SAFETY: the code's format has just been checked. Beyond that, kernels are trusted.
    let module = unsafe { gpu.load(binary.code[..].into()) }.into_result()?;
    let mut kernels: Vec<Box<dyn Kernel>> = Vec::new();
    for symbol in &binary.symbols {
        let parameters = code_object::describe(&binary.code, &device.arch, symbol).map(|kernel| kernel.sizes());
        let function = module.function(symbol.as_str().into()).into_result().at(symbol)?;
        if parameters.is_none() {
            unreadable::warn(symbol, "build it with --no-offload-compress");
        }
        kernels.push(Box::new(Function { function, parameters, max_shared }));
    }
    Ok(kernels)
}

impl Kernel for Function {
    fn parameters(&self) -> Option<&[usize]> {
        self.parameters.as_deref()
    }

    fn resources(&self) -> Values {
        let used = self.function.resources();
        Values::new()
            .with("registers", used.registers)
            .with("spill_bytes", used.spill_bytes)
            .with("shared_bytes", used.shared_bytes)
    }

    fn prepare(&self, shape: LaunchShape) -> Result<()> {
        if shape.grid.into_iter().zip(shape.block).any(|(blocks, threads)| blocks.checked_mul(threads).is_none()) {
            bail_env!(
                "a grid of {:?} blocks of {:?}; HIP allows under 2^32 threads along an axis",
                shape.grid,
                shape.block
            );
        }
        let used = self.function.resources();
        check_block(shape, used.max_threads, used.shared_bytes, self.max_shared)
    }

    fn variable(&self, symbol: &str) -> Result<u64> {
        self.function.variable(symbol.into()).into_result()
    }

    unsafe fn enqueue(&self, shape: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
        let parameters: Vec<RSlice<u8>> = parameters.iter().map(|&bytes| bytes.into()).collect();
        // SAFETY: the caller has checked the parameters.
        unsafe { self.function.launch(shape, parameters[..].into()) }.into_result()
    }
}
