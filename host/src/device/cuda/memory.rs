//! Plain allocations, and mappings between two unmapped pages.

use cudarc::driver::sys::*;
use kernmark_plugin_api::Span;

use super::driver::cu;
use crate::device::Memory;
use crate::error::Result;
use crate::vendor::libraries::output;

pub struct Plain(Span);

impl Plain {
    pub fn allocate(bytes: u64) -> Result<Self> {
        let bytes = bytes.max(1);
        // SAFETY: the driver writes one address.
        let address = unsafe { output(|address| cu!(cuMemAlloc_v2(address, bytes as usize))) }?;
        Ok(Self(Span { address, bytes }))
    }
}

impl Memory for Plain {
    fn span(&self) -> Span {
        self.0
    }
}

impl Drop for Plain {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and the call waits for the work that uses it.
        let _ = unsafe { cu!(cuMemFree_v2(self.0.address)) };
    }
}

/// Whole pages, with an unmapped page on either side.
pub struct Fenced {
    span: Span,
    page: u64,
}

impl Fenced {
    pub fn map(bytes: u64, device: CUdevice) -> Result<Self> {
        let location = CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: device };
        let access = CUmemAccessDesc { location, flags: CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
        let minimum = CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
        // SAFETY: zeros are valid properties, and what is mapped is the inside of the range reserved just before.
        unsafe {
            let properties = CUmemAllocationProp {
                type_: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                location,
                ..std::mem::zeroed()
            };
            let page = output(|page| cu!(cuMemGetAllocationGranularity(page, &properties, minimum)))?;
            let length = (bytes.max(1) as usize).next_multiple_of(page);
            let start = output(|start| cu!(cuMemAddressReserve(start, length + 2 * page, 0, 0, 0)))?;
            let fenced = Self { span: Span { address: start + page as u64, bytes: length as u64 }, page: page as u64 };
            let handle = output(|handle| cu!(cuMemCreate(handle, length, &properties, 0)))?;
            let mapped = cu!(cuMemMap(fenced.span.address, length, 0, handle, 0));
            // The mapping keeps the memory from here on.
            cu!(cuMemRelease(handle))?;
            mapped?;
            cu!(cuMemSetAccess(fenced.span.address, length, &access, 1))?;
            Ok(fenced)
        }
    }
}

impl Memory for Fenced {
    fn span(&self) -> Span {
        self.span
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and no work that uses it is left.
        unsafe {
            let _ = cu!(cuCtxSynchronize());
            let _ = cu!(cuMemUnmap(self.span.address, self.span.bytes as usize));
            let _ = cu!(cuMemAddressFree(self.span.address - self.page, (self.span.bytes + 2 * self.page) as usize));
        }
    }
}
