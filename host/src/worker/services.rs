//! The device and the compiler, as services for validators and libraries.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use abi_stable::std_types::RSliceMut;
use kernmark_plugin_api::abi::{CompilerObject, CompilerV1, DeviceObject, DeviceV1, Outcome, TD_Opaque};
use kernmark_plugin_api::{DeviceInfo, LaunchShape, Program, RSlice, RStr, Span};

use super::machine::{Allocation, Kernels, Machine};
use crate::compile::Unit;
use crate::device::Kernel;
use crate::error::{At, Error, Result, bail_env};
use crate::kernel_file::Code;

#[derive(Clone)]
struct DeviceService {
    machine: Rc<Machine>,
    resources: Rc<RefCell<Resources>>,
}

/// What the plugins have allocated and loaded.
#[derive(Default)]
struct Resources {
    /// Each allocation, by its address.
    buffers: HashMap<u64, Allocation>,
    modules: Vec<Module>,
}

struct Module {
    entries: Vec<String>,
    kernels: Kernels,
}

impl Module {
    fn kernel(&self, entry: &str) -> Option<&(dyn Kernel + 'static)> {
        let index = self.entries.iter().position(|known| known == entry)?;
        self.kernels.get(index).map(Box::as_ref)
    }
}

pub fn device(machine: &Rc<Machine>) -> DeviceObject {
    DeviceObject::from_value(DeviceService { machine: machine.clone(), resources: Rc::default() }, TD_Opaque)
}

#[derive(Clone)]
struct CompilerService(Rc<Machine>);

pub fn compiler(machine: &Rc<Machine>) -> CompilerObject {
    CompilerObject::from_value(CompilerService(machine.clone()), TD_Opaque)
}

impl CompilerV1 for CompilerService {
    fn start(&self, program: &Program) {
        self.0.start_building(Unit::of_program(self.0.backend.target(), program));
    }
}

impl DeviceService {
    fn load(&self, program: &Program) -> Result<u64> {
        let unit = Unit::of_program(self.machine.backend.target(), program);
        let entries = unit.entries.clone();
        // A plugin's program that doesn't compile is no fault of the user's input.
        let kernels = self.machine.load(&Code::Source(unit)).map_err(Error::environment)?;
        let modules = &mut self.resources.borrow_mut().modules;
        modules.push(Module { entries, kernels });
        Ok(modules.len() as u64 - 1)
    }

    fn launch_entry(&self, module: u64, entry: &str, shape: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
        let resources = self.resources.borrow();
        let Some(kernel) = resources.modules.get(module as usize).and_then(|module| module.kernel(entry)) else {
            bail_env!("it isn't among the program's entries");
        };
        if shape.shared > 0 {
            kernel.prepare(shape)?;
        }
        kernel.launch(shape, parameters)
    }
}

impl DeviceV1 for DeviceService {
    fn info(&self) -> &DeviceInfo {
        self.machine.backend.info()
    }

    fn allocate(&self, bytes: u64) -> Outcome<u64> {
        let allocation = match self.machine.allocate(bytes, false) {
            Ok(allocation) => allocation,
            Err(error) => return Err(error).into(),
        };
        let address = allocation.span().address;
        self.resources.borrow_mut().buffers.insert(address, allocation);
        Ok(address).into()
    }

    fn free(&self, address: u64) {
        self.resources.borrow_mut().buffers.remove(&address);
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
        let parameters: Vec<_> = args.iter().map(RSlice::as_slice).collect();
        self.launch_entry(module, &entry, shape, &parameters).at(format_args!("launching `{entry}`")).into()
    }

    fn stream(&self) -> usize {
        self.machine.backend.stream()
    }

    fn load_library(&self, name: RStr<'_>) -> Outcome<()> {
        self.machine.backend.load_library(&name).into()
    }
}
