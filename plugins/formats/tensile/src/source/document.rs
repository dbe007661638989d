//! What a file asks for, and the problems that come of it.

use std::collections::HashSet;

use kernmark_gemm_problem::{Epilogue, Gemm, Storage};
use kernmark_plugin_api::{Argument, Error, Problem, Result};
use kernmark_text::Omissions;

use super::fusion::Variant;
use super::keys::Keys;
use super::node::{Flaw, Node, Read};
use super::problem_type::ProblemType;
use super::remarks::Remarks;
use super::settings::Settings;
use super::shape::Shape;
use super::sizes::{self, MAX_SIZES, Size};
use crate::style::Style;

/// Problems of one type: each size in each variant.
pub struct Group {
    pub problem_type: ProblemType,
    pub variants: Vec<Variant>,
    pub sizes: Vec<Size>,
}

impl Group {
    /// One without sizes. Its choices of bias and activation are taken from the keys.
    pub fn of(problem_type: ProblemType, keys: &mut Keys) -> Read<Self> {
        let variants = problem_type.fusion.variants(keys, problem_type.dialect)?;
        Ok(Self { problem_type, variants, sizes: Vec::new() })
    }
}

#[derive(Default)]
pub struct Document {
    pub settings: Settings,
    pub groups: Vec<Group>,
    pub remarks: Remarks,
    /// The file with the settings and the problem type, if that is another than the one with the sizes.
    pub base: Option<String>,
    /// What was assumed in reading it.
    pub assumption: Option<String>,
    problem_count: usize,
}

impl Document {
    /// Adds a group with the sizes of a `ProblemSizes` list.
    pub fn add(&mut self, group: Group, list: &Node) -> Read<()> {
        let (entries, room) = (sizes::entries(list)?, self.room_for(&group));
        let mut sizes = match group.problem_type.shape {
            Some(shape) => sizes::expand(&entries, shape, room, &mut self.remarks)?,
            // They will only be counted.
            None => vec![Size::default(); entries.len().min(room)],
        };
        if self.settings.sorts {
            sizes.sort_by_key(|size| (size.sizes, [3, 2, 0, 1].map(|matrix| size.strides[matrix][1])));
        }
        self.push(Group { sizes, ..group })
    }

    /// Adds a group that has its sizes.
    pub fn push(&mut self, group: Group) -> Read<()> {
        if let Some(extra) = group.sizes.get(self.room_for(&group)) {
            return Err(Flaw::new(extra.line, format_args!("the file has over {MAX_SIZES} problems; split it")));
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
    pub fn with_sizes(mut self, list: &Node, base: &str) -> Read<Self> {
        self.base = Some(base.into());
        std::mem::take(&mut self.groups).into_iter().try_for_each(|group| self.add(group, list))?;
        Ok(self)
    }

    /// Hands over each problem that is supported, and returns the warnings.
    pub fn into_problems(self, name: &str, mut push: impl FnMut(Problem) -> Result<()>) -> Result<Vec<String>> {
        let (mut unsupported, total, mut pushed) = (Omissions::default(), self.problem_count, 0);
        let mut named = HashSet::new();
        let file = self.base.as_ref().map(|base| format!(" (in {base})")).unwrap_or_default();
        let variants = self.groups.iter().flat_map(|group| group.variants.iter().map(move |variant| (group, variant)));
        for (Group { problem_type, sizes, .. }, variant) in variants {
            let variant = problem_type.unsupported.as_ref().map_or(variant.as_ref(), Err);
            if let Err(flaw) = variant
                && named.insert((flaw.line, &flaw.message))
            {
                unsupported.add(flaw.line as u64, format!("{}{file}", flaw.message));
            }
            let (Ok(&epilogue), Some(shape)) = (variant, problem_type.shape) else { continue };
            for size in sizes {
                let origin = format!("{name}:{}", size.line);
                match self.gemm(problem_type, shape, epilogue, size) {
                    Ok(gemm) => {
                        let problem = gemm.problem().map_err(|error| error.at(&origin))?;
                        let problem = Problem { origin: origin.into(), calls: size.calls, ..problem };
                        push(self.with_settings(problem, problem_type, shape, gemm.reads_c()))?;
                        pushed += 1;
                    }
                    Err(what) => unsupported.add(size.line as u64, what),
                }
            }
        }
        let left_out = format!("{name}: {} of {total} problems left out as unsupported:{unsupported}", total - pushed);
        match (total, pushed) {
            (0, _) => {
                Err(Error::input(format_args!("{name}: it has no sizes; add one such as `- Exact: [64, 64, 1, 64]`")))
            }
            (_, 0) => Err(Error::input(format_args!("{left_out}\n{name}: no problem is left to run"))),
            _ => Ok((pushed < total).then_some(left_out).into_iter().chain(self.warnings(name)).collect()),
        }
    }

    fn warnings(&self, name: &str) -> impl Iterator<Item = String> {
        let base = self.base.as_deref().unwrap_or(name);
        let weak =
            "A or B is one number throughout, which hides most faults; `-p tensile:data=false` draws them at random";
        let types = || self.groups.iter().map(|group| &group.problem_type);
        let fp8 = types().find(|each| each.assumes_fp8).map(|each| if each.dialect.is_lite { "ocp" } else { "fnuz" });
        let fills_complex = types().any(|each| each.types.complex.is_some()) && self.settings.has_patterns();
        let warnings = [
            fp8.map(|form| format!("{base}: F8 and B8 vary by release, and are read as {form}; `-p tensile:fp8=ocp` or `fnuz` settles it")),
            fills_complex.then(|| format!("{base}: its data modes fill the imaginary parts like the real ones, unlike Tensile")),
            self.assumption.as_ref().map(|assumption| format!("{name}: {assumption}")),
            (!self.remarks.is_empty()).then(|| format!("{base}: these options are not honoured:{}", self.remarks)),
            self.settings.has_constant_factor().then(|| format!("{base}: {weak}")),
        ];
        warnings.into_iter().flatten()
    }

    /// The error is what no GEMM here can have.
    fn gemm(&self, problem_type: &ProblemType, shape: Shape, epilogue: Epilogue, size: &Size) -> Result<Gemm, String> {
        let (Shape { trans_a, trans_b, .. }, [m, n, batch, k]) = (shape, size.sizes);
        let rows = [if trans_a { k } else { m }, if trans_b { n } else { k }, m, m];
        let [a, b, c, d] = std::array::from_fn(|matrix| {
            let fixed = problem_type.strides.get(matrix).copied().unwrap_or_default();
            match [0, 1, 2].map(|place| fixed[place].or(size.strides[matrix][place])) {
                _ if size.is_padded => Err("zero padding"),
                [Some(0 | 2..), ..] => Err("an element stride other than 1"),
                [_, Some(ld), _] if ld < rows[matrix] => Err("a leading dimension below the length of a column"),
                [_, ld, stride] => Ok(Storage { ld, stride }),
            }
        });
        let [alpha, beta] = self.settings.scalars(problem_type.types.scalar_type());
        let beta = if problem_type.use_beta { beta } else { 0.0 };
        let (a, b, c, d) = (a?, b?, c?, d?);
        if problem_type.fusion.has_bias_stride && batch > 1 {
            return Err("a bias for each product of a batch".into());
        }
        let gemm = Gemm { m, n, k, batch, trans_a, trans_b, alpha, beta, a, b, c, d, epilogue, ..problem_type.types };
        gemm.unsupported().map_or(Ok(gemm), Err)
    }

    fn with_settings(&self, mut problem: Problem, problem_type: &ProblemType, shape: Shape, reads_c: bool) -> Problem {
        let Settings { counts, modes, validation, style, .. } = &self.settings;
        for argument in &mut problem.arguments {
            // Where beta is 0, C keeps the NaN that shows whether it is read.
            if let Argument::Tensor(tensor) = argument
                && let Some(mode) = modes.get(tensor.name.as_str())
                && (reads_c || tensor.name != "c")
            {
                tensor.contents = mode.contents(tensor.data_type);
                if mode.name() != "Random" {
                    problem.key.push_str(&format!("-{}_{}", tensor.name, mode.name()));
                }
            }
        }
        let ProblemType { use_beta, dialect, ref fusion, .. } = *problem_type;
        let (batched, activates, lite) = (shape.batched, fusion.has_activation(), dialect.is_lite);
        Style { batched, use_beta, activates, lite, ..*style }.add_to(&mut problem.values);
        if let Some(counts) = counts {
            problem.ask_for_counts(*counts);
        }
        validation.iter().for_each(|(validator, option, value)| problem.ask_for_option(validator, option, value));
        problem
    }
}
