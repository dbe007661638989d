//! The operations `grouped_gemm` and `block_scaled_gemm`.
//!
//! Both are a linear layer's projection D = A · Bᵀ of row-major matrices: A has a row for each token, and B a row for
//! each output. A grouped one may have scales too.

mod groups;
mod scaling;
#[cfg(test)]
mod tests;

use kernmark_gemm_problem::spelling;
use kernmark_plugin_api::{
    Access, Argument, Check, Contents, DataType, Error, Layout, Problem, RSome, Result, Tensor, Values,
};

pub use groups::{Groups, Rows};
pub use scaling::{ScaleLayout, Scaling};

pub const GROUPED: &str = "grouped_gemm";
pub const BLOCK_SCALED: &str = "block_scaled_gemm";

/// Offsets and the libraries' sizes have 32 bits.
const MAX_SIZE: u64 = i32::MAX as u64;
const WIDE_TYPES: [DataType; 3] = [DataType::BF16, DataType::F16, DataType::F32];
/// Hopper's tensor cores cut each product of 8-bit floats to 13 bits below the sum's leading bit. If all 128 terms of a
/// block have one sign, those errors add up to about 2⁻⁸·⁴ of the sum.
const FLOAT8_BLOCK_ERROR: f64 = 1.0 / 256.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Projection {
    /// The rows of A and D, over all groups.
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub a_type: DataType,
    pub b_type: DataType,
    pub output: DataType,
    pub groups: Option<Groups>,
    pub scaling: Option<Scaling>,
}

/// Parses a type, by any name that a GEMM accepts, or by PyTorch's name for a storage type.
pub fn data_type(text: &str) -> Result<DataType> {
    match text.to_ascii_lowercase().trim_start_matches("torch.") {
        "e2m1" | "fp4" | "f4" | "float4" | "float4_e2m1fn_x2" => Ok(DataType::E2M1),
        "e8m0" | "ue8m0" | "float8_e8m0fnu" => Ok(DataType::E8M0),
        _ => spelling::data_type(text).map_err(|_| {
            Error::input(format_args!(
                "unknown type {}; use bf16, f16, f32, e4m3, e5m2, e2m1 or e8m0",
                spelling::quoted(text)
            ))
        }),
    }
}

/// Whether a problem is this stock operation, and not a user's own of the same name.
pub fn is_stock(problem: &Problem, op: &str) -> bool {
    problem.op == op && problem.kernel_file.is_none() && problem.task().is_none()
}

impl Projection {
    /// A projection that still needs groups or scales.
    pub fn new(m: u64, n: u64, k: u64, input: DataType) -> Self {
        Self { m, n, k, a_type: input, b_type: input, output: usual_output(input), groups: None, scaling: None }
    }

    /// The projection as a problem that is called once.
    pub fn problem(&self) -> Result<Problem> {
        self.check_sizes()?;
        if let Some(what) = self.unsupported() {
            return Err(Error::input(format_args!(
                "{what} is not supported; without `scaling`, the types are bf16, f16 and f32 (to the same type or \
                 f32), and with it they are 8-bit floats and e2m1 (to bf16, f16 or f32)"
            )));
        }
        let offsets = self.groups.as_ref().map(|groups| groups.offsets(self.m)).transpose()?;
        let tensors = self.tensors(offsets.as_deref());
        let mut problem = Problem {
            op: self.op().into(),
            key: self.key().into(),
            dims: Values::from_iter([("m", self.m), ("n", self.n), ("k", self.k)]),
            labels: self.labels(),
            checks: vec![self.check()].into(),
            flops: self.flops()?,
            bytes: moved_bytes(&tensors, offsets.as_deref()),
            arguments: tensors.into_iter().map(Argument::Tensor).collect(),
            calls: 1,
            ..Problem::default()
        };
        if let Some(groups) = &self.groups {
            problem.dims.set("groups", groups.count);
        }
        if let Some(scaling) = &self.scaling {
            problem.arguments.extend(scaling.literals());
            let has_float8 = self.a_type.is_float8() || self.b_type.is_float8();
            problem.set_block_error("d", if has_float8 { FLOAT8_BLOCK_ERROR } else { 0.0 });
        }
        for feature in self.features() {
            problem.add_feature(feature);
        }
        Ok(problem)
    }

    /// Describes the unsupported combination of types and layouts, if there is one.
    pub fn unsupported(&self) -> Option<String> {
        let Self { a_type, b_type, output, .. } = *self;
        let is_narrow = |data_type: DataType| data_type.is_float8() || data_type == DataType::E2M1;
        let (scales, is_listed) = match self.scaling {
            Some(_) => ("with", is_narrow(a_type) && is_narrow(b_type) && WIDE_TYPES.contains(&output)),
            None => {
                let is_wide = WIDE_TYPES.contains(&a_type) && a_type == b_type;
                ("without", is_wide && [a_type, DataType::F32].contains(&output))
            }
        };
        if !is_listed {
            return Some(format!("{a_type} times {b_type} to {output} {scales} scales"));
        }
        (self.scaling.is_some() && self.is_b_kn()).then(|| "a B in the layout kn with scales".into())
    }

    fn check_sizes(&self) -> Result<()> {
        for (name, size) in [("m", self.m), ("n", self.n), ("k", self.k)] {
            if !(1..=MAX_SIZE).contains(&size) {
                return Err(Error::input(format_args!("`{name}` is {size}; give a number from 1 to {MAX_SIZE}")));
            }
        }
        if (self.a_type.is_packed() || self.b_type.is_packed()) && !self.k.is_multiple_of(2) {
            return Err(Error::input(format_args!("`k` is {}, but a byte has two e2m1 values; make it even", self.k)));
        }
        if self.groups.is_none() && self.scaling.is_none() {
            return Err(Error::input("without `scaling`, this is a plain GEMM; use the operation `gemm`"));
        }
        Ok(())
    }

    fn op(&self) -> &'static str {
        if self.groups.is_some() { GROUPED } else { BLOCK_SCALED }
    }

    fn is_b_kn(&self) -> bool {
        self.groups.as_ref().is_some_and(|groups| groups.is_b_kn)
    }

    /// Settings that have their default are left out.
    fn key(&self) -> String {
        let Self { m, n, k, a_type, b_type, output, .. } = *self;
        let mut parts = vec![format!("{}-{a_type}-{m}x{n}x{k}", self.op())];
        parts.extend(self.groups.iter().flat_map(Groups::key_parts));
        parts.extend(self.scaling.iter().flat_map(Scaling::key_parts));
        parts.extend((b_type != a_type).then(|| format!("b_{b_type}")));
        parts.extend((output != usual_output(a_type)).then(|| format!("out_{output}")));
        parts.join("-")
    }

    fn labels(&self) -> Values {
        let mut labels = Values::new()
            .with("type", self.a_type.name())
            .with("b_type", self.b_type.name())
            .with("out_type", self.output.name());
        if let Some(groups) = &self.groups {
            labels.set("rows", groups.rows.name());
        }
        if let Some(scaling) = &self.scaling {
            labels.merge(&scaling.labels());
        }
        labels
    }

    /// Everything that a kernel for the operation's plain form would get wrong.
    fn features(&self) -> impl Iterator<Item = &'static str> {
        let features = [
            (self.groups.is_some() && self.scaling.is_some(), "block_scaled"),
            (self.is_b_kn(), "b_kn"),
            (self.a_type != self.b_type, "mixed"),
        ];
        features.into_iter().filter_map(|(is_present, name)| is_present.then_some(name))
    }

    fn tensors(&self, offsets: Option<&[u64]>) -> Vec<Tensor> {
        let Self { m, n, k, .. } = *self;
        let row_length = |data_type: DataType| k / data_type.values_per_element();
        let for_each_group = |matrix: Layout| match &self.groups {
            Some(groups) => stacked(matrix, groups.count),
            None => matrix,
        };
        let b = match self.is_b_kn() {
            true => Layout::new(&[n, k], &[1, n]),
            false => Layout::row_major(&[n, row_length(self.b_type)]),
        };
        let mut tensors = vec![
            Tensor::new("a", self.a_type, Layout::row_major(&[m, row_length(self.a_type)]), Access::Read),
            Tensor::new("b", self.b_type, for_each_group(b), Access::Read),
            Tensor::new("d", self.output, Layout::row_major(&[m, n]), Access::Write),
        ];
        if let Some(scaling) = &self.scaling {
            tensors.push(scaling.tensor("scale_a", scaling.matrix(m, k, scaling.a_rows)));
            tensors.push(scaling.tensor("scale_b", for_each_group(scaling.matrix(n, k, scaling.b_rows))));
        }
        if let Some(offsets) = offsets {
            let bytes: Vec<_> = offsets.iter().flat_map(|&offset| (offset as i32).to_le_bytes()).collect();
            let tensor =
                Tensor::new("offsets", DataType::I32, Layout::row_major(&[offsets.len() as u64]), Access::Read);
            tensors.push(Tensor { contents: Contents::Data(bytes.into()), ..tensor });
        }
        tensors
    }

    fn check(&self) -> Check {
        Check {
            output: "d".into(),
            terms: RSome(self.k),
            scale: RSome("magnitude".into()),
            factors: vec!["a".into(), "b".into()].into(),
            ..Check::default()
        }
    }

    fn flops(&self) -> Result<u64> {
        let flops = [self.m, self.n, self.k].into_iter().try_fold(2, u64::checked_mul);
        flops.ok_or_else(|| Error::input("these sizes make more than 2^64 flops; check m, n and k"))
    }
}

fn usual_output(input: DataType) -> DataType {
    if WIDE_TYPES.contains(&input) { input } else { DataType::BF16 }
}

/// Several matrices, one after the other.
fn stacked(mut matrix: Layout, count: u64) -> Layout {
    let step = matrix.axes().map(|axis| axis.size * axis.stride).max().unwrap_or(1);
    matrix.sizes.insert(0, count);
    matrix.strides.insert(0, step);
    matrix
}

/// The weights of an empty group aren't read. They are the tensors with three axes.
fn moved_bytes(tensors: &[Tensor], offsets: Option<&[u64]>) -> u64 {
    let used_groups = offsets.unwrap_or_default().windows(2).filter(|ends| ends[0] < ends[1]).count() as u64;
    let bytes = |Tensor { layout, data_type, .. }: &Tensor| match layout.sizes[..] {
        [_, rows, columns] => (rows * columns).saturating_mul(used_groups * data_type.bytes()),
        _ => layout.count().saturating_mul(data_type.bytes()),
    };
    tensors.iter().map(bytes).fold(0, u64::saturating_add)
}
