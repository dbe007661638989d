//! A problem's tensors on the device.

use std::cell::Cell;
use std::rc::Rc;

use kernmark_plugin_api::{Access, Contents, DataType, Inputs, Layout, Operand, Placement, Problem, Role, Tensor};

use super::decoy::Decoy;
use super::inputs::{self, Fill, Generator};
use super::machine::{Allocation, Machine};
use crate::error::{At, Result};

/// The least that is spare on each side of a padded tensor, and its alignment.
const PAD: u64 = 4096;
const READ: [Role; 2] = [Role::Input, Role::InOut];

/// An operand with the memory that it lies in.
pub struct Placed {
    pub operand: Operand,
    _allocation: Allocation,
}

impl Placed {
    /// `alignment` counts only at the back of an allocation; elsewhere it is a page's.
    pub fn new(
        machine: &Rc<Machine>,
        tensor: &Tensor,
        role: Role,
        placement: Placement,
        alignment: u64,
    ) -> Result<Self> {
        let (bytes, is_padded) = (tensor.bytes(), placement == Placement::Padded);
        let allocation = machine.allocate(bytes.saturating_add(if is_padded { 3 * PAD } else { 0 }), !is_padded);
        let allocation =
            allocation.at(format_args!("{} {:?} of {}", tensor.name, tensor.layout.sizes, tensor.data_type))?;
        let (span, alignment) = (allocation.span(), alignment.max(tensor.data_type.bytes()));
        let address = match placement {
            Placement::Padded => (span.address + PAD).next_multiple_of(PAD),
            Placement::Front => span.address,
            Placement::Back => (span.end() - bytes) / alignment * alignment,
        };
        let (name, data_type, layout) = (tensor.name.clone(), tensor.data_type, tensor.layout.clone());
        Ok(Self {
            operand: Operand { name, role, data_type, layout, address, allocation: span },
            _allocation: allocation,
        })
    }
}

/// Scratch memory, as a tensor of bytes.
pub fn workspace(bytes: u64) -> Tensor {
    Tensor::new("workspace", DataType::U8, Layout::row_major(&[bytes]), Access::ReadWrite)
}

struct Slot {
    placed: Placed,
    /// A copy of the tensor's data, from which only its elements are restored, and not its gaps.
    data: Option<Allocation>,
    /// What an input is known to hold.
    holds: Cell<Option<Fill>>,
}

pub struct Tensors {
    slots: Vec<Slot>,
    pub problem: Rc<Problem>,
    pub generator: Rc<Generator>,
    seed: u64,
}

impl Tensors {
    pub fn new(
        machine: &Rc<Machine>,
        generator: &Rc<Generator>,
        problem: &Rc<Problem>,
        seed: u64,
        (placement, alignment): (Placement, u64),
    ) -> Result<Self> {
        let slot = |tensor: &Tensor| {
            let role = match tensor.access {
                Access::Read => Role::Input,
                Access::Write => Role::Output,
                Access::ReadWrite => Role::InOut,
            };
            let data = match &tensor.contents {
                Contents::Data(data) => {
                    let copy = machine.allocate(tensor.bytes(), false).at(&tensor.name)?;
                    machine.write(copy.span().address, data)?;
                    Some(copy)
                }
                _ => None,
            };
            Ok(Slot { placed: Placed::new(machine, tensor, role, placement, alignment)?, data, holds: Cell::new(None) })
        };
        let slots = problem.tensors().map(slot).collect::<Result<_>>()?;
        Ok(Self { slots, problem: problem.clone(), generator: generator.clone(), seed })
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.slots.iter().map(|slot| &slot.placed.operand)
    }

    /// The contents of the tensor with this index.
    pub fn fill(&self, index: usize, tensor: &Tensor, inputs: Inputs) -> Fill {
        let source = self.slots[index].data.as_ref().map_or(0, |data| data.span().address);
        let fill = |tensor: &Tensor| Fill::new(&self.problem, tensor, inputs, self.seed, source);
        match Decoy::of(inputs) {
            Some(decoy) if inputs::is_fixed(tensor) => decoy.of_fixed(tensor, fill),
            _ => fill(tensor),
        }
    }

    /// Gives the tensors of a role their contents in a set of inputs.
    pub fn load(&self, role: Role, inputs: Inputs) -> Result<()> {
        self.write(&[role], |_| inputs)
    }

    /// Likewise for all tensors that are read.
    pub fn load_all(&self, inputs: Inputs) -> Result<()> {
        self.write(&READ, |_| inputs)
    }

    /// Loads what a set-up may know of a set of inputs, which is the fixed tensors.
    pub fn load_for_blind_set_up(&self, inputs: Inputs) -> Result<()> {
        self.write(&READ, |tensor| if inputs::is_fixed(tensor) { inputs } else { Decoy::Redrawn.inputs() })
    }

    fn write(&self, roles: &[Role], inputs_of: impl Fn(&Tensor) -> Inputs) -> Result<()> {
        for (index, (slot, tensor)) in self.slots.iter().zip(self.problem.tensors()).enumerate() {
            let Operand { role, address, .. } = slot.placed.operand;
            if roles.contains(&role) {
                let fill = self.fill(index, tensor, inputs_of(tensor));
                if slot.holds.replace((role == Role::Input).then_some(fill)) != Some(fill) {
                    self.generator.write(address, &fill)?;
                }
            }
        }
        Ok(())
    }

    /// After a solution that may have changed its inputs.
    pub fn distrust(&self) {
        self.slots.iter().for_each(|slot| slot.holds.set(None));
    }
}
