//! What the host offers to plugins.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use kernmark_plugin_api::abi::{
    CaptureObject, CompilerObject, DeviceObject, DrawsObject, DrawsV1, HarnessObject, HostObject, HostV1, Identified,
    Interface, LogObject, LogV1, NoiseObject, ProvenanceObject, ProvenanceV1, SharingObject, SharingV1, TD_Opaque,
};
use kernmark_plugin_api::provenance::Provenance;
use kernmark_plugin_api::{Draw, Inputs, Level, ROption, RStr, Tensor};
use serde::{Deserialize, Serialize};

use super::capture::CaptureRequests;
use crate::error::print_diagnostic;

/// A message or a tensor for the reporters that log at its level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Note {
    Log(Level, String),
    Tensor(Level, Box<Tensor>),
}

/// A queue of notes. With an outlet, each note goes to the outlet at once instead.
#[derive(Clone, Default)]
pub struct Notes {
    waiting: Rc<RefCell<Vec<Note>>>,
    outlet: Option<Rc<dyn Fn(Note)>>,
}

impl Notes {
    pub fn with_outlet(outlet: impl Fn(Note) + 'static) -> Self {
        Self { outlet: Some(Rc::new(outlet)), ..Self::default() }
    }

    pub fn push(&self, note: Note) {
        match &self.outlet {
            Some(outlet) => outlet(note),
            None => self.waiting.borrow_mut().push(note),
        }
    }

    pub fn log(&self, level: Level, message: impl std::fmt::Display) {
        self.push(Note::Log(level, message.to_string()));
    }

    pub fn take(&self) -> Vec<Note> {
        self.waiting.take()
    }

    /// Prints the waiting notes, for a command that has no reporters.
    pub fn print(&self) {
        for note in self.take() {
            note.print();
        }
    }
}

impl Note {
    /// Writes the note to standard error, if users should see it even when no reporter logs it.
    pub fn print(&self) {
        match self {
            Self::Log(Level::Error, message) => print_diagnostic("error", message),
            Self::Log(Level::Terse, message) => print_diagnostic("warning", message),
            Self::Log(Level::Normal, message) => print_diagnostic("note", message),
            _ => {}
        }
    }
}

impl LogV1 for Notes {
    fn write(&self, level: Level, message: RStr<'_>) {
        self.log(level, message);
    }
}

/// Whether a validator has asked to see the further draws.
#[derive(Clone, Default)]
pub struct Subscription(Rc<Cell<bool>>);

impl Subscription {
    pub fn is_made(&self) -> bool {
        self.0.get()
    }

    /// Whether the validator gets a batch that has these inputs.
    pub fn covers(&self, inputs: Inputs) -> bool {
        self.is_made() || Draw::of(inputs).is_none()
    }
}

impl DrawsV1 for Subscription {
    fn subscribe(&self) {
        self.0.set(true);
    }
}

/// Whether a source has offered to read files together with other sources.
#[derive(Clone, Default)]
pub struct Sharing(Rc<Cell<bool>>);

impl Sharing {
    pub fn is_offered(&self) -> bool {
        self.0.get()
    }
}

impl SharingV1 for Sharing {
    fn share(&self) {
        self.0.set(true);
    }
}

/// The provenance that a database has handed over. It is `None` for a database that keeps none.
#[derive(Clone, Default)]
pub struct ProvenanceStore(Rc<RefCell<Option<Vec<Provenance>>>>);

impl ProvenanceStore {
    pub fn is_kept(&self) -> bool {
        self.0.borrow().is_some()
    }

    pub fn take(&self) -> Vec<Provenance> {
        self.0.borrow_mut().as_mut().map(std::mem::take).unwrap_or_default()
    }
}

impl ProvenanceV1 for ProvenanceStore {
    fn announce(&self) {
        self.0.borrow_mut().get_or_insert_default();
    }

    fn push(&self, provenance: &Provenance) {
        self.0.borrow_mut().get_or_insert_default().push(provenance.clone());
    }
}

/// What one plugin may use of the host.
#[derive(Clone, Default)]
pub struct Services {
    pub out_dir: String,
    pub notes: Notes,
    pub provenance: ProvenanceStore,
    pub device: Option<DeviceObject>,
    pub compiler: Option<CompilerObject>,
    pub noise: Option<NoiseObject>,
    pub harness: Option<HarnessObject>,
    pub subscription: Subscription,
    pub sharing: Sharing,
    pub capture: CaptureRequests,
}

impl Services {
    pub fn host(&self) -> HostObject {
        let provenance = ProvenanceObject::from_value(self.provenance.clone(), TD_Opaque);
        let log = LogObject::from_value(self.notes.clone(), TD_Opaque);
        let draws = DrawsObject::from_value(self.subscription.clone(), TD_Opaque);
        let sharing = SharingObject::from_value(self.sharing.clone(), TD_Opaque);
        let capture = CaptureObject::from_value(self.capture.clone(), TD_Opaque);
        HostObject::from_value(Tables { log, provenance, draws, sharing, capture, services: self.clone() }, TD_Opaque)
    }
}

/// The interfaces that a plugin can ask for by their ids.
struct Tables {
    log: LogObject,
    provenance: ProvenanceObject,
    draws: DrawsObject,
    sharing: SharingObject,
    capture: CaptureObject,
    services: Services,
}

impl HostV1 for Tables {
    fn interface(&self, id: RStr<'_>) -> ROption<Interface<'_>> {
        let interface = match id.as_str() {
            ProvenanceObject::ID => Some(Interface::new(&self.provenance)),
            LogObject::ID => Some(Interface::new(&self.log)),
            DrawsObject::ID => Some(Interface::new(&self.draws)),
            SharingObject::ID => Some(Interface::new(&self.sharing)),
            CaptureObject::ID => Some(Interface::new(&self.capture)),
            DeviceObject::ID => self.services.device.as_ref().map(Interface::new),
            CompilerObject::ID => self.services.compiler.as_ref().map(Interface::new),
            NoiseObject::ID => self.services.noise.as_ref().map(Interface::new),
            HarnessObject::ID => self.services.harness.as_ref().map(Interface::new),
            _ => None,
        };
        interface.into()
    }
}
