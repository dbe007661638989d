//! Plain allocations, and mappings between two unmapped pages.

use std::ptr::null_mut;

use hip_sys::hiprt::*;
use kernmark_hip_abi::Allocation;
use kernmark_plugin_api::{Error, Result, Span};

use crate::call::{hip, output};

pub struct Plain {
    start: hipDeviceptr_t,
    length: usize,
}

impl Plain {
    pub fn allocate(length: usize) -> Result<Self> {
        // SAFETY: HIP writes one address.
        Ok(Self { start: output(|start| unsafe { hip!(hipMalloc(start, length)) })?, length })
    }
}

impl Allocation for Plain {
    fn span(&self) -> Span {
        Span { address: self.start as u64, bytes: self.length as u64 }
    }
}

impl Drop for Plain {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and the call waits for the work that uses it.
        let _ = unsafe { hip!(hipFree(self.start)) };
    }
}

/// A mapping between two unmapped pages. Dropping it undoes the steps that were completed, in reverse order, because
/// some versions of HIP leak memory in any other order.
pub struct Fenced {
    reserved: hipDeviceptr_t,
    page: usize,
    length: usize,
    memory: hipMemGenericAllocationHandle_t,
    is_mapped: bool,
}

impl Fenced {
    pub fn map(bytes: usize, device: i32) -> Result<Self> {
        if crate::attribute(hipDeviceAttribute_t::hipDeviceAttributeVirtualMemoryManagementSupported, device)? == 0 {
            return Err(Error::environment(
                "HIP has no virtual memory management on this GPU, so no tensor can lie against an unmapped page; \
                 turn the memory validator's strict mode off, or install a later ROCm",
            ));
        }
        let location = hipMemLocation { type_: hipMemLocationType::hipMemLocationTypeDevice, id: device };
        let access = hipMemAccessDesc { location, flags: hipMemAccessFlags::hipMemAccessFlagsProtReadWrite };
        let kind = hipMemAllocationProp {
            type_: hipMemAllocationType::hipMemAllocationTypePinned,
            location,
            ..Default::default()
        };
        let minimum = hipMemAllocationGranularity_flags::hipMemAllocationGranularityMinimum;
        // SAFETY: HIP writes one value in each call, and what is mapped is the inside of the range just reserved.
        unsafe {
            let page = output(|page| hip!(hipMemGetAllocationGranularity(page, &kind, minimum)))?;
            let length = bytes.next_multiple_of(page);
            let reserved = output(|start| hip!(hipMemAddressReserve(start, length + 2 * page, 0, null_mut(), 0)))?;
            let mut fenced = Self { reserved, page, length, memory: null_mut(), is_mapped: false };
            fenced.memory = output(|memory| hip!(hipMemCreate(memory, length, &kind, 0)))?;
            hip!(hipMemMap(fenced.start(), length, 0, fenced.memory, 0))?;
            fenced.is_mapped = true;
            hip!(hipMemSetAccess(fenced.start(), length, &access, 1))?;
            Ok(fenced)
        }
    }

    fn start(&self) -> hipDeviceptr_t {
        self.reserved.wrapping_byte_add(self.page)
    }
}

impl Allocation for Fenced {
    fn span(&self) -> Span {
        Span { address: self.start() as u64, bytes: self.length as u64 }
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: the range and the memory are ours, and no work that uses them is left.
        unsafe {
            let _ = hip!(hipDeviceSynchronize());
            if self.is_mapped {
                let _ = hip!(hipMemUnmap(self.start(), self.length));
            }
            if !self.memory.is_null() {
                let _ = hip!(hipMemRelease(self.memory));
            }
            let _ = hip!(hipMemAddressFree(self.reserved, self.length + 2 * self.page));
        }
    }
}
