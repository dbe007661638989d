//! The `cusparse` library plugin: cuSPARSE's SpMV and SpMM on CSR matrices.

mod ffi;

use std::rc::Rc;

use kernmark_plugin_api::{
    About, Buffer, Device, Error, Library, Log, Operand, Plan, Plugin, Problem, Result, Setup, Solution, Values, export,
};
use kernmark_sparse_problem::{Operation, Product};

use crate::ffi::{Algorithm, Call, Handle, SpmmAlgorithm, SpmvAlgorithm, Stage, Tensors};

const NAME: &str = "cusparse";
/// The alignment that every solution needs for its tensors: that of `cudaMalloc`.
const ALIGNMENT: u64 = 256;

/// The baseline comes first. SpMV has no third algorithm.
const ALGORITHMS: [(&str, Algorithm); 4] = {
    use {SpmmAlgorithm::*, SpmvAlgorithm::*};
    [
        ("default", Algorithm(CUSPARSE_SPMV_ALG_DEFAULT, CUSPARSE_SPMM_ALG_DEFAULT)),
        ("csr_alg1", Algorithm(CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG1)),
        ("csr_alg2", Algorithm(CUSPARSE_SPMV_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG2)),
        ("csr_alg3", Algorithm(CUSPARSE_SPMV_ALG_DEFAULT, CUSPARSE_SPMM_CSR_ALG3)),
    ]
};

/// The algorithms for a product. Each operation's last algorithm is the reproducible one, which is only meant for a
/// matrix that isn't transposed.
fn algorithms(product: &Product) -> &'static [(&'static str, Algorithm)] {
    let count = if product.dense.is_some() { 4 } else { 3 };
    &ALGORITHMS[..count - usize::from(product.operation != Operation::None)]
}

struct Cusparse {
    device: Device,
    log: Log,
    /// Whether loading is still to be tried. cuSPARSE is large, so it is loaded only for the first sparse problem.
    should_load: bool,
    handle: Option<Rc<Handle>>,
}

/// A call whose matrix has been analysed. The fields are dropped in this order.
struct Analysed {
    call: Call,
    buffer: Buffer,
    handle: Rc<Handle>,
}

impl Plugin for Cusparse {
    fn about() -> About {
        About::new(NAME, env!("CARGO_PKG_VERSION"), "cuSPARSE's SpMV and SpMM; its default algorithm is the baseline")
    }

    fn new(setup: &Setup) -> Result<Self> {
        let device = setup.device()?;
        Ok(Self { should_load: device.info().backend == "cuda", handle: None, log: setup.log()?, device })
    }
}

impl Cusparse {
    fn handle(&mut self) -> Result<Option<Rc<Handle>>> {
        if self.should_load {
            self.should_load = false;
            match self.load() {
                Ok(()) => self.handle = Some(Rc::new(Handle::new(self.device.stream())?)),
                Err(error) => self.log.warn(format_args!("SpMV and SpMM have no baseline without cuSPARSE: {error}")),
            }
        }
        Ok(self.handle.clone())
    }

    fn load(&self) -> Result<()> {
        self.device.load_library(NAME)?;
        if !ffi::is_recent() {
            return Err(Error::environment("the one found is older than CUDA 12.4"));
        }
        Ok(())
    }
}

impl Library for Cusparse {
    type Plan = Analysed;

    fn solutions(&mut self, problem: &Problem) -> Result<Vec<Solution>> {
        let is_empty = problem.dims.iter().any(|(_, size)| size.as_u64() == Some(0));
        let is_known = problem.features().all(|feature| feature == "complex");
        let Some(product) = Product::of(problem).filter(|_| is_known && !is_empty) else { return Ok(Vec::new()) };
        let Some(handle) = self.handle()? else { return Ok(Vec::new()) };
        let values = Values::new().with("format", "csr").with("cusparse_version", handle.version()?);
        let solution = |&(algorithm, _): &(&str, _)| Solution {
            name: format!("{NAME}.{algorithm}").into(),
            family: NAME.into(),
            baseline: algorithm == ALGORITHMS[0].0,
            alignment: ALIGNMENT,
            values: values.clone().with("algorithm", algorithm),
            ..Solution::default()
        };
        Ok(algorithms(&product).iter().map(solution).collect())
    }

    fn set_up(&mut self, problem: &Problem, solution: &Solution, operands: &[Operand]) -> Result<Analysed> {
        let not_offered = || Error::environment(format_args!("`{}` wasn't offered", solution.name));
        let handle = self.handle.clone().ok_or_else(not_offered)?;
        let product = Product::of(problem).ok_or_else(not_offered)?;
        let algorithm = algorithm_of(solution).ok_or_else(not_offered)?;
        let tensors = tensors_of(problem, operands).ok_or_else(not_offered)?;
        let call = Call::new(product, algorithm, &tensors)?;
        let mut bytes = 0;
        call.run(&handle, Stage::Size(&mut bytes))?;
        // The buffer keeps the analysis between calls, which the host's workspace wouldn't.
        let buffer = self.device.allocate(bytes.max(1) as u64)?;
        call.run(&handle, Stage::Analyse(buffer.address()))?;
        Ok(Analysed { call, buffer, handle })
    }
}

fn algorithm_of(solution: &Solution) -> Option<Algorithm> {
    let wanted = solution.values.text("algorithm")?;
    ALGORITHMS.iter().find(|(name, _)| *name == wanted).map(|&(_, algorithm)| algorithm)
}

fn tensors_of(problem: &Problem, operands: &[Operand]) -> Option<Tensors> {
    let address = |name| Some(Operand::named(operands, name).ok()?.address);
    Some(Tensors {
        rows: problem.dims.unsigned("rows")?,
        cols: problem.dims.unsigned("cols")?,
        nnz: problem.dims.unsigned("nnz")?,
        offsets: address("offsets")?,
        columns: address("columns")?,
        values: address("values")?,
        x: address("x")?,
        y: address("y")?,
    })
}

impl Plan for Analysed {
    fn launch(&mut self) -> Result<()> {
        self.call.run(&self.handle, Stage::Multiply(self.buffer.address()))
    }
}

export!(library: Cusparse);
