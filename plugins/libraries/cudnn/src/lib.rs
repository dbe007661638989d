//! Library: cuDNN's convolution engines.

mod describe;
mod engine;
mod ffi;
mod notes;

use std::collections::HashSet;
use std::rc::Rc;

use kernmark_conv_problem::Conv;
use kernmark_plugin_api::{
    About, Device, Error, Library, Log, Operand, OptionKind, Plan, Plugin, Problem, Result, Role, Setup, Solution,
    export,
};

use crate::engine::Engine;
use crate::ffi::{Descriptor, Handle, Heuristic};

const NAME: &str = "cudnn";
/// What every solution asks of the addresses: the alignment of `cudaMalloc`.
const ALIGNMENT: u64 = 256;

struct Cudnn {
    device: Device,
    log: Log,
    engines: u64,
    workspace: u64,
    compiled: bool,
    /// The library is large, so it is loaded only when a convolution comes. The inner `None` is that it can't be.
    loaded: Option<Option<Loaded>>,
    offered: Vec<Offer>,
}

#[derive(Clone)]
struct Loaded {
    handle: Rc<Handle>,
    version: String,
}

#[derive(Clone)]
struct Offer {
    solution: Solution,
    handle: Rc<Handle>,
    plan: Rc<Descriptor>,
}

struct Call {
    pack: Rc<Descriptor>,
    offer: Offer,
}

impl Plugin for Cudnn {
    fn about() -> About {
        About::new(NAME, env!("CARGO_PKG_VERSION"), "cuDNN's convolution engines; its first choice is the baseline")
            .option("engines", OptionKind::Unsigned, Some("6"), "How many to offer beside the baseline")
            .option("workspace", OptionKind::Unsigned, Some("4294967296"), "Bytes that each but the baseline may use")
            .option("compiled", OptionKind::Flag, Some("false"), "Also offer engines that are compiled at run time")
    }

    fn new(setup: &Setup) -> Result<Self> {
        let device = setup.device()?;
        Ok(Self {
            engines: setup.options.unsigned("engines").unwrap_or_default(),
            workspace: setup.options.unsigned("workspace").unwrap_or_default(),
            compiled: setup.options.flag("compiled"),
            loaded: (device.info().backend != "cuda").then_some(None),
            offered: Vec::new(),
            log: setup.log()?,
            device,
        })
    }
}

fn load(device: &Device) -> Result<Loaded> {
    // cuDNN looks for it in fewer places than the host does, and ends the process if it finds none.
    device.load_library("cublasLt")?;
    device.load_library("cudnn.so.9")?;
    let [major @ 9, minor, patch] = ffi::version()? else {
        return Err(Error::environment("the one found isn't of version 9"));
    };
    Ok(Loaded { handle: Rc::new(Handle::new(device.stream())?), version: format!("{major}.{minor}.{patch}") })
}

/// What the library doesn't support is no error, and has no engines.
fn if_supported<T>(result: ffi::Result<T>) -> Result<Option<T>> {
    match result {
        Err(failure) if failure.is_unsupported() => Ok(None),
        other => Ok(Some(other?)),
    }
}

impl Cudnn {
    fn loaded(&mut self) -> Option<Loaded> {
        let warn = |error: &Error| self.log.warn(format_args!("convolutions have no baseline without cuDNN: {error}"));
        self.loaded.get_or_insert_with(|| load(&self.device).inspect_err(warn).ok()).clone()
    }

    /// The baseline, and the next engines that make a plan. If all those cut corners, the first that doesn't follows.
    fn offers(&self, Loaded { handle, version }: &Loaded, conv: &Conv) -> Result<Vec<Offer>> {
        let Some(graph) = if_supported(describe::graph(handle, conv))? else { return Ok(Vec::new()) };
        let (mut offers, mut seen, mut has_strict) = (Vec::new(), HashSet::new(), false);
        for heuristic in [Heuristic::CUDNN_HEUR_MODE_A, Heuristic::CUDNN_HEUR_MODE_FALLBACK] {
            for config in if_supported(engine::proposals(&graph, heuristic))?.unwrap_or_default() {
                let (baseline, is_full) = (offers.is_empty(), offers.len() as u64 > self.engines);
                if is_full && (has_strict || self.engines == 0) {
                    return Ok(offers);
                }
                let Some(engine) = if_supported(Engine::of(config, conv.direction))?.flatten() else { continue };
                let is_wanted = engine.notes.can_be_judged(conv)
                    && (baseline || self.compiled || !engine.is_compiled_late)
                    && (!is_full || engine.notes.is_strict(conv));
                if !is_wanted || !seen.insert(engine.name()) {
                    continue;
                }
                // A heuristic also proposes engines that turn out not to fit, each with a status of its own.
                let Ok((plan, workspace)) = engine.plan(handle) else { continue };
                if !baseline && workspace > self.workspace {
                    continue;
                }
                has_strict |= engine.notes.is_strict(conv);
                let solution = Solution {
                    name: if baseline { format!("{NAME}.default") } else { engine.name() }.into(),
                    family: NAME.into(),
                    baseline,
                    emulated: false,
                    precision: engine.notes.precision(conv),
                    workspace,
                    alignment: ALIGNMENT,
                    values: engine.notes.values(conv).with("cudnn_version", version.as_str()),
                    tunables: engine.settings,
                };
                offers.push(Offer { solution, handle: handle.clone(), plan });
            }
        }
        Ok(offers)
    }
}

impl Library for Cudnn {
    type Plan = Call;

    fn solutions(&mut self, problem: &Problem) -> Result<Vec<Solution>> {
        self.offered.clear();
        if let Some(conv) = Conv::of(problem)
            && let Some(loaded) = self.loaded()
        {
            self.offered = self.offers(&loaded, &conv)?;
            if self.offered.is_empty() {
                self.log.warn(format_args!("cuDNN has no engine for {}", problem.key));
            }
        }
        Ok(self.offered.iter().map(|offer| offer.solution.clone()).collect())
    }

    fn set_up(&mut self, _: &Problem, solution: &Solution, operands: &[Operand]) -> Result<Call> {
        let offer = self.offered.iter().find(|offer| offer.solution.name == solution.name);
        let offer = offer.ok_or_else(|| Error::environment(format_args!("`{}` wasn't offered", solution.name)))?;
        let [x, w, y, ..] = operands else { return Err(Error::environment("a convolution has three tensors")) };
        let workspace = operands.iter().find(|operand| operand.role == Role::Workspace);
        let pack = describe::variant_pack([x, w, y].map(|it| it.address), workspace.map_or(0, |it| it.address))?;
        Ok(Call { pack, offer: offer.clone() })
    }
}

impl Plan for Call {
    fn launch(&mut self) -> Result<()> {
        Ok(self.offer.handle.execute(&self.offer.plan, &self.pack)?)
    }
}

export!(library: Cudnn);
