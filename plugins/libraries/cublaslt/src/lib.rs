//! The `cublaslt` library plugin: cuBLASLt's GEMM algorithms.

mod describe;
mod ffi;
mod settings;

use std::collections::HashSet;
use std::rc::Rc;

use kernmark_gemm_problem::Gemm;
use kernmark_plugin_api::{
    About, Device, Error, Library, Log, Operand, OptionKind, Plan, Plugin, Problem, Result, Role, Setup, Solution,
    Span, Values, export,
};

use crate::ffi::{Algorithm, Handle, Matmul};
use crate::settings::Settings;

const NAME: &str = "cublaslt";

/// The baseline's workspace. The options don't change it, so that the baseline is the same in every run.
const BASELINE_WORKSPACE: u64 = 32 << 20;

struct CublasLt {
    device: Device,
    log: Log,
    algorithms: u16,
    workspace: u64,
    state: State,
    offered: Vec<Offer>,
}

/// cuBLASLt is large, so it is loaded only for the first GEMM.
enum State {
    Unloaded,
    Unavailable,
    Ready(Rc<Handle>),
}

/// A solution, with what it takes to launch it.
#[derive(Clone)]
struct Offer {
    solution: Solution,
    handle: Rc<Handle>,
    algorithm: Algorithm,
}

struct Call {
    offer: Offer,
    matmul: Matmul,
    matrices: [u64; 4],
    workspace: Span,
    stream: usize,
}

impl Plugin for CublasLt {
    fn about() -> About {
        let workspace = BASELINE_WORKSPACE.to_string();
        About::new(NAME, env!("CARGO_PKG_VERSION"), "cuBLASLt's GEMM algorithms; its first choice is the baseline")
            .option("algorithms", OptionKind::Unsigned, Some("16"), "How many to ask for; 0 leaves only the baseline")
            .option("workspace", OptionKind::Unsigned, Some(&workspace), "Bytes that each but the baseline may use")
    }

    fn new(setup: &Setup) -> Result<Self> {
        let device = setup.device()?;
        let algorithms = setup.options.unsigned("algorithms").unwrap_or_default().try_into();
        Ok(Self {
            algorithms: algorithms.map_err(|_| Error::input(format_args!("`algorithms` is {} at most", u16::MAX)))?,
            workspace: setup.options.unsigned("workspace").unwrap_or(BASELINE_WORKSPACE),
            state: if device.info().backend == "cuda" { State::Unloaded } else { State::Unavailable },
            offered: Vec::new(),
            log: setup.log()?,
            device,
        })
    }
}

impl CublasLt {
    fn handle(&mut self) -> Result<Option<Rc<Handle>>> {
        if let State::Unloaded = self.state {
            self.state = match self.device.load_library("cublasLt") {
                Ok(()) => State::Ready(Rc::new(Handle::new()?)),
                Err(error) => {
                    self.log.warn(format_args!("GEMMs have no baseline without cuBLASLt: {error}"));
                    State::Unavailable
                }
            };
        }
        Ok(if let State::Ready(handle) = &self.state { Some(handle.clone()) } else { None })
    }

    /// The baseline, and then each other configuration once.
    fn offers(&self, handle: &Rc<Handle>, gemm: &Gemm) -> Result<Vec<Offer>> {
        // The heuristic looks at whether an address is set, and at its alignment.
        let matmul = describe::matmul(gemm, |_| Ok(describe::ALIGNMENT))?;
        let default = handle.heuristic(&matmul, &describe::preference(gemm, BASELINE_WORKSPACE)?, 1)?;
        let others = handle.heuristic(&matmul, &describe::preference(gemm, self.workspace)?, self.algorithms)?;
        let mut offers = Vec::new();
        let mut seen = HashSet::new();
        for (index, &algorithm) in default.iter().chain(&others).enumerate() {
            let settings = Settings::of(&algorithm)?;
            if !seen.insert(settings.name()) {
                continue;
            }
            let baseline = index < default.len();
            let solution = Solution {
                name: if baseline { format!("{NAME}.default") } else { settings.name() }.into(),
                family: NAME.into(),
                tunables: settings.tunables(),
                baseline,
                emulated: false,
                precision: settings.precision(gemm),
                workspace: algorithm.workspace(),
                alignment: describe::ALIGNMENT,
                values: Values::new().with("cublaslt_version", ffi::version()?),
            };
            offers.push(Offer { solution, handle: handle.clone(), algorithm });
        }
        Ok(offers)
    }
}

impl Library for CublasLt {
    type Plan = Call;

    fn solutions(&mut self, problem: &Problem) -> Result<Vec<Solution>> {
        self.offered.clear();
        if let Some(gemm) = Gemm::of(problem).filter(describe::is_expressible)
            && let Some(handle) = self.handle()?
        {
            self.offered = self.offers(&handle, &gemm)?;
        }
        Ok(self.offered.iter().map(|offer| offer.solution.clone()).collect())
    }

    fn set_up(&mut self, problem: &Problem, solution: &Solution, operands: &[Operand]) -> Result<Call> {
        let offer = self.offered.iter().find(|offer| offer.solution.name == solution.name);
        let offer = offer.ok_or_else(|| Error::environment(format_args!("`{}` wasn't offered", solution.name)))?;
        let address = |name: &str| Operand::named(operands, name).map(|operand| operand.address);
        let workspace = operands.iter().find(|operand| operand.role == Role::Workspace);
        let gemm = Gemm::of(problem).ok_or_else(|| Error::environment("the problem is no GEMM"))?;
        Ok(Call {
            offer: offer.clone(),
            matmul: describe::matmul(&gemm, address)?,
            matrices: [address("a")?, address("b")?, address("c")?, address("d")?],
            workspace: workspace.map(Operand::span).unwrap_or_default(),
            stream: self.device.stream(),
        })
    }
}

impl Plan for Call {
    fn launch(&mut self) -> Result<()> {
        let Offer { handle, algorithm, .. } = &self.offer;
        handle.launch(&self.matmul, algorithm, self.matrices, self.workspace, self.stream)
    }
}

export!(library: CublasLt);
