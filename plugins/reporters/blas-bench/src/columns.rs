//! What the two programs' outputs share.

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
    /// Its launches of each kind.
    pub untimed: u64,
    pub timed: u64,
}

impl<'a> Measurement<'a> {
    /// For a problem that has no solution to show.
    pub fn none(gemm: &'a Gemm, problem: &'a Problem) -> Self {
        Self { gemm, problem, solution: "none", time_us: f64::NAN, untimed: 0, timed: 0 }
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
        let (gemm, epilogue, complex) = (self.gemm, self.gemm.epilogue, self.gemm.complex.unwrap_or_default());
        let type_name = |data_type| type_name(data_type, gemm.complex.is_some());
        let scalar = |real, imaginary| match gemm.complex {
            Some(_) => format!("({}: {})", number(real), number(imaginary)),
            None => number(real),
        };
        let storage = |matrix| match matrix {
            "a" => gemm.a,
            "b" => gemm.b,
            "c" => gemm.c,
            "d" => gemm.d,
            _ => Storage::default(),
        };
        let title = title.to_ascii_lowercase();
        match title.as_str() {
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
            "lda" | "ldb" | "ldc" | "ldd" => storage(&title[2..]).ld.unwrap_or(0).to_string(),
            "stride_a" | "stride_b" | "stride_c" | "stride_d" => storage(&title[7..]).stride.unwrap_or(0).to_string(),
            // A feature that no GEMM here has.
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

    /// Adds the problem's columns of these titles, which are separated by commas.
    pub fn add_arguments(&mut self, titles: &'static str, measurement: &Measurement) {
        titles.split(',').for_each(|title| self.add(title, measurement.argument(title)));
    }

    pub fn lines(&self) -> [String; 2] {
        [self.titles.join(","), self.values.join(",")]
    }
}

/// With six significant digits, as C++ prints it.
pub fn number(number: f64) -> String {
    if number.is_nan() { "nan".into() } else { GPoint(number).to_string() }
}

fn type_name(data_type: DataType, is_complex: bool) -> String {
    let name = data_type.to_string().replace("e4m3", "f8").replace("e5m2", "bf8").replace("fnuz", "_fnuz");
    name + if is_complex { "_c" } else { "_r" }
}

/// Neither program can conjugate without transposing; `R` is OpenBLAS's letter for that.
fn operation(transposes: bool, conjugates: bool) -> String {
    [["N", "R"], ["T", "C"]][usize::from(transposes)][usize::from(conjugates)].into()
}

fn scale(length: Option<Length>) -> String {
    length.map_or("0", |length| if length == Length::One { "1" } else { "2" }).into()
}
