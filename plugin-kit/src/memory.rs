//! A device that has memory, but runs no kernels.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use abi_stable::std_types::RSliceMut;
use kernmark_plugin_api::abi::{DeviceV1, Outcome, RErr, ROk};
use kernmark_plugin_api::{DeviceInfo, Error, Fault, LaunchShape, Program, RSlice, RStr, Span};

const ALIGNMENT: usize = 256;
const CAPACITY: u64 = 1 << 32;

#[derive(Clone)]
pub struct Memory {
    info: DeviceInfo,
    /// The allocations, by their aligned address. Each vector has padding in front, up to that address.
    allocations: Rc<RefCell<BTreeMap<u64, Vec<u8>>>>,
}

impl Memory {
    pub fn new() -> Self {
        let info = DeviceInfo {
            id: "cpu".into(),
            backend: "cpu".into(),
            name: "test kit".into(),
            arch: std::env::consts::ARCH.into(),
            compute_units: 1,
            memory: CAPACITY,
            ..DeviceInfo::default()
        };
        Self { info, allocations: Rc::default() }
    }

    fn access(&self, address: u64, count: usize, action: impl FnOnce(&mut [u8])) -> Outcome<()> {
        let mut allocations = self.allocations.borrow_mut();
        let range = allocations.range_mut(..=address).next_back().and_then(|(_, bytes)| {
            let offset = address as usize - bytes.as_ptr().addr();
            bytes.get_mut(offset..)?.get_mut(..count)
        });
        let Some(range) = range else {
            return RErr(Error::environment(format_args!(
                "the {count} bytes at {address:#x} aren't in one allocation"
            )));
        };
        action(range);
        ROk(())
    }
}

fn no_kernels<T>() -> Outcome<T> {
    RErr(Error::environment("the test kit's device runs no kernels; test this with `kernmark run --device cpu`"))
}

impl DeviceV1 for Memory {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: u64) -> Outcome<u64> {
        if bytes > CAPACITY {
            return RErr(Error::new(Fault::OutOfMemory, format_args!("{bytes} bytes are too many for the test kit")));
        }
        let mut allocation = vec![0u8; bytes as usize + ALIGNMENT];
        let start = allocation.as_mut_ptr().expose_provenance();
        let address = start.next_multiple_of(ALIGNMENT);
        allocation.truncate(address - start + bytes as usize);
        self.allocations.borrow_mut().insert(address as u64, allocation);
        Ok(address as u64).into()
    }

    fn free(&self, address: u64) {
        self.allocations.borrow_mut().remove(&address);
    }

    fn write(&self, address: u64, bytes: RSlice<'_, u8>) -> Outcome<()> {
        self.access(address, bytes.len(), |range| range.copy_from_slice(&bytes))
    }

    fn read(&self, address: u64, mut bytes: RSliceMut<'_, u8>) -> Outcome<()> {
        self.access(address, bytes.len(), |range| bytes.copy_from_slice(range))
    }

    fn fill(&self, span: Span, byte: u8) -> Outcome<()> {
        self.access(span.address, span.bytes as usize, |range| range.fill(byte))
    }

    fn compile(&self, _: &Program) -> Outcome<u64> {
        no_kernels()
    }

    fn launch(&self, _: u64, _: RStr<'_>, _: LaunchShape, _: RSlice<'_, RSlice<'_, u8>>) -> Outcome<()> {
        no_kernels()
    }

    fn stream(&self) -> usize {
        0
    }

    fn load_library(&self, name: RStr<'_>) -> Outcome<()> {
        RErr(Error::environment(format_args!("the test kit's device has no library `{name}`")))
    }
}
