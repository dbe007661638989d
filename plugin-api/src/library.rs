use crate::{Operand, Plugin, Problem, Result, Solution};

/// A plugin that offers solutions and launches them itself, on the [device's stream](crate::Device::stream).
///
/// It runs in the worker, and is created again whenever the worker is restarted.
pub trait Library: Plugin {
    /// A solution that is ready to launch. Put any clean-up in its `Drop`.
    type Plan: Plan;

    /// The library's solutions for a problem. Return none for an operation or a device that the library doesn't
    /// support.
    ///
    /// The same problem must get the same solutions each time.
    fn solutions(&mut self, problem: &Problem) -> Result<Vec<Solution>>;

    /// Prepares one of the solutions from the last call of [`solutions`](Self::solutions). This is called before each
    /// batch, and isn't timed.
    ///
    /// `operands` holds the problem's tensors, and a [workspace](crate::Role::Workspace) if the solution asks for one.
    /// Their memory outlives the plan.
    fn set_up(&mut self, problem: &Problem, solution: &Solution, operands: &[Operand]) -> Result<Self::Plan>;
}

/// A library's solution, bound to its operands.
pub trait Plan: 'static {
    /// Enqueues one call of the operation, without waiting for the device. This is the work that is timed.
    fn launch(&mut self) -> Result<()>;
}
