//! Converts a GEMM to a problem: its key, labels, arguments and check.

use kernmark_plugin_api::{
    Access, Argument, Check, Contents, DataType, Error, Layout, Literal, Precision, Problem, RSome, Result, Scalar,
    Tensor, Value, Values,
};

use crate::{Activation, Complex, Gemm, OP, Storage, types};

impl Gemm {
    /// The GEMM as a problem that is called once.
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
        let mut arguments = Vec::from([a, b, c, d].map(Argument::Tensor));
        arguments.extend(self.scalars()?);
        arguments.extend(self.literals());
        arguments.extend(epilogue.into_iter().map(Argument::Tensor));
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
            arguments: arguments.into(),
            checks: vec![check].into(),
            precision: Precision {
                multiply: (input == DataType::TF32).then_some(input).into(),
                accumulate: (compute == DataType::F16).then_some(compute).into(),
            },
            flops: self.flops()?,
            bytes,
            calls: 1,
            ..Problem::default()
        };
        for feature in self.features() {
            problem.add_feature(&feature);
        }
        if let Some(slack) = self.slack() {
            problem.set_slack("d", slack);
        }
        Ok(problem)
    }

    fn flops(&self) -> Result<u64> {
        let per_term = 2 * self.parts() * self.parts();
        let flops = [self.m, self.n, self.k, self.batch].into_iter().try_fold(per_term, u64::checked_mul);
        flops.ok_or_else(|| Error::input("these sizes make more than 2^64 flops; check m, n, k and batch"))
    }

    /// Everything that a kernel for the plain GEMM would get wrong.
    pub(crate) fn features(&self) -> Vec<String> {
        let mut features = Vec::new();
        if self.complex.is_some() {
            features.push("complex".into());
        }
        if self.b_type() != self.input {
            features.push("mixed".into());
        }
        features.extend(self.extra_steps());
        features
    }

    /// The features that don't follow from the types: conjugates and the epilogue.
    fn extra_steps(&self) -> Vec<String> {
        let Complex { conj_a, conj_b, .. } = self.complex.unwrap_or_default();
        let mut steps = Vec::new();
        if conj_a {
            steps.push("conj_a".into());
        }
        if conj_b {
            steps.push("conj_b".into());
        }
        steps.extend(self.epilogue.features());
        steps
    }

    fn labels(&self) -> Values {
        let mut labels = Values::new()
            .with("type", self.name_of(self.input))
            .with("out_type", self.name_of(self.output))
            .with("compute_type", self.name_of(self.compute))
            .with("trans_a", letter(self.trans_a))
            .with("trans_b", letter(self.trans_b));
        if self.b_type() != self.input {
            labels.set("b_type", self.name_of(self.b_type()));
        }
        if let Some(bias_type) = self.bias_type() {
            labels.set("bias_type", bias_type.name());
        }
        if let Some(activation) = self.epilogue.activation {
            labels.set("activation", activation.name());
        }
        labels
    }

    fn scalars(&self) -> Result<Vec<Argument>> {
        let Some(complex) = self.complex else {
            return Ok(vec![self.scalar("alpha", self.alpha)?, self.scalar("beta", self.beta)?]);
        };
        Ok(vec![
            self.scalar("alpha", self.alpha)?,
            self.scalar("alpha_imag", complex.alpha_imag)?,
            self.scalar("beta", self.beta)?,
            self.scalar("beta_imag", complex.beta_imag)?,
        ])
    }

    fn literals(&self) -> Vec<Argument> {
        let mut literals = vec![literal("TRANS_A", self.trans_a), literal("TRANS_B", self.trans_b)];
        if let Some(complex) = self.complex {
            literals.push(literal("COMPLEX", true));
            literals.push(literal("CONJ_A", complex.conj_a));
            literals.push(literal("CONJ_B", complex.conj_b));
        }
        if !self.epilogue.is_empty() {
            literals.push(literal("ACTIVATION", self.epilogue.activation.map_or("none", Activation::name)));
        }
        literals
    }

    /// The key, without the storage of the matrices. Settings that have their default are left out.
    fn plain_key(&self) -> String {
        let Self { m, n, k, batch, input, output, compute, alpha, beta, .. } = *self;
        let Complex { alpha_imag, beta_imag, .. } = self.complex.unwrap_or_default();
        let (usual_output, usual_compute) = types::usual(input);
        let usual_bias = self.usual_bias_type();
        let bias = self.bias_type().unwrap_or(usual_bias);
        let input_b = self.b_type();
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
            (true, self.extra_steps().iter().map(|step| format!("-{step}")).collect()),
            (bias != usual_bias, format!("-bias_{bias}")),
        ];
        for (is_shown, text) in extras {
            if is_shown {
                key += &text;
            }
        }
        key
    }

    /// One matrix as a tensor. Unless the matrix is packed, its storage is appended to `key`.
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

fn literal(name: &str, value: impl Into<Value>) -> Argument {
    Argument::Literal(Literal { name: name.into(), value: value.into() })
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
