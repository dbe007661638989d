//! The stand-in for kernmark, and the services that it offers to plugins.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use kernmark_plugin_api::abi::{DeviceObject, HostObject, HostV1, Identified, Interface, LogObject, LogV1, TD_Opaque};
use kernmark_plugin_api::{
    Access, Device, Error, Level, Operand, Plugin, Problem, ROption, RSome, RStr, Result, Role, Setup, Span, Tensor,
    Values,
};
use tempfile::TempDir;

use crate::memory::Memory;

/// A stand-in for kernmark, with a temporary folder for the run, a log and a device.
///
/// The device's back end is `cpu`, and its addresses are those of this process. It holds data, but can't run kernels.
pub struct Host {
    folder: TempDir,
    services: Services,
}

impl Host {
    /// Creates a host with an empty folder. The folder is removed when the host is dropped.
    pub fn new() -> Result<Self> {
        Ok(Self { folder: TempDir::new()?, services: Services::default() })
    }

    /// Creates a plugin. `options` has names and values as on the command line, such as `[("limit", "10")]`. Other
    /// options get their defaults.
    pub fn create<P: Plugin>(&self, options: &[(&str, &str)]) -> Result<P> {
        let about = P::about();
        let mut defaults = Vec::new();
        for spec in &about.options {
            if let RSome(default) = &spec.default {
                defaults.push((spec.name.as_str(), default.as_str()));
            }
        }
        let mut values = Values::new();
        for &(name, text) in defaults.iter().chain(options) {
            let spec = about.options.iter().find(|spec| spec.name == name);
            let spec = spec.ok_or_else(|| Error::input(format_args!("{} has no option `{name}`", about.name)))?;
            values.set(name, spec.kind.parse(text).map_err(|error| error.at(name))?);
        }
        P::new(&self.services.setup(self.out_dir(), values))
    }

    /// The run's folder.
    pub fn out_dir(&self) -> &Path {
        self.folder.path()
    }

    /// What the plugins have logged so far.
    pub fn messages(&self) -> Vec<(Level, String)> {
        self.services.messages.0.borrow().clone()
    }

    /// The device, with which a test fills and reads operands.
    pub fn device(&self) -> Device {
        Device::new(self.services.device.clone())
    }

    /// Allocates a problem's tensors on the device, in order, and fills them with zeros.
    pub fn operands(&self, problem: &Problem) -> Result<Vec<Operand>> {
        problem.tensors().map(|tensor| self.allocate(tensor)).collect()
    }

    fn allocate(&self, tensor: &Tensor) -> Result<Operand> {
        let address = self.services.device.allocate(tensor.bytes()).into_result()?;
        let role = match tensor.access {
            Access::Read => Role::Input,
            Access::Write => Role::Output,
            Access::ReadWrite => Role::InOut,
        };
        let Tensor { name, data_type, layout, .. } = tensor.clone();
        Ok(Operand { name, role, data_type, layout, address, allocation: Span { address, bytes: tensor.bytes() } })
    }
}

#[derive(Clone, Default)]
struct Messages(Rc<RefCell<Vec<(Level, String)>>>);

impl LogV1 for Messages {
    fn write(&self, level: Level, message: RStr<'_>) {
        self.0.borrow_mut().push((level, message.into()));
    }
}

#[derive(Clone)]
pub(crate) struct Services {
    messages: Messages,
    log: LogObject,
    device: DeviceObject,
}

impl Default for Services {
    fn default() -> Self {
        let messages = Messages::default();
        let log = LogObject::from_value(messages.clone(), TD_Opaque);
        Self { messages, log, device: DeviceObject::from_value(Memory::new(), TD_Opaque) }
    }
}

impl Services {
    pub fn setup(&self, out_dir: &Path, options: Values) -> Setup {
        Setup::new(options, &out_dir.to_string_lossy(), HostObject::from_value(self.clone(), TD_Opaque))
    }
}

impl HostV1 for Services {
    fn interface(&self, id: RStr<'_>) -> ROption<Interface<'_>> {
        let interface = match id.as_str() {
            LogObject::ID => Some(Interface::new(&self.log)),
            DeviceObject::ID => Some(Interface::new(&self.device)),
            _ => None,
        };
        interface.into()
    }
}
