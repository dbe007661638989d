//! A problem type: all that a group of problems shares, which is all but the sizes.

use kernmark_gemm_problem::spelling::quoted;
use kernmark_gemm_problem::{Complex, Gemm};
use kernmark_plugin_api::DataType;

use super::Options;
use super::data_type::{self, Dialect, Type};
use super::fusion::Fusion;
use super::keys::{Key, Keys};
use super::node::{Flaw, Node, Read};
use super::remarks::{self, Remarks};
use super::shape::Shape;

/// Keys that change the mathematics when they are on.
#[rustfmt::skip]
const FEATURES: &[&str] = &[
    "Gradient", "GroupedGemm", "OutputAmaxD", "Sparse*", "StochasticRounding", "SwizzleTensor*", "UseE", "UseScale*",
    "Fp16AltImpl*", "MirrorDims*", "ZeroPad*", "ConvolutionConfig", "MXBlock*",
];
/// Keys that follow from the others, only steer the kernel generator, or describe one of those features.
#[rustfmt::skip]
const PLAIN: &[&str] = &[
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
    /// `None` for a contraction that is no GEMM.
    pub shape: Option<Shape>,
    /// A GEMM with its types and conjugates.
    pub types: Gemm,
    pub fusion: Fusion,
    pub use_beta: bool,
    /// For A and B, the strides that every problem has.
    pub strides: [[Option<u64>; 3]; 2],
    pub dialect: Dialect,
    /// Whether the form of an 8-bit float had to be assumed.
    pub assumes_fp8: bool,
    /// The first thing that keeps its problems from running.
    pub unsupported: Option<Flaw>,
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

    /// One that has only its dialect and its fusion so far. `lite` are the keys that only TensileLite has.
    pub fn begin(keys: &mut Keys, lite: &[&str], options: &Options) -> Read<Self> {
        let dialect = Dialect { is_lite: keys.has_any(lite), is_fnuz: options.is_fnuz };
        Ok(Self { dialect, fusion: Fusion::read(keys)?, ..Self::plain(Gemm::new(0, 0, 0, DataType::F32)) })
    }

    /// Reads a `ProblemType` map.
    pub fn read(map: &Node, options: &Options, remarks: &mut Remarks) -> Read<Self> {
        let mut keys = Keys::of(map)?;
        let mut this = Self::begin(&mut keys, LITE, options)?;
        this.read_shape(&mut keys)?;
        let input = keys.require("DataType", |node| this.data_type(node))?;
        let output = keys.get(&["DestDataType"], |node| this.data_type(node))?.unwrap_or(input);
        let compute = keys.get(&["ComputeDataType"], |node| this.data_type(node))?.unwrap_or(output);
        this.expect_inputs(&mut keys, [&["DataTypeA", "MacDataTypeA"], &["DataTypeB", "MacDataTypeB"]], input)?;
        let is_tf32 = keys.get(&["F32XdlMathOp"], data_type::is_tf32)?.unwrap_or(false);
        this.set_types(map.line, [input, output, compute], keys.flag(&["HighPrecisionAccumulate"], false)?, is_tf32);
        this.conjugate(keys.flag(&["ComplexConjugateA"], false)?, keys.flag(&["ComplexConjugateB"], false)?);
        this.use_beta = keys.flag(&["UseBeta"], true)?;
        if !keys.flag(&["StridedBatched"], true)? {
            remarks.add("StridedBatched", remarks::POINTERS);
        }
        for (input, name) in ["SetConstStrideA", "SetConstStrideB"].into_iter().enumerate() {
            keys.get(&[name], |pairs| this.read_strides(input, pairs))?;
        }
        for key in &keys.left {
            this.judge(key, FEATURES, key.is_among(PLAIN), &options.ignore, remarks);
        }
        Ok(this)
    }

    fn read_shape(&mut self, keys: &mut Keys) -> Read<()> {
        let (trans_a, trans_b) = (keys.flag(&["TransposeA"], false)?, keys.flag(&["TransposeB"], true)?);
        self.shape = Some(Shape { trans_a, trans_b, batched: keys.flag(&["Batched"], false)? });
        let Some(Key { line, value, .. }) = keys.take(&["OperationType"]) else { return Ok(()) };
        match value.text().unwrap_or_default().to_ascii_lowercase().as_str() {
            "gemm" => {}
            "tensorcontraction" => {
                let mut indices = |name| keys.get(&[name], |node| node.list()?.iter().map(Node::whole).collect());
                let (a, b) = (indices("IndexAssignmentsA")?, indices("IndexAssignmentsB")?);
                let output_rank = keys.get(&["NumIndicesC"], Node::whole)?.unwrap_or(2) as usize;
                self.shape = Shape::of_indices(&[a.unwrap_or(vec![0, 2]), b.unwrap_or(vec![1, 2])], output_rank);
            }
            name if name.starts_with("convolution") => self.shape = None,
            _ => return Err(value.is_not("GEMM or TensorContraction").within("OperationType")),
        }
        if self.shape.is_none() {
            self.refuse(line, format!("a {} that is no GEMM", value.sketch(0)));
        }
        Ok(())
    }

    fn read_strides(&mut self, input: usize, pairs: &Node) -> Read<()> {
        let Some(shape) = self.shape else { return Ok(()) };
        for pair in pairs.list()? {
            let [index, stride, ..] = pair.list()? else { return Err(pair.is_not("[index, stride]")) };
            let (wanted, indices) = (index.whole()?, &shape.indices()[input]);
            let place = indices.iter().position(|&index| index == wanted);
            let place = place.ok_or_else(|| index.is_not(&format!("one of this matrix's indices, {indices:?}")))?;
            self.strides[input][place] = stride.whole_or_default()?;
        }
        Ok(())
    }

    pub fn refuse(&mut self, line: usize, what: String) {
        self.unsupported.get_or_insert(Flaw::new(line, what));
    }

    /// Reads a type. One that is unsupported makes this so.
    pub fn data_type(&mut self, node: &Node) -> Read<Type> {
        self.assumes_fp8 |= self.dialect.is_unsure_of(node);
        let found = self.dialect.read(node)?;
        Ok(found.map_err(|what| self.refuse(node.line, what)).unwrap_or(Type::real(DataType::F32)))
    }

    /// Reads the further types of A and of B. Where one differs, Tensile converts that matrix before it multiplies.
    pub fn expect_inputs(&mut self, keys: &mut Keys, [of_a, of_b]: [&[&str]; 2], input: Type) -> Read<()> {
        self.expect(keys, of_a, input, |found| found.a)?;
        self.expect(keys, of_b, input, |found| found.b)
    }

    /// Reads types that have to be the same as another, in one of their sides.
    pub fn expect(&mut self, keys: &mut Keys, names: &[&str], expected: Type, side: fn(Type) -> DataType) -> Read<()> {
        let name = |of: Type| format!("{}{}", if of.is_complex { "c" } else { "" }, side(of));
        for key in keys.take_all(names).iter().filter(|key| !key.value.is_none()) {
            let [found, expected] = [key.read(|node| self.data_type(node))?, expected].map(name);
            if found != expected {
                self.refuse(key.line, format!("mixed types: `{}` is {found}, beside {expected}", key.name));
            }
        }
        Ok(())
    }

    pub fn set_types(&mut self, line: usize, [input, output, compute]: [Type; 3], widens: bool, is_tf32: bool) {
        if [output, compute].iter().any(|other| other.is_complex != input.is_complex) {
            self.refuse(line, "real and complex types together".into());
        }
        let is_narrow = compute.a.is_float() && compute.a.bytes() < DataType::F32.bytes();
        let is_tf32 = is_tf32 && input == Type::real(DataType::F32);
        self.types = Gemm {
            input_b: Some(input.b).filter(|&b| b != input.a),
            output: output.a,
            compute: if widens && is_narrow { DataType::F32 } else { compute.a },
            complex: input.is_complex.then(Complex::default),
            ..Gemm::new(0, 0, 0, if is_tf32 { DataType::TF32 } else { input.a })
        };
        if let Some(what) = self.types.unsupported() {
            self.refuse(line, what);
        }
    }

    /// It changes nothing in real numbers.
    pub fn conjugate(&mut self, conj_a: bool, conj_b: bool) {
        self.types.complex = self.types.complex.map(|complex| Complex { conj_a, conj_b, ..complex });
    }

    /// A key that nothing has read. An unknown one might change the mathematics, so only its being off is trusted.
    pub fn judge(&mut self, key: &Key, features: &[&str], is_plain: bool, ignored: &[String], remarks: &mut Remarks) {
        let name = quoted(&key.name);
        match (key.is_among(features), key.value.is_off()) {
            (true, true) => {}
            (true, false) => self.refuse(key.line, format!("the option {name}")),
            _ if is_plain => {}
            // It may be a slip for a key that is on by default.
            (_, is_off) if is_off || ignored.contains(&key.name) => remarks.add(&key.name, remarks::UNKNOWN),
            _ => {
                let remedy = "if it leaves the mathematics alone, name it in `-p tensile:ignore=KEY`";
                self.refuse(key.line, format!("the unknown option {name}; {remedy}"));
            }
        }
    }
}
