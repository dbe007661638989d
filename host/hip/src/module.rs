//! Loaded code objects and their kernels.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

use abi_stable::std_types::{RSlice, RStr};
use hip_sys::hiprt::hipFunction_attribute::{self, *};
use hip_sys::hiprt::{hipFunction_t, hipModule_t, hipStream_t};
use kernmark_hip_abi::{Function, FunctionObject, Module, Resources};
use kernmark_plugin_api::abi::{Outcome, TD_Opaque};
use kernmark_plugin_api::{LaunchShape, Result};

use crate::call::{hip, output};

struct Image {
    module: hipModule_t,
    stream: hipStream_t,
    /// The code is kept, because HIP doesn't promise to copy it.
    _code: Vec<u8>,
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: the module is ours, its last function is gone, and no launch of one is left.
        unsafe {
            let _ = hip!(hipStreamSynchronize(self.stream));
            let _ = hip!(hipModuleUnload(self.module));
        }
    }
}

pub struct Loaded(Rc<Image>);

impl Loaded {
    /// # Safety
    /// The code is a whole code object or bundle.
    pub unsafe fn new(code: &[u8], stream: hipStream_t) -> Result<Self> {
        let code = code.to_vec();
        // SAFETY: the caller guarantees that the code is whole, and the code outlives the module.
        let module = output(|module| unsafe { hip!(hipModuleLoadData(module, code.as_ptr().cast())) })?;
        Ok(Self(Rc::new(Image { module, stream, _code: code })))
    }

    fn kernel(&self, symbol: &str) -> Result<Kernel> {
        let name = CString::new(symbol)?;
        // SAFETY: the module is loaded, the name outlives the call, and HIP writes one value in each call.
        unsafe {
            let handle = output(|handle| hip!(hipModuleGetFunction(handle, self.0.module, name.as_ptr())))?;

            let resources = Resources {
                registers: attribute(handle, HIP_FUNC_ATTRIBUTE_NUM_REGS)?,
                spill_bytes: attribute(handle, HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
                shared_bytes: attribute(handle, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
                max_threads: attribute(handle, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            };
            Ok(Kernel { handle, resources, image: self.0.clone() })
        }
    }
}

/// # Safety
/// The function's module is loaded.
unsafe fn attribute(function: hipFunction_t, which: hipFunction_attribute) -> Result<u64> {
    // SAFETY: the caller guarantees that the function is live, and HIP writes one integer.
    let value: i32 = output(|value| unsafe { hip!(hipFuncGetAttribute(value, which, function)) })?;
    Ok(value as u64)
}

impl Module for Loaded {
    fn function(&self, symbol: RStr<'_>) -> Outcome<FunctionObject> {
        self.kernel(&symbol).map(|kernel| FunctionObject::from_value(kernel, TD_Opaque)).into()
    }
}

struct Kernel {
    handle: hipFunction_t,
    resources: Resources,
    image: Rc<Image>,
}

impl Function for Kernel {
    fn resources(&self) -> Resources {
        self.resources
    }

    fn variable(&self, symbol: RStr<'_>) -> Outcome<u64> {
        let find = || {
            let name = CString::new(symbol.as_str())?;
            // SAFETY: the module is loaded, the name outlives the call, and HIP writes an address and a size.
            let address: *mut c_void = output(|address| unsafe {
                hip!(hipModuleGetGlobal(address, &mut 0, self.image.module, name.as_ptr()))
            })?;
            Ok(address as u64)
        };
        find().into()
    }

    unsafe fn launch(&self, shape: LaunchShape, parameters: RSlice<'_, RSlice<'_, u8>>) -> Outcome<()> {
        let LaunchShape { grid: [gx, gy, gz], block: [bx, by, bz], shared } = shape;
        // HIP places each parameter where the code object's metadata says, and adds the hidden ones.
        let mut pointers: Vec<*mut c_void> = parameters.iter().map(|bytes| bytes.as_ptr() as _).collect();
        let list = pointers.as_mut_ptr();
        let stream = self.image.stream;
        // SAFETY: the caller guarantees that the parameters fit. HIP only reads them, and copies them before it
        // returns.
        unsafe { hip!(hipModuleLaunchKernel(self.handle, gx, gy, gz, bx, by, bz, shared, stream, list, null_mut())) }
            .into()
    }
}
