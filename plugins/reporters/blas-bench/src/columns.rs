//! The columns that rocblas-bench and hipblaslt-bench share.

use std::fmt::Display;

use gpoint::GPoint;
use kernmark_gemm_problem::{Activation, Gemm, Length, Storage};
use kernmark_plugin_api::{DataType, Problem};
use kernmark_report::printable;

/// One solution's time on a GEMM.
#[derive(Clone, Copy)]
pub struct Measurement<'a> {
    pub gemm: &'a Gemm,
    pub problem: &'a Problem,
    pub solution: &'a str,
    pub time_us: f64,
    pub untimed_launches: u64,
    pub timed_launches: u64,
}

impl<'a> Measurement<'a> {
    /// The placeholder for a problem that has no solution to show.
    pub fn none(gemm: &'a Gemm, problem: &'a Problem) -> Self {
        Self { gemm, problem, solution: "none", time_us: f64::NAN, untimed_launches: 0, timed_launches: 0 }
    }

    pub fn gflops(&self) -> String {
        number(self.problem.flops as f64 / self.time_us / 1e3)
    }

    /// The line that hipblaslt-bench has under `--print_kernel_info`.
    pub fn name_line(&self) -> String {
        format!("    --Solution name:  {}\n", printable(self.solution))
    }

    /// The value of a column that describes the problem. Its title may be in either program's letter case.
    pub fn argument(&self, title: &str) -> String {
        let gemm = self.gemm;
        let epilogue = gemm.epilogue;
        let complex = gemm.complex.unwrap_or_default();
        let type_name = |data_type| type_name(data_type, gemm.complex.is_some());
        let scalar = |real, imaginary| match gemm.complex {
            Some(_) => format!("({}: {})", number(real), number(imaginary)),
            None => number(real),
        };
        match title.to_ascii_lowercase().as_str() {
            "transa" => operation(gemm.trans_a, complex.conj_a),
            "transb" => operation(gemm.trans_b, complex.conj_b),
            "m" => gemm.m.to_string(),
            "n" => gemm.n.to_string(),
            "k" => gemm.k.to_string(),
            "batch_count" => gemm.batch.to_string(),
            "alpha" => scalar(gemm.alpha, complex.alpha_imag),
            "beta" => scalar(gemm.beta, complex.beta_imag),
            "a_type" | "b_type" if gemm.input == DataType::TF32 => type_name(DataType::F32),
            "a_type" => type_name(gemm.input),
            "b_type" => type_name(gemm.b_type()),
            "c_type" | "d_type" => type_name(gemm.output),
            "bias_type" => type_name(gemm.bias_type().unwrap_or(gemm.output)),
            "compute_type" if gemm.input == DataType::TF32 => "xf32_r".into(),
            "compute_type" => type_name(gemm.compute),
            "activation_type" => epilogue.activation.map_or("none", Activation::name).into(),
            "bias_vector" => u8::from(epilogue.bias.is_some()).to_string(),
            "scalea" => scale(epilogue.scale_a),
            "scaleb" => scale(epilogue.scale_b),
            "scalec" => scale(epilogue.scale_c),
            "scaled" => scale(epilogue.scale_d),
            "lda" => leading_dimension(gemm.a),
            "ldb" => leading_dimension(gemm.b),
            "ldc" => leading_dimension(gemm.c),
            "ldd" => leading_dimension(gemm.d),
            "stride_a" => stride(gemm.a),
            "stride_b" => stride(gemm.b),
            "stride_c" => stride(gemm.c),
            "stride_d" => stride(gemm.d),
            // The other columns are features that kernmark's GEMMs don't have.
            _ => "0".into(),
        }
    }
}

/// A header and the line of values under it.
#[derive(Default)]
pub struct Columns {
    titles: Vec<&'static str>,
    values: Vec<String>,
}

impl Columns {
    pub fn add(&mut self, title: &'static str, value: impl Display) {
        self.titles.push(title);
        self.values.push(value.to_string());
    }

    /// Adds the columns that describe the problem. Commas separate the titles.
    pub fn add_arguments(&mut self, titles: &'static str, measurement: &Measurement) {
        for title in titles.split(',') {
            self.add(title, measurement.argument(title));
        }
    }

    pub fn header(&self) -> String {
        self.titles.join(",")
    }

    pub fn values(&self) -> String {
        self.values.join(",")
    }
}

/// Formats a number with six significant digits, as C++ does.
pub fn number(number: f64) -> String {
    if number.is_nan() { "nan".into() } else { GPoint(number).to_string() }
}

fn type_name(data_type: DataType, is_complex: bool) -> String {
    let name = data_type.to_string().replace("e4m3", "f8").replace("e5m2", "bf8").replace("fnuz", "_fnuz");
    name + if is_complex { "_c" } else { "_r" }
}

/// The letter for the operation on a matrix.
fn operation(transposes: bool, conjugates: bool) -> String {
    let letter = match (transposes, conjugates) {
        (false, false) => "N",
        (true, false) => "T",
        (true, true) => "C",
        // Neither program can conjugate without transposing. This is OpenBLAS's letter.
        (false, true) => "R",
    };
    letter.into()
}

/// The code for a scale factor: none, a scalar or a vector.
fn scale(length: Option<Length>) -> String {
    let code = match length {
        None => "0",
        Some(Length::One) => "1",
        Some(_) => "2",
    };
    code.into()
}

fn leading_dimension(storage: Storage) -> String {
    storage.ld.unwrap_or(0).to_string()
}

fn stride(storage: Storage) -> String {
    storage.stride.unwrap_or(0).to_string()
}
