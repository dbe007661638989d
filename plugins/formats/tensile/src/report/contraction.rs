//! A GEMM in Tensile's terms.

use kernmark_gemm_problem::{Complex, Epilogue, Gemm, Length};
use kernmark_plugin_api::{DataType, Problem};

use crate::style::Style;

#[derive(Clone)]
pub struct Contraction {
    gemm: Gemm,
    /// As Tensile counts them: two for each product, even of complex numbers.
    pub flops: u64,
    pub style: Style,
}

impl Contraction {
    /// `None` for another operation.
    pub fn new(problem: &Problem, style: Style) -> Option<Self> {
        let gemm = Gemm::of(problem)?;
        Some(Self { flops: problem.flops / gemm.parts().pow(2), gemm, style })
    }

    /// M, N, the batch if it has one, and K.
    pub fn sizes(&self) -> Vec<u64> {
        let Gemm { m, n, k, batch, .. } = self.gemm;
        if self.style.batched { vec![m, n, batch, k] } else { vec![m, n, k] }
    }

    /// Of D, C, A and B.
    pub fn leading_dimensions(&self) -> [u64; 4] {
        let Gemm { a, b, c, d, .. } = self.gemm;
        [d, c, a, b].map(|storage| storage.ld.unwrap_or_default())
    }

    /// The summed index, and the indices of A, B and the outputs.
    fn letters(&self) -> [String; 4] {
        let (sum, batch) = if self.style.batched { ("l", "k") } else { ("k", "") };
        let a = if self.gemm.trans_a { [sum, "i"] } else { ["i", sum] };
        let b = if self.gemm.trans_b { ["j", sum] } else { [sum, "j"] };
        let Complex { conj_a, conj_b, .. } = self.gemm.complex.unwrap_or_default();
        [
            sum.into(),
            a.concat() + batch + when(conj_a, "C"),
            b.concat() + batch + when(conj_b, "C"),
            format!("ij{batch}"),
        ]
    }

    /// The log's `bias-type`, `factor-dim` and `activation-type`.
    pub fn variant(&self) -> [String; 3] {
        let Epilogue { bias, scale_alpha, activation, .. } = self.gemm.epilogue;
        let (first, rest) = activation.map_or("none", |activation| activation.name()).split_at(1);
        [
            self.gemm.bias_type().map_or("None", DataType::long_name).into(),
            u8::from([bias, scale_alpha].contains(&Some(Length::N))).to_string(),
            first.to_uppercase() + rest,
        ]
    }

    /// Such as `Contraction_l_Ailk_Bljk_Cijk_Dijk`.
    pub fn identifier(&self) -> String {
        let [sum, a, b, output] = self.letters();
        format!("Contraction_{sum}_A{a}_B{b}_C{output}_D{output}")
    }

    /// Such as `Cijk_Ailk_Bljk_SB` or `Cijk_Alik_Bljk_HHS_BH_Bias_AS`.
    pub fn type_name(&self) -> String {
        let ([_, a, b, c], gemm) = (self.letters(), &self.gemm);
        let [of_a, of_b, output, compute] =
            [gemm.input, gemm.b_type(), gemm.output, gemm.compute].map(|each| letter(each, gemm.complex.is_some()));
        let input = if of_a == of_b { of_a.into() } else { of_a.trim_end_matches('N').to_owned() + of_b };
        let beta = when(self.style.use_beta, "B");
        let types = match input.as_str() {
            "X" => format!("S_MX_{beta}"),
            input if input == output && input == compute => format!("{input}{beta}"),
            input => format!("{input}{output}{compute}_{beta}H"),
        };
        let Epilogue { scale_a, scale_alpha, scale_c, bias, activation, .. } = gemm.epilogue;
        let activated = format!("_A{compute}");
        let fusion = [
            when(bias.is_some(), "_Bias"),
            when(activation.is_some() || self.style.activates, &activated),
            when(scale_a.is_some(), "_SAB"),
            when(scale_a == Some(Length::M), "V"),
            when(scale_c.is_some(), "_SCD"),
            when(scale_alpha.is_some(), "_SAV"),
        ];
        format!("C{c}_A{a}_B{b}_{}{}", types.trim_end_matches('_'), fusion.concat())
    }
}

fn when(holds: bool, text: &str) -> &str {
    if holds { text } else { "" }
}

fn letter(data_type: DataType, is_complex: bool) -> &'static str {
    match data_type {
        DataType::F64 if is_complex => "Z",
        DataType::F32 if is_complex => "C",
        DataType::F64 => "D",
        DataType::F32 => "S",
        DataType::TF32 => "X",
        DataType::F16 => "H",
        DataType::BF16 => "B",
        DataType::E4M3 => "F8",
        DataType::E5M2 => "B8",
        DataType::E4M3FNUZ => "F8N",
        DataType::E5M2FNUZ => "B8N",
        DataType::I8 => "I8",
        DataType::I32 => "I",
        other => other.long_name(),
    }
}
