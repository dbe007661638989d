//! What a run compiles besides solutions and references: the host's own kernels, and the validators'.

use std::cell::RefCell;
use std::rc::Rc;

use abi_stable::std_types::RSliceMut;
use kernmark_plugin_api::abi::{DeviceObject, DeviceV1, Outcome, TD_Opaque, ValidatorObject};
use kernmark_plugin_api::{DeviceInfo, LaunchShape, Program, RSlice, RStr, Span};

use crate::cli::doctor;
use crate::compile::{Target, Unit};
use crate::device::timer;
use crate::error::{Error, Result, print_diagnostic};
use crate::plugins::{ConfiguredPlugin, Registry, Services};
use crate::worker::{ceilings, convert, inputs};

pub fn of_host(target: &Target) -> Result<Vec<Unit>> {
    let own = [inputs::PROGRAM, convert::PROGRAM, timer::PROGRAM, doctor::PROGRAM];
    own.into_iter().map(|(file, entries)| Unit::of_host(target, file, entries)).chain(ceilings::unit(target)).collect()
}

/// Lists the programs that the validators compile when they are created.
pub fn of_validators(
    registry: &Registry,
    validators: &[ConfiguredPlugin],
    device: &DeviceInfo,
    target: &Target,
) -> Vec<Unit> {
    let collector = Collector { info: device.clone(), programs: Rc::default() };
    let programs = collector.programs.clone();
    let services = Services { device: Some(DeviceObject::from_value(collector, TD_Opaque)), ..Services::default() };
    for validator in validators {
        if let Err(error) = registry.create::<ValidatorObject>(validator, &services) {
            print_diagnostic("warning", format_args!("{error}; its kernels are left for the run to compile"));
        }
    }
    programs.take().iter().map(|program| Unit::of_program(target, program)).collect()
}

/// A device that only records the programs that it is asked to compile.
#[derive(Clone)]
struct Collector {
    info: DeviceInfo,
    programs: Rc<RefCell<Vec<Program>>>,
}

fn no_device<T>() -> Outcome<T> {
    Err(Error::environment("`kernmark build` has no device")).into()
}

impl DeviceV1 for Collector {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, _: u64) -> Outcome<u64> {
        no_device()
    }

    fn free(&self, _: u64) {}

    fn write(&self, _: u64, _: RSlice<'_, u8>) -> Outcome<()> {
        no_device()
    }

    fn read(&self, _: u64, _: RSliceMut<'_, u8>) -> Outcome<()> {
        no_device()
    }

    fn fill(&self, _: Span, _: u8) -> Outcome<()> {
        no_device()
    }

    fn compile(&self, program: &Program) -> Outcome<u64> {
        self.programs.borrow_mut().push(program.clone());
        Ok(0).into()
    }

    fn launch(&self, _: u64, _: RStr<'_>, _: LaunchShape, _: RSlice<'_, RSlice<'_, u8>>) -> Outcome<()> {
        no_device()
    }

    fn stream(&self) -> usize {
        0
    }

    fn load_library(&self, _: RStr<'_>) -> Outcome<()> {
        no_device()
    }
}
