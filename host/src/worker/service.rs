//! The device as validators and libraries see it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use abi_stable::std_types::RSliceMut;
use kernmark_plugin_api::abi::{CompilerObject, CompilerV1, DeviceObject, DeviceV1, Outcome, TD_Opaque};
use kernmark_plugin_api::{DeviceInfo, LaunchShape, Program, RSlice, RStr, Span};

use super::machine::{Allocation, Kernels, Machine};
use crate::compile::Unit;
use crate::error::{At, Error, Result};
use crate::kernel_file::Code;

#[derive(Clone)]
struct Service {
    machine: Rc<Machine>,
    held: Rc<RefCell<Held>>,
}

#[derive(Default)]
struct Held {
    buffers: HashMap<u64, Allocation>,
    modules: Vec<(Vec<String>, Kernels)>,
}

pub fn device(machine: &Rc<Machine>) -> DeviceObject {
    DeviceObject::from_value(Service { machine: machine.clone(), held: Rc::default() }, TD_Opaque)
}

#[derive(Clone)]
struct Compiler(Rc<Machine>);

pub fn compiler(machine: &Rc<Machine>) -> CompilerObject {
    CompilerObject::from_value(Compiler(machine.clone()), TD_Opaque)
}

impl CompilerV1 for Compiler {
    fn start(&self, program: &Program) {
        self.0.start_building(Unit::of_program(self.0.backend.target(), program));
    }
}

impl Service {
    fn load(&self, program: &Program) -> Result<u64> {
        let unit = Unit::of_program(self.machine.backend.target(), program);
        let entries = unit.entries.clone();
        // A plugin's program that doesn't compile is no fault of the user's input.
        let kernels = self.machine.load(&Code::Source(unit)).map_err(Error::environment)?;
        let modules = &mut self.held.borrow_mut().modules;
        modules.push((entries, kernels));
        Ok(modules.len() as u64 - 1)
    }
}

impl DeviceV1 for Service {
    fn info(&self) -> &DeviceInfo {
        self.machine.backend.info()
    }

    fn allocate(&self, bytes: u64) -> Outcome<u64> {
        let keep = |allocation: Allocation| {
            let address = allocation.span().address;
            self.held.borrow_mut().buffers.insert(address, allocation);
            address
        };
        self.machine.allocate(bytes, false).map(keep).into()
    }

    fn free(&self, address: u64) {
        self.held.borrow_mut().buffers.remove(&address);
    }

    fn write(&self, address: u64, bytes: RSlice<'_, u8>) -> Outcome<()> {
        self.machine.write(address, &bytes).into()
    }

    fn read(&self, address: u64, mut bytes: RSliceMut<'_, u8>) -> Outcome<()> {
        self.machine.read(address, &mut bytes).into()
    }

    fn fill(&self, span: Span, byte: u8) -> Outcome<()> {
        self.machine.fill(span, byte).into()
    }

    fn compile(&self, program: &Program) -> Outcome<u64> {
        self.load(program).into()
    }

    fn launch(
        &self,
        module: u64,
        entry: RStr<'_>,
        shape: LaunchShape,
        args: RSlice<'_, RSlice<'_, u8>>,
    ) -> Outcome<()> {
        let (held, parameters) = (self.held.borrow(), args.iter().map(RSlice::as_slice).collect::<Vec<_>>());
        let kernel = held
            .modules
            .get(module as usize)
            .and_then(|(entries, kernels)| kernels.get(entries.iter().position(|known| known == entry.as_str())?));
        let kernel = kernel.ok_or_else(|| Error::environment("it isn't among the program's entries"));
        let launched = kernel.and_then(|kernel| {
            if shape.shared > 0 {
                kernel.admit(shape)?;
            }
            kernel.launch(shape, &parameters)
        });
        launched.at(format_args!("launching `{entry}`")).into()
    }

    fn stream(&self) -> usize {
        self.machine.backend.stream()
    }

    fn load_library(&self, name: RStr<'_>) -> Outcome<()> {
        self.machine.backend.load_library(&name).into()
    }
}
