//! A problem type: everything that a group of problems shares, which is everything but the sizes.

use kernmark_gemm_problem::spelling::quoted;
use kernmark_gemm_problem::{Complex, Gemm};
use kernmark_plugin_api::DataType;

use super::Options;
use super::data_type::{self, Dialect, Type};
use super::fusion::Fusion;
use super::keys::{Key, Keys};
use super::node::{Diagnostic, Node, Parsed};
use super::remarks::{self, Remarks};
use super::shape::Shape;
use super::sizes::Strides;

/// Keys that change the mathematics when they are on.
#[rustfmt::skip]
const FEATURES: &[&str] = &[
    "Gradient", "GroupedGemm", "OutputAmaxD", "Sparse*", "StochasticRounding", "SwizzleTensor*", "UseE", "UseScale*",
    "Fp16AltImpl*", "MirrorDims*", "ZeroPad*", "ConvolutionConfig", "MXBlock*",
];
/// Keys that follow from the others, only control the kernel generator, or describe one of those features.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "Activation*", "AllowNoFreeDims", "AssignedDerivedParameters", "BetaOnlyUseBias", "Bias*",
    "DataTypeAmaxD", "DataTypeE", "DataTypeMetadata", "DataTypeMXS*", "Fp32toFp8SWClip", "Fp8NoPackUpConversion",
    "Index*", "Indices*", "NumIndices*", "SilentHighPrecisionAccumulate", "SupportUserArgs", "TLU*",
    "Tensor*", "Tile*", "TotalIndices", "UseInitialStrides*",
];
/// Keys that only TensileLite has.
const LITE: &[&str] =
    &["Activation*", "UseBias", "UseScale*", "GroupedGemm", "SupportUserArgs", "DataTypeA", "DataTypeB"];

#[derive(Clone)]
pub struct ProblemType {
    /// `None` for a contraction that isn't a GEMM.
    pub shape: Option<Shape>,
    /// A GEMM of size zero that has the data types and the conjugations.
    pub types: Gemm,
    pub fusion: Fusion,
    pub use_beta: bool,
    /// The strides of A and of B that are the same in every problem.
    pub strides: [Strides; 2],
    pub dialect: Dialect,
    /// Whether the form of an 8-bit float had to be assumed.
    pub assumes_fp8: bool,
    /// The first unsupported feature, which keeps all of this type's problems from running.
    pub unsupported: Option<Diagnostic>,
}

/// The data types as a file states them.
pub struct Types {
    pub input: Type,
    pub output: Type,
    pub compute: Type,
    /// Whether a compute type that is narrower than f32 is widened to f32.
    pub high_precision: bool,
    /// Whether f32 inputs are multiplied as tf32.
    pub is_tf32: bool,
}

impl ProblemType {
    /// A batched GEMM with these types and transposes.
    pub fn plain(types: Gemm) -> Self {
        Self {
            shape: Some(Shape { trans_a: types.trans_a, trans_b: types.trans_b, batched: true }),
            types,
            fusion: Fusion::default(),
            use_beta: true,
            strides: Default::default(),
            dialect: Dialect::default(),
            assumes_fp8: false,
            unsupported: None,
        }
    }

    /// Starts a problem type with only its dialect and its fusion. `lite` lists the keys that only TensileLite has.
    pub fn begin(keys: &mut Keys, lite: &[&str], options: &Options) -> Parsed<Self> {
        let dialect = Dialect { is_lite: keys.has_any(lite), is_fnuz: options.is_fnuz };
        Ok(Self { dialect, fusion: Fusion::read(keys)?, ..Self::plain(Gemm::new(0, 0, 0, DataType::F32)) })
    }

    /// Reads a `ProblemType` map.
    pub fn read(map: &Node, options: &Options, remarks: &mut Remarks) -> Parsed<Self> {
        let mut keys = Keys::of(map)?;
        let mut this = Self::begin(&mut keys, LITE, options)?;
        this.read_shape(&mut keys)?;
        this.read_data_types(&mut keys)?;
        this.use_beta = keys.flag(&["UseBeta"], true)?;
        if !keys.flag(&["StridedBatched"], true)? {
            remarks.add("StridedBatched", remarks::POINTERS);
        }
        for (input, name) in ["SetConstStrideA", "SetConstStrideB"].into_iter().enumerate() {
            keys.get(&[name], |pairs| this.read_strides(input, pairs))?;
        }
        for key in &keys.unread {
            this.check_unread_key(key, FEATURES, HARMLESS, options, remarks);
        }
        Ok(this)
    }

    fn read_shape(&mut self, keys: &mut Keys) -> Parsed<()> {
        self.shape = Some(Shape {
            trans_a: keys.flag(&["TransposeA"], false)?,
            trans_b: keys.flag(&["TransposeB"], true)?,
            batched: keys.flag(&["Batched"], false)?,
        });
        let Some(Key { line, value, .. }) = keys.take(&["OperationType"]) else { return Ok(()) };
        match value.text().unwrap_or_default().to_ascii_lowercase().as_str() {
            "gemm" => {}
            "tensorcontraction" => {
                let a = keys.get(&["IndexAssignmentsA"], read_indices)?.unwrap_or(vec![0, 2]);
                let b = keys.get(&["IndexAssignmentsB"], read_indices)?.unwrap_or(vec![1, 2]);
                let output_rank = keys.get(&["NumIndicesC"], Node::whole)?.unwrap_or(2) as usize;
                self.shape = Shape::of_indices(&[a, b], output_rank);
            }
            name if name.starts_with("convolution") => self.shape = None,
            _ => return Err(value.unexpected("GEMM or TensorContraction").within("OperationType")),
        }
        if self.shape.is_none() {
            self.mark_unsupported(line, format!("a {} that is no GEMM", value.excerpt(0)));
        }
        Ok(())
    }

    fn read_data_types(&mut self, keys: &mut Keys) -> Parsed<()> {
        let input = keys.require("DataType", |node| self.data_type(node))?;
        let output = keys.get(&["DestDataType"], |node| self.data_type(node))?.unwrap_or(input);
        let compute = keys.get(&["ComputeDataType"], |node| self.data_type(node))?.unwrap_or(output);
        // Where one of these differs from `DataType`, Tensile converts that matrix before it multiplies.
        self.expect(keys, &["DataTypeA", "MacDataTypeA"], input, |found| found.a)?;
        self.expect(keys, &["DataTypeB", "MacDataTypeB"], input, |found| found.b)?;
        let is_tf32 = keys.get(&["F32XdlMathOp"], data_type::is_tf32)?.unwrap_or(false);
        let high_precision = keys.flag(&["HighPrecisionAccumulate"], false)?;
        self.set_types(keys.line, Types { input, output, compute, high_precision, is_tf32 });
        let conj_a = keys.flag(&["ComplexConjugateA"], false)?;
        let conj_b = keys.flag(&["ComplexConjugateB"], false)?;
        self.conjugate(conj_a, conj_b);
        Ok(())
    }

    /// Reads the `[index, stride]` pairs of A (input 0) or B (input 1).
    fn read_strides(&mut self, input: usize, pairs: &Node) -> Parsed<()> {
        let Some(shape) = self.shape else { return Ok(()) };
        let indices = &shape.indices()[input];
        for pair in pairs.list()? {
            let [index, stride, ..] = pair.list()? else { return Err(pair.unexpected("[index, stride]")) };
            let wanted = index.whole()?;
            let Some(position) = indices.iter().position(|&index| index == wanted) else {
                return Err(index.unexpected(&format!("one of this matrix's indices, {indices:?}")));
            };
            self.strides[input][position] = stride.whole_or_default()?;
        }
        Ok(())
    }

    /// Records an unsupported feature, unless an earlier one is recorded.
    pub fn mark_unsupported(&mut self, line: usize, feature: String) {
        self.unsupported.get_or_insert(Diagnostic::new(line, feature));
    }

    /// Reads a data type. An unsupported one makes this problem type unsupported, and is read as f32.
    pub fn data_type(&mut self, node: &Node) -> Parsed<Type> {
        self.assumes_fp8 |= self.dialect.is_ambiguous(node);
        match self.dialect.read(node)? {
            Ok(found) => Ok(found),
            Err(feature) => {
                self.mark_unsupported(node.line, feature);
                Ok(Type::real(DataType::F32))
            }
        }
    }

    /// Reads data types that have to agree with `expected`. `side` picks A's or B's part of a type.
    pub fn expect(
        &mut self,
        keys: &mut Keys,
        names: &[&str],
        expected: Type,
        side: fn(Type) -> DataType,
    ) -> Parsed<()> {
        let name = |of: Type| format!("{}{}", if of.is_complex { "c" } else { "" }, side(of));
        let expected = name(expected);
        for key in keys.take_all(names).iter().filter(|key| !key.value.is_none()) {
            let found = name(key.read(|node| self.data_type(node))?);
            if found != expected {
                self.mark_unsupported(key.line, format!("mixed types: `{}` is {found}, beside {expected}", key.name));
            }
        }
        Ok(())
    }

    pub fn set_types(&mut self, line: usize, types: Types) {
        let Types { input, output, compute, high_precision, is_tf32 } = types;
        if output.is_complex != input.is_complex || compute.is_complex != input.is_complex {
            self.mark_unsupported(line, "real and complex types together".into());
        }
        let is_narrow = compute.a.is_float() && compute.a.bytes() < DataType::F32.bytes();
        let is_tf32 = is_tf32 && input == Type::real(DataType::F32);
        self.types = Gemm {
            input_b: (input.b != input.a).then_some(input.b),
            output: output.a,
            compute: if high_precision && is_narrow { DataType::F32 } else { compute.a },
            complex: input.is_complex.then(Complex::default),
            ..Gemm::new(0, 0, 0, if is_tf32 { DataType::TF32 } else { input.a })
        };
        if let Some(feature) = self.types.unsupported() {
            self.mark_unsupported(line, feature);
        }
    }

    /// Sets which inputs are conjugated. This has no effect on real types.
    pub fn conjugate(&mut self, conj_a: bool, conj_b: bool) {
        if let Some(complex) = &mut self.types.complex {
            complex.conj_a = conj_a;
            complex.conj_b = conj_b;
        }
    }

    /// Checks a key that nothing has read. An unknown key might change the mathematics, unless it is off.
    pub fn check_unread_key(
        &mut self,
        key: &Key,
        features: &[&str],
        harmless: &[&str],
        options: &Options,
        remarks: &mut Remarks,
    ) {
        let name = quoted(&key.name);
        if key.is_among(features) {
            if !key.value.is_off() {
                self.mark_unsupported(key.line, format!("the option {name}"));
            }
            return;
        }
        if key.is_among(harmless) {
            return;
        }
        if key.value.is_off() || options.ignore.contains(&key.name) {
            // The key may be a misspelling of one that is on by default.
            remarks.add(&key.name, remarks::UNKNOWN);
        } else {
            let remedy = "if it leaves the mathematics alone, name it in `-p tensile:ignore=KEY`";
            self.mark_unsupported(key.line, format!("the unknown option {name}; {remedy}"));
        }
    }
}

fn read_indices(list: &Node) -> Parsed<Vec<u64>> {
    list.list()?.iter().map(Node::whole).collect()
}
