//! The `rocblas` library plugin: rocBLAS's GEMM solutions.

mod call;
mod ffi;

use std::cell::OnceCell;
use std::rc::Rc;

use kernmark_gemm_problem::Gemm;
use kernmark_plugin_api::{
    About, DataType, Device, Error, Library, Log, Operand, OptionKind, Plan, Plugin, Precision, Problem, Result, Setup,
    Solution, Values, export,
};

use crate::call::Call;
use crate::ffi::{DEFAULT_INDEX, Handle};

const NAME: &str = "rocblas";

/// The alignment that every solution needs for its tensors: that of `hipMalloc`.
const ALIGNMENT: u64 = 256;

struct Rocblas {
    device: Device,
    log: Log,
    /// The most solutions to offer beside the baseline.
    most: usize,
    /// rocBLAS is large, so it is loaded only for the first GEMM. `None` inside means that it is unavailable.
    handle: OnceCell<Option<Rc<Handle>>>,
}

struct Launch {
    handle: Rc<Handle>,
    call: Call,
    matrices: [u64; 4],
    index: i32,
}

impl Plugin for Rocblas {
    fn about() -> About {
        let help = "The most to offer beside the baseline; by default all that the library lists";
        let about =
            About::new(NAME, env!("CARGO_PKG_VERSION"), "rocBLAS's GEMM solutions; its own choice is the baseline");
        about.option("solutions", OptionKind::Unsigned, None, help)
    }

    fn new(setup: &Setup) -> Result<Self> {
        let most = setup.options.unsigned("solutions").map_or(Ok(usize::MAX), usize::try_from)?;
        Ok(Self { device: setup.device()?, log: setup.log()?, most, handle: OnceCell::new() })
    }
}

impl Rocblas {
    fn handle(&self) -> Option<&Rc<Handle>> {
        let handle = self.handle.get_or_init(|| match self.load() {
            Ok(handle) => Some(Rc::new(handle)),
            Err(error) => {
                self.log.warn(format_args!("GEMMs have no baseline without rocBLAS: {error}"));
                None
            }
        });
        handle.as_ref()
    }

    fn load(&self) -> Result<Handle> {
        self.device.load_library(NAME)?;
        Handle::new(self.device.stream())
    }
}

impl Library for Rocblas {
    type Plan = Launch;

    fn solutions(&mut self, problem: &Problem) -> Result<Vec<Solution>> {
        let info = self.device.info();
        let Some(gemm) = Gemm::of(problem).filter(|_| info.backend == "hip") else { return Ok(Vec::new()) };
        let Some(call) = Call::of(&gemm) else { return Ok(Vec::new()) };
        let Some(handle) = self.handle() else { return Ok(Vec::new()) };
        let listed = if self.most == 0 { Vec::new() } else { handle.solutions(&call)? };
        let precision = precision(&gemm, &info.arch);
        let version = handle.version()?;
        Ok(indices(listed, self.most).map(|index| solution(index, precision, &version)).collect())
    }

    fn set_up(&mut self, problem: &Problem, solution: &Solution, operands: &[Operand]) -> Result<Launch> {
        let not_offered = || Error::environment(format_args!("`{}` wasn't offered", solution.name));
        let call = Gemm::of(problem).and_then(|gemm| Call::of(&gemm)).ok_or_else(not_offered)?;
        let handle = self.handle().ok_or_else(not_offered)?.clone();
        handle.allow_xf32(call.allows_xf32);
        let address = |name| Operand::named(operands, name).map(|operand| operand.address);
        let matrices = [address("a")?, address("b")?, address("c")?, address("d")?];
        let index = solution.tunables.float("index").map_or(DEFAULT_INDEX, |index| index as i32);
        Ok(Launch { handle, call, matrices, index })
    }
}

impl Plan for Launch {
    fn launch(&mut self) -> Result<()> {
        self.handle.launch(&self.call, self.matrices, self.index)
    }
}

/// The default index, and then up to `most` others in order. rocBLAS lists them in the order of its memory, which
/// changes from run to run, and pads the list with the default.
fn indices(mut listed: Vec<i32>, most: usize) -> impl Iterator<Item = i32> {
    listed.sort_unstable();
    listed.dedup();
    std::iter::once(DEFAULT_INDEX).chain(listed.into_iter().filter(|&index| index != DEFAULT_INDEX).take(most))
}

fn solution(index: i32, precision: Precision, version: &str) -> Solution {
    let baseline = index == DEFAULT_INDEX;
    Solution {
        name: if baseline { format!("{NAME}.default") } else { format!("{NAME}.index-{index}") }.into(),
        family: NAME.into(),
        tunables: if baseline { Values::new() } else { Values::new().with("index", i64::from(index)) },
        baseline,
        precision,
        alignment: ALIGNMENT,
        values: Values::new().with("rocblas_version", version),
        ..Solution::default()
    }
}

/// The matrix cores of gfx90a flush subnormal `f16` factors to 0, so they don't multiply the exact inputs.
fn precision(gemm: &Gemm, arch: &str) -> Precision {
    let flushes = arch == "gfx90a" && gemm.input == DataType::F16;
    Precision { multiply: flushes.then_some(DataType::F16).into(), ..Precision::default() }
}

export!(library: Rocblas);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_baseline_comes_first_and_the_rest_once_each_in_order() {
        let offered = |most| {
            let solutions =
                indices(vec![70, -3, 9, 70, 0, 0], most).map(|index| solution(index, Precision::default(), ""));
            solutions.map(|solution| format!("{} {}", solution.name, solution.baseline)).collect::<Vec<_>>()
        };
        let all = ["rocblas.default true", "rocblas.index--3 false", "rocblas.index-9 false", "rocblas.index-70 false"];
        assert_eq!(offered(usize::MAX), all);
        assert_eq!(offered(1), all[..2]);
    }

    #[test]
    fn only_f16_on_gfx90a_declares_a_precision() {
        let declares = |(input, arch)| precision(&Gemm::new(8, 8, 8, input), arch) != Precision::default();
        let cases = [(DataType::F16, "gfx90a"), (DataType::BF16, "gfx90a"), (DataType::F16, "gfx942")];
        assert_eq!(cases.map(declares), [true, false, false]);
    }
}
