//! A job's grid and block. With a `ProblemSize` they follow Kernel Tuner's rules, and otherwise KTT's.

use kernmark_plugin_api::Result;

use crate::job::{Code, Job};
use crate::python::{self, Translator, Value, Variables};
use crate::space::{BLOCK_NAMES, Space};

/// The block of a job that gives none.
const DEFAULT_BLOCK: [i64; 3] = [256, 1, 1];

/// Each size is an expression of a kernel file.
pub struct Launch {
    pub grid: Vec<String>,
    pub block: Vec<String>,
    pub shared: Option<String>,
}

struct Sizer<'a> {
    job: &'a Job,
    space: &'a Space,
    translator: Translator<'a>,
}

impl Launch {
    pub fn read(job: &Job, space: &Space) -> Result<Self> {
        // A job may name a size of the block that it doesn't tune.
        let mut constants: Variables =
            BLOCK_NAMES.map(String::from).into_iter().zip(DEFAULT_BLOCK.map(Value::Integer)).collect();
        constants.push(("ProblemSize".into(), problem_size(job, space)?));
        let sizer = Sizer { job, space, translator: Translator { tunables: &space.lists(), constants: &constants } };
        let block = (0..3).map(|axis| sizer.block(axis)).collect::<Result<Vec<_>>>()?;
        let grid = (0..3).map(|axis| sizer.grid(axis, &block[axis])).collect::<Result<_>>()?;
        let shared = job.kernel.shared_memory.as_ref().map(|bytes| sizer.size(bytes)).transpose()?;
        Ok(Self { grid, block, shared: shared.filter(|bytes| bytes != "0") })
    }
}

/// The list that `ProblemSize` stands for in an expression. A size that depends on tunables gets their largest values.
pub fn problem_size(job: &Job, space: &Space) -> Result<Value> {
    if job.kernel.problem_size.len() > 3 {
        return Err(job.error("ProblemSize", "`ProblemSize` has three sizes at most"));
    }
    let largest: Variables =
        space.tunables.iter().filter_map(|(name, tunable)| Some((name.clone(), tunable.largest()?.clone()))).collect();
    let size = |code: &Code| python::evaluate(&python::parse(&code.0)?, &largest)?.integer().map(Value::Integer);
    job.kernel.problem_size.iter().map(|code| job.within(code, size(code))).collect::<Result<_>>().map(Value::List)
}

impl Sizer<'_> {
    fn size(&self, code: &Code) -> Result<String> {
        self.job.within(code, python::parse(&code.0).and_then(|node| self.translator.integer(&node)))
    }

    fn block(&self, axis: usize) -> Result<String> {
        let kernel = &self.job.kernel;
        let is_tuned = self.space.tunables.contains_key(BLOCK_NAMES[axis]);
        match kernel.local_size.as_ref().and_then(|sizes| sizes.along(axis)) {
            Some(size) if !is_tuned || kernel.problem_size.is_empty() => self.size(size),
            _ => self.size(&Code(BLOCK_NAMES[axis].into())),
        }
    }

    fn grid(&self, axis: usize, block: &str) -> Result<String> {
        let kernel = &self.job.kernel;
        if kernel.problem_size.is_empty() {
            return self.grid_of_global_size(axis, block);
        }
        let Some(size) = kernel.problem_size.get(axis) else { return Ok("1".into()) };
        let mut divisors = Vec::new();
        for divisor in [&kernel.grid_div_x, &kernel.grid_div_y, &kernel.grid_div_z][axis] {
            let text = self.size(divisor)?;
            divisors.push(if text.contains(' ') { format!("({text})") } else { text });
        }
        // Kernel Tuner divides by a block's size only if that is tuned.
        if divisors.is_empty() && block.parse::<i64>().is_err() {
            divisors.push(block.into());
        }
        Ok(ceil_div(self.size(size)?, &divisors.join(" * ")))
    }

    fn grid_of_global_size(&self, axis: usize, block: &str) -> Result<String> {
        let kernel = &self.job.kernel;
        let Some(sizes) = &kernel.global_size else {
            return Err(self
                .job
                .error("KernelSpecification", "the grid is unknown; give `ProblemSize` or `GlobalSize`"));
        };
        let Some(size) = sizes.along(axis) else { return Ok("1".into()) };
        let counts_blocks = kernel.global_size_type.as_ref().is_none_or(|kind| kind.eq_ignore_ascii_case("CUDA"));
        Ok(ceil_div(self.size(size)?, if counts_blocks { "" } else { block }))
    }
}

fn ceil_div(size: String, divisor: &str) -> String {
    if size == "1" || ["", "1"].contains(&divisor) { size } else { format!("ceil_div({size}, {divisor})") }
}
