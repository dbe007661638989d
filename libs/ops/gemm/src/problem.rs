//! A GEMM as a problem: its key, labels, arguments and check.

use kernmark_plugin_api::{
    Access, Argument, Check, Contents, DataType, Error, Layout, Literal, Precision, Problem, RSome, Result, Scalar,
    Tensor, Value, Values,
};

use crate::{Activation, Complex, Gemm, OP, Storage, types};

impl Gemm {
    /// The problem, called once.
    pub fn problem(&self) -> Result<Problem> {
        let Self { m, n, k, batch, input, output, compute, .. } = *self;
        if let Some(what) = self.unsupported() {
            return Err(Error::input(format_args!(
                "a GEMM from {what} is not supported; the types are f64, f32, tf32, f16 and bf16 (to the same type or \
                 f32), 8-bit floats of one family (to such, f16, bf16 or f32), and without an epilogue cf64, cf32 \
                 and i8 (to i32)"
            )));
        }
        let stored = |data_type| if data_type == DataType::TF32 { DataType::F32 } else { data_type };
        let mut key = self.plain_key();
        let a = self.matrix("a", [m, k], self.trans_a, self.a, stored(input), &mut key)?;
        let b = self.matrix("b", [k, n], self.trans_b, self.b, stored(self.b_type()), &mut key)?;
        let mut c = self.matrix("c", [m, n], false, self.c, output, &mut key)?;
        let d = Tensor { access: Access::Write, ..self.matrix("d", [m, n], false, self.d, output, &mut key)? };
        if !self.reads_c() && output.is_float() {
            // BLAS promises not to read C then, and callers leave anything in it.
            c.contents = Contents::Constant(f64::NAN.into());
        }
        let epilogue: Vec<_> = self.epilogue_tensors().collect();
        let moved = [&a, &b, &d].into_iter().chain(self.reads_c().then_some(&c)).chain(&epilogue);
        let bytes = moved.map(stored_bytes).fold(0, u64::saturating_add);
        let flops = [m, n, k, batch].into_iter().try_fold(2 * self.parts() * self.parts(), u64::checked_mul);
        let arguments = [a, b, c, d].map(Argument::Tensor).into_iter().chain(self.scalars()?);
        let check = Check {
            output: "d".into(),
            terms: RSome(k.saturating_mul(self.parts())),
            scale: RSome("magnitude".into()),
            factors: vec!["a".into(), "b".into()].into(),
            ..Check::default()
        };
        let mut problem = Problem {
            op: OP.into(),
            key: key.into(),
            dims: Values::from_iter([("m", m), ("n", n), ("k", k), ("batch", batch)]),
            labels: self.labels(),
            arguments: arguments.chain(self.literals()).chain(epilogue.into_iter().map(Argument::Tensor)).collect(),
            checks: vec![check].into(),
            precision: Precision {
                multiply: (input == DataType::TF32).then_some(input).into(),
                accumulate: (compute == DataType::F16).then_some(compute).into(),
            },
            flops: flops
                .ok_or_else(|| Error::input("these sizes make more than 2^64 flops; check m, n, k and batch"))?,
            bytes,
            calls: 1,
            ..Problem::default()
        };
        self.features().for_each(|feature| problem.add_feature(&feature));
        if let Some(slack) = self.slack() {
            problem.set_slack("d", slack);
        }
        Ok(problem)
    }

    /// What a kernel for the plain GEMM would get wrong.
    pub(crate) fn features(&self) -> impl Iterator<Item = String> {
        let of_types = [("complex", self.complex.is_some()), ("mixed", self.b_type() != self.input)];
        named(of_types).chain(self.steps())
    }

    /// The features that its types don't imply.
    fn steps(&self) -> impl Iterator<Item = String> {
        let Complex { conj_a, conj_b, .. } = self.complex.unwrap_or_default();
        named([("conj_a", conj_a), ("conj_b", conj_b)]).chain(self.epilogue.features())
    }

    fn labels(&self) -> Values {
        let labels = [
            ("type", Some(self.name_of(self.input))),
            ("out_type", Some(self.name_of(self.output))),
            ("compute_type", Some(self.name_of(self.compute))),
            ("trans_a", Some(letter(self.trans_a).into())),
            ("trans_b", Some(letter(self.trans_b).into())),
            ("b_type", (self.b_type() != self.input).then(|| self.name_of(self.b_type()))),
            ("bias_type", self.bias_type().map(String::from)),
            ("activation", self.epilogue.activation.map(|activation| activation.name().into())),
        ];
        labels.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    fn scalars(&self) -> Result<Vec<Argument>> {
        let scalars = [
            ("alpha", Some(self.alpha)),
            ("alpha_imag", self.complex.map(|complex| complex.alpha_imag)),
            ("beta", Some(self.beta)),
            ("beta_imag", self.complex.map(|complex| complex.beta_imag)),
        ];
        scalars.into_iter().filter_map(|(name, number)| Some(self.scalar(name, number?))).collect()
    }

    fn literals(&self) -> impl Iterator<Item = Argument> {
        let activation = self.epilogue.activation.map_or("none", Activation::name);
        let literals: [(&str, Option<Value>); _] = [
            ("TRANS_A", Some(self.trans_a.into())),
            ("TRANS_B", Some(self.trans_b.into())),
            ("COMPLEX", self.complex.map(|_| true.into())),
            ("CONJ_A", self.complex.map(|complex| complex.conj_a.into())),
            ("CONJ_B", self.complex.map(|complex| complex.conj_b.into())),
            ("ACTIVATION", (!self.epilogue.is_empty()).then(|| activation.into())),
        ];
        literals
            .into_iter()
            .filter_map(|(name, value)| Some(Argument::Literal(Literal { name: name.into(), value: value? })))
    }

    /// The key without the storage. Whatever has its default is left out.
    fn plain_key(&self) -> String {
        let Self { m, n, k, batch, input, output, compute, alpha, beta, .. } = *self;
        let Complex { alpha_imag, beta_imag, .. } = self.complex.unwrap_or_default();
        let ((usual_output, usual_compute), usual_bias) = (types::usual(input), self.usual_bias_type());
        let (input_b, bias) = (self.b_type(), self.bias_type().unwrap_or(usual_bias));
        let mut key =
            format!("gemm-{}-{}{}-{m}x{n}x{k}", self.name_of(input), letter(self.trans_a), letter(self.trans_b));
        let extras = [
            (batch != 1, format!("-batch{batch}")),
            (input_b != input, format!("-b_{input_b}")),
            (output != usual_output, format!("-out_{output}")),
            (compute != usual_compute, format!("-compute_{compute}")),
            (alpha != 1.0, format!("-alpha{}", short(alpha))),
            (alpha_imag != 0.0, format!("-alpha_imag{}", short(alpha_imag))),
            (beta != 0.0, format!("-beta{}", short(beta))),
            (beta_imag != 0.0, format!("-beta_imag{}", short(beta_imag))),
            (true, self.steps().map(|step| format!("-{step}")).collect()),
            (bias != usual_bias, format!("-bias_{bias}")),
        ];
        key.extend(extras.into_iter().filter(|extra| extra.0).map(|extra| extra.1));
        key
    }

    /// One matrix as a tensor. Its storage goes into the key unless it is packed.
    fn matrix(
        &self,
        name: &str,
        [rows, cols]: [u64; 2],
        transposed: bool,
        storage: Storage,
        data_type: DataType,
        key: &mut String,
    ) -> Result<Tensor> {
        let (inner, outer) = if transposed { (cols, rows) } else { (rows, cols) };
        let ld = storage.ld.unwrap_or(inner).max(1);
        if ld < inner {
            return Err(Error::input(format_args!("ld{name} is {ld}, but must be at least {inner}")));
        }
        let packed = ld.saturating_mul(outer);
        let stride = storage.stride.filter(|_| self.batch > 1).unwrap_or(packed);
        if ld != inner.max(1) {
            *key += &format!("-ld{name}{ld}");
        }
        if stride != packed {
            *key += &format!("-stride_{name}{stride}");
        }
        let strides = if transposed { [ld, 1, stride] } else { [1, ld, stride] };
        let mut layout = Layout::new(&[rows, cols, self.batch], &strides.map(|step| step.saturating_mul(self.parts())));
        if self.complex.is_some() {
            layout.sizes.push(2);
            layout.strides.push(1);
        }
        Ok(Tensor::new(name, data_type, layout, Access::Read))
    }

    fn scalar(&self, name: &str, number: f64) -> Result<Argument> {
        let data_type = self.scalar_type();
        let rounded = data_type.encode(&Value::Float(number)).and_then(|bytes| data_type.decode(&bytes));
        match rounded.filter(|value| value.as_f64().is_some_and(f64::is_finite)) {
            Some(value) => Ok(Argument::Scalar(Scalar { name: name.into(), data_type, value })),
            None => Err(Error::input(format_args!("{name} is {number}, which is not a finite {data_type}"))),
        }
    }
}

/// The names of those that hold.
fn named<const N: usize>(flags: [(&str, bool); N]) -> impl Iterator<Item = String> {
    flags.into_iter().filter(|flag| flag.1).map(|flag| flag.0.into())
}

/// A number in few characters: `2`, `0.5`, `1e-30`.
fn short(number: f64) -> String {
    format!("{number:?}").trim_end_matches(".0").into()
}

fn letter(transposed: bool) -> &'static str {
    if transposed { "T" } else { "N" }
}

/// The bytes of a tensor's distinct elements.
fn stored_bytes(tensor: &Tensor) -> u64 {
    let steps = tensor.layout.axes().map(|axis| if axis.stride == 0 { 1 } else { axis.size });
    steps.fold(1, u64::saturating_mul).min(tensor.layout.extent()).saturating_mul(tensor.data_type.bytes())
}
