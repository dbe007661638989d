//! Loaded binaries and their kernels.

use std::ffi::{CString, c_void};
use std::rc::Rc;

use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::{self, CUfunction, CUmodule, CUstream};
use kernmark_plugin_api::{LaunchShape, Values};

use super::driver::{cu, optional};
use crate::compile::Binary;
use crate::compile::binary::cubin;
use crate::device::{Kernel, check_block, check_local_memory, unreadable};
use crate::error::{At, Result};
use crate::vendor::libraries::output;

struct Module {
    handle: CUmodule,
    /// A stream that only this module's kernels use.
    own_stream: Option<CUstream>,
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module and the stream are ours, and their last kernel is gone.
        unsafe {
            if let Some(stream) = self.own_stream {
                let _ = cu!(cuStreamDestroy_v2(stream));
            }
            let _ = cu!(cuModuleUnload(self.handle));
        }
    }
}

struct Function {
    handle: CUfunction,
    stream: CUstream,
    max_shared: u64,
    parameters: Option<Vec<usize>>,
    module: Rc<Module>,
}

/// Loads a binary's kernels. Without a `stream`, they get a new one.
pub fn load(binary: &Binary, stream: Option<CUstream>, max_shared: u64) -> Result<Vec<Box<dyn Kernel>>> {
    // PTX is text, and has to end in NUL.
    let image = [&binary.code[..], &[0]].concat();
    // SAFETY: the image outlives the call, and is trusted like any kernel.
    let handle = unsafe { output(|module| cu!(cuModuleLoadData(module, image.as_ptr().cast()))) }?;
    let mut module = Module { handle, own_stream: None };
    let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
    let stream = match stream {
        Some(stream) => stream,
        None => {
            // SAFETY: the context is current, and the driver writes one handle.
            let stream = unsafe { output(|stream| cu!(cuStreamCreate(stream, flags))) }?;
            module.own_stream = Some(stream);
            stream
        }
    };
    let module = Rc::new(module);
    let mut kernels: Vec<Box<dyn Kernel>> = Vec::new();
    for symbol in &binary.symbols {
        let name = CString::new(symbol.as_str())?;
        // SAFETY: the module is loaded, and the name outlives the call.
        let handle =
            unsafe { output(|handle| cu!(cuModuleGetFunction(handle, module.handle, name.as_ptr()))) }.at(symbol)?;
        let parameters = parameter_sizes(handle, cubin::parameter_sizes(&binary.code, symbol));
        if parameters.is_none() {
            unreadable::warn(symbol, "give a cubin, or install a driver for CUDA 12.4 or later");
        }
        kernels.push(Box::new(Function { handle, stream, max_shared, parameters, module: module.clone() }));
    }
    Ok(kernels)
}

/// Asks the driver for the sizes of a kernel's parameters. With a driver before 12.4, returns those in the cubin.
fn parameter_sizes(function: CUfunction, in_cubin: Option<Vec<usize>>) -> Option<Vec<usize>> {
    type GetParamInfo = unsafe extern "C" fn(CUfunction, usize, *mut usize, *mut usize) -> u32;
    // SAFETY: that is the function's type.
    let Some(get_info) = (unsafe { optional::<GetParamInfo>("cuFuncGetParamInfo") }) else { return in_cubin };
    // Without the cubin's count, the end is found by a call that fails, which `compute-sanitizer` reports.
    let count = in_cubin.map_or(usize::MAX, |sizes| sizes.len());
    let mut sizes = Vec::new();
    for index in 0..count {
        let mut offset = 0;
        let mut size = 0;
        // SAFETY: the function is loaded. An index past the last parameter gives an error code.
        if unsafe { get_info(function, index, &mut offset, &mut size) } != 0 {
            break;
        }
        sizes.push(size);
    }
    Some(sizes)
}

impl Function {
    fn attribute(&self, which: sys::CUfunction_attribute) -> u64 {
        // SAFETY: the function is loaded, and the driver writes one integer.
        unsafe { output(|value| cu!(cuFuncGetAttribute(value, which, self.handle))) }.map_or(0, |value| value as u64)
    }
}

impl Kernel for Function {
    fn parameters(&self) -> Option<&[usize]> {
        self.parameters.as_deref()
    }

    fn resources(&self) -> Values {
        Values::new()
            .with("registers", self.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS))
            .with("spill_bytes", self.attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES))
            .with("shared_bytes", self.attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES))
    }

    fn prepare(&self, shape: LaunchShape) -> Result<()> {
        let max_threads = self.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        check_block(shape, max_threads, self.attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES), self.max_shared)?;
        check_local_memory(self.attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES))?;
        let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        if u64::from(shape.shared) > self.attribute(limit) {
            // SAFETY: the function is loaded.
            unsafe { cu!(cuFuncSetAttribute(self.handle, limit, shape.shared as i32)) }?;
        }
        Ok(())
    }

    fn variable(&self, symbol: &str) -> Result<u64> {
        let name = CString::new(symbol)?;
        // SAFETY: the module is loaded, the name outlives the call, and the driver writes an address and a size.
        unsafe { output(|address| cu!(cuModuleGetGlobal_v2(address, &mut 0, self.module.handle, name.as_ptr()))) }
    }

    unsafe fn enqueue(&self, shape: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
        let LaunchShape { grid: [gx, gy, gz], block: [bx, by, bz], shared } = shape;
        let mut pointers: Vec<*mut c_void> = parameters.iter().map(|bytes| bytes.as_ptr() as _).collect();
        let pointers = pointers.as_mut_ptr();
        let extra = std::ptr::null_mut();
        // SAFETY: the caller has checked the parameters, which the driver only reads, and copies before it returns.
        unsafe { cu!(cuLaunchKernel(self.handle, gx, gy, gz, bx, by, bz, shared, self.stream, pointers, extra)) }
    }

    unsafe fn enqueue_clusters(&self, shape: LaunchShape, [x, y, z]: [u32; 3], parameters: &[&[u8]]) -> Result<()> {
        let mut value = sys::CUlaunchAttributeValue { pad: [0; _] };
        value.clusterDim = sys::CUlaunchAttributeValue_union__bindgen_ty_1 { x, y, z };
        let id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        let mut attribute = sys::CUlaunchAttribute { id, pad: [0; _], value };
        let config = sys::CUlaunchConfig {
            gridDimX: shape.grid[0],
            gridDimY: shape.grid[1],
            gridDimZ: shape.grid[2],
            blockDimX: shape.block[0],
            blockDimY: shape.block[1],
            blockDimZ: shape.block[2],
            sharedMemBytes: shape.shared,
            hStream: self.stream,
            attrs: &mut attribute,
            numAttrs: 1,
        };
        let mut pointers: Vec<*mut c_void> = parameters.iter().map(|bytes| bytes.as_ptr() as _).collect();
        // SAFETY: as in `enqueue`, and the attribute outlives the call.
        unsafe { cu!(cuLaunchKernelEx(&config, self.handle, pointers.as_mut_ptr(), std::ptr::null_mut())) }
    }
}
