//! What a file asks for, and the problems that result from it.

use std::collections::HashSet;

use kernmark_gemm_problem::{Epilogue, Gemm, Storage};
use kernmark_plugin_api::{Argument, Error, Problem, Result};
use kernmark_text::Omissions;

use super::fusion::Variant;
use super::keys::Keys;
use super::node::{Diagnostic, Node, Parsed};
use super::problem_type::ProblemType;
use super::remarks::Remarks;
use super::settings::{Settings, ValidatorOption};
use super::shape::Shape;
use super::sizes::{self, MAX_SIZES, Size, Strides};
use crate::style::Style;

/// Problems of one type: each size in each variant.
pub struct Group {
    pub problem_type: ProblemType,
    pub variants: Vec<Variant>,
    pub sizes: Vec<Size>,
}

impl Group {
    /// Makes a group that has no sizes yet. Takes its choices of bias and activation from the keys.
    pub fn of(problem_type: ProblemType, keys: &mut Keys) -> Parsed<Self> {
        let variants = problem_type.fusion.variants(keys, problem_type.dialect)?;
        Ok(Self { problem_type, variants, sizes: Vec::new() })
    }
}

#[derive(Default)]
pub struct Document {
    pub settings: Settings,
    pub groups: Vec<Group>,
    pub remarks: Remarks,
    /// The file with the settings and the problem type, if the sizes are in another file.
    pub base: Option<String>,
    /// A warning about what was assumed in reading the file.
    pub assumption: Option<String>,
    problem_count: usize,
}

impl Document {
    /// Adds a group with the sizes of a `ProblemSizes` list.
    pub fn add(&mut self, group: Group, list: &Node) -> Parsed<()> {
        let entries = sizes::entries(list)?;
        let room = self.room_for(&group);
        let mut sizes = match group.problem_type.shape {
            Some(shape) => sizes::expand(&entries, shape, room, &mut self.remarks)?,
            // The sizes of a contraction that isn't a GEMM are only counted.
            None => vec![Size::default(); entries.len().min(room)],
        };
        if self.settings.sorts {
            sizes.sort_by_key(|size| (size.sizes, size.leading_dimensions()));
        }
        self.push(Group { sizes, ..group })
    }

    /// Adds a group that has its sizes.
    pub fn push(&mut self, group: Group) -> Parsed<()> {
        if let Some(extra) = group.sizes.get(self.room_for(&group)) {
            return Err(Diagnostic::new(extra.line, format_args!("the file has over {MAX_SIZES} problems; split it")));
        }
        self.problem_count += group.sizes.len() * group.variants.len();
        self.groups.push(group);
        Ok(())
    }

    /// The most sizes that a further group may have.
    fn room_for(&self, group: &Group) -> usize {
        (MAX_SIZES - self.problem_count) / group.variants.len()
    }

    /// Gives the one problem type of a file in the alternate format its sizes.
    pub fn with_sizes(mut self, list: &Node, base: &str) -> Parsed<Self> {
        self.base = Some(base.into());
        for group in std::mem::take(&mut self.groups) {
            self.add(group, list)?;
        }
        Ok(self)
    }

    /// Passes each supported problem to `push`, and returns the warnings.
    pub fn into_problems(self, name: &str, push: impl FnMut(Problem) -> Result<()>) -> Result<Vec<String>> {
        let total = self.problem_count;
        if total == 0 {
            return Err(Error::input(format_args!(
                "{name}: it has no sizes; add one such as `- Exact: [64, 64, 1, 64]`"
            )));
        }
        let mut unsupported = Omissions::default();
        let pushed = self.push_supported(name, push, &mut unsupported)?;
        let left_out = format!("{name}: {} of {total} problems left out as unsupported:{unsupported}", total - pushed);
        if pushed == 0 {
            return Err(Error::input(format_args!("{left_out}\n{name}: no problem is left to run")));
        }
        let mut warnings = self.warnings(name);
        if pushed < total {
            warnings.insert(0, left_out);
        }
        Ok(warnings)
    }

    /// Returns the number of problems that were pushed, and records why the others weren't.
    fn push_supported(
        &self,
        name: &str,
        mut push: impl FnMut(Problem) -> Result<()>,
        unsupported: &mut Omissions,
    ) -> Result<usize> {
        let in_base = self.base.as_ref().map(|base| format!(" (in {base})")).unwrap_or_default();
        let mut reported = HashSet::new();
        let mut pushed = 0;
        for Group { problem_type, variants, sizes } in &self.groups {
            for variant in variants {
                let epilogue = match (&problem_type.unsupported, variant) {
                    (None, Ok(epilogue)) => *epilogue,
                    (Some(cause), _) | (None, Err(cause)) => {
                        if reported.insert((cause.line, &cause.message)) {
                            unsupported.add(cause.line as u64, format!("{}{in_base}", cause.message));
                        }
                        continue;
                    }
                };
                let Some(shape) = problem_type.shape else { continue };
                for size in sizes {
                    match self.gemm(problem_type, shape, epilogue, size) {
                        Ok(gemm) => {
                            push(self.problem(name, &gemm, problem_type, shape, size)?)?;
                            pushed += 1;
                        }
                        Err(feature) => unsupported.add(size.line as u64, feature),
                    }
                }
            }
        }
        Ok(pushed)
    }

    fn warnings(&self, name: &str) -> Vec<String> {
        let base = self.base.as_deref().unwrap_or(name);
        let types = || self.groups.iter().map(|group| &group.problem_type);
        let mut warnings = Vec::new();
        if let Some(problem_type) = types().find(|problem_type| problem_type.assumes_fp8) {
            let form = if problem_type.dialect.is_lite { "ocp" } else { "fnuz" };
            warnings.push(format!(
                "{base}: F8 and B8 vary by release, and are read as {form}; `-p tensile:fp8=ocp` or `fnuz` settles it"
            ));
        }
        if types().any(|problem_type| problem_type.types.complex.is_some()) && self.settings.has_patterns() {
            warnings
                .push(format!("{base}: its data modes fill the imaginary parts like the real ones, unlike Tensile"));
        }
        if let Some(assumption) = &self.assumption {
            warnings.push(format!("{name}: {assumption}"));
        }
        if !self.remarks.is_empty() {
            warnings.push(format!("{base}: these options are not honoured:{}", self.remarks));
        }
        if self.settings.has_constant_factor() {
            let remedy = "`-p tensile:data=false` draws them at random";
            warnings.push(format!("{base}: A or B is one number throughout, which hides most faults; {remedy}"));
        }
        warnings
    }

    /// Builds the GEMM of one size and variant. The error names a feature that kernmark's GEMMs don't have.
    fn gemm(&self, problem_type: &ProblemType, shape: Shape, epilogue: Epilogue, size: &Size) -> Result<Gemm, String> {
        if size.is_padded {
            return Err("zero padding".into());
        }
        let Shape { trans_a, trans_b, .. } = shape;
        let [m, n, batch, k] = size.sizes;
        let [a, b, c, d] = size.strides;
        let [fixed_a, fixed_b] = problem_type.strides;
        let a = storage(overridden(a, fixed_a), if trans_a { k } else { m })?;
        let b = storage(overridden(b, fixed_b), if trans_b { n } else { k })?;
        let c = storage(c, m)?;
        let d = storage(d, m)?;
        if problem_type.fusion.has_bias_stride && batch > 1 {
            return Err("a bias for each product of a batch".into());
        }
        let [alpha, beta] = self.settings.scalars(problem_type.types.scalar_type());
        let beta = if problem_type.use_beta { beta } else { 0.0 };
        let gemm = Gemm { m, n, k, batch, trans_a, trans_b, alpha, beta, a, b, c, d, epilogue, ..problem_type.types };
        match gemm.unsupported() {
            Some(feature) => Err(feature),
            None => Ok(gemm),
        }
    }

    /// Builds a GEMM's problem, with the file's settings.
    fn problem(
        &self,
        name: &str,
        gemm: &Gemm,
        problem_type: &ProblemType,
        shape: Shape,
        size: &Size,
    ) -> Result<Problem> {
        let origin = format!("{name}:{}", size.line);
        let mut problem = gemm.problem().map_err(|error| error.at(&origin))?;
        problem.origin = origin.into();
        problem.calls = size.calls;
        self.apply_data_modes(&mut problem, gemm.reads_c());
        let style = Style {
            batched: shape.batched,
            use_beta: problem_type.use_beta,
            activates: problem_type.fusion.has_activation(),
            lite: problem_type.dialect.is_lite,
            ..self.settings.style
        };
        style.add_to(&mut problem.values);
        if let Some(counts) = self.settings.counts {
            problem.ask_for_counts(counts);
        }
        for ValidatorOption { validator, option, value } in &self.settings.validation {
            problem.ask_for_option(validator, option, value);
        }
        Ok(problem)
    }

    /// Sets the contents of the inputs, and adds each mode other than `Random` to the key.
    fn apply_data_modes(&self, problem: &mut Problem, reads_c: bool) {
        for argument in &mut problem.arguments {
            let Argument::Tensor(tensor) = argument else { continue };
            let Some(mode) = self.settings.modes.get(tensor.name.as_str()) else { continue };
            // Where beta is 0, C keeps the NaN that shows whether a kernel reads it.
            if tensor.name == "c" && !reads_c {
                continue;
            }
            tensor.contents = mode.contents(tensor.data_type);
            if mode.name() != "Random" {
                problem.key.push_str(&format!("-{}_{}", tensor.name, mode.name()));
            }
        }
    }
}

/// A size's strides, except where the problem type fixes one.
fn overridden(strides: Strides, fixed: Strides) -> Strides {
    std::array::from_fn(|index| fixed[index].or(strides[index]))
}

/// The storage of a matrix that has this many rows. The error names an unsupported feature.
fn storage([element, ld, stride]: Strides, rows: u64) -> Result<Storage, &'static str> {
    if element.is_some_and(|element| element != 1) {
        return Err("an element stride other than 1");
    }
    if ld.is_some_and(|ld| ld < rows) {
        return Err("a leading dimension below the length of a column");
    }
    Ok(Storage { ld, stride })
}
