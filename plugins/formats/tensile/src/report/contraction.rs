//! A GEMM in Tensile's terms.

use kernmark_gemm_problem::{Complex, Epilogue, Gemm, Length};
use kernmark_plugin_api::{DataType, Problem};

use crate::style::Style;

#[derive(Clone)]
pub struct Contraction {
    gemm: Gemm,
    /// The flops as Tensile counts them: two for each product, even of complex numbers.
    pub flops: u64,
    pub style: Style,
}

/// The letters of the indices in a contraction's name.
struct Indices {
    summed: &'static str,
    a: String,
    b: String,
    output: String,
}

impl Contraction {
    /// Returns `None` if the problem isn't a GEMM.
    pub fn new(problem: &Problem, style: Style) -> Option<Self> {
        let gemm = Gemm::of(problem)?;
        Some(Self { flops: problem.flops / gemm.parts().pow(2), gemm, style })
    }

    /// M, N, the batch if it has one, and K.
    pub fn sizes(&self) -> Vec<u64> {
        let Gemm { m, n, k, batch, .. } = self.gemm;
        if self.style.batched { vec![m, n, batch, k] } else { vec![m, n, k] }
    }

    /// The leading dimensions of D, C, A and B.
    pub fn leading_dimensions(&self) -> [u64; 4] {
        let Gemm { a, b, c, d, .. } = self.gemm;
        [d, c, a, b].map(|storage| storage.ld.unwrap_or_default())
    }

    fn indices(&self) -> Indices {
        let summed = if self.style.batched { "l" } else { "k" };
        let batch = when(self.style.batched, "k");
        let a = if self.gemm.trans_a { [summed, "i"] } else { ["i", summed] };
        let b = if self.gemm.trans_b { ["j", summed] } else { [summed, "j"] };
        let Complex { conj_a, conj_b, .. } = self.gemm.complex.unwrap_or_default();
        Indices {
            summed,
            a: a.concat() + batch + when(conj_a, "C"),
            b: b.concat() + batch + when(conj_b, "C"),
            output: format!("ij{batch}"),
        }
    }

    /// The log's `bias-type`.
    pub fn bias_type(&self) -> &'static str {
        self.gemm.bias_type().map_or("None", DataType::long_name)
    }

    /// The log's `factor-dim`: 1 if the bias or the alpha vector runs along N, and otherwise 0.
    pub fn factor_dim(&self) -> u8 {
        let Epilogue { bias, scale_alpha, .. } = self.gemm.epilogue;
        u8::from(bias == Some(Length::N) || scale_alpha == Some(Length::N))
    }

    /// The log's `activation-type`, which starts with a capital.
    pub fn activation_type(&self) -> String {
        let name = self.gemm.epilogue.activation.map_or("none", |activation| activation.name());
        let (first, rest) = name.split_at(1);
        first.to_uppercase() + rest
    }

    /// The operation's name, such as `Contraction_l_Ailk_Bljk_Cijk_Dijk`.
    pub fn identifier(&self) -> String {
        let Indices { summed, a, b, output } = self.indices();
        format!("Contraction_{summed}_A{a}_B{b}_C{output}_D{output}")
    }

    /// The problem type's name, such as `Cijk_Ailk_Bljk_SB` or `Cijk_Alik_Bljk_HHS_BH_Bias_AS`.
    pub fn type_name(&self) -> String {
        let Indices { a, b, output, .. } = self.indices();
        format!("C{output}_A{a}_B{b}_{}{}", self.types_part().trim_end_matches('_'), self.fusion_part())
    }

    /// The part of the type's name that gives the data types, such as `HHS_BH`.
    fn types_part(&self) -> String {
        let a = self.letter(self.gemm.input);
        let b = self.letter(self.gemm.b_type());
        let output = self.letter(self.gemm.output);
        let compute = self.letter(self.gemm.compute);
        let input = if a == b { a.into() } else { a.trim_end_matches('N').to_owned() + b };
        let beta = when(self.style.use_beta, "B");
        match input.as_str() {
            "X" => format!("S_MX_{beta}"),
            input if input == output && input == compute => format!("{input}{beta}"),
            input => format!("{input}{output}{compute}_{beta}H"),
        }
    }

    /// The part of the type's name that gives the epilogue, such as `_Bias_AS`.
    fn fusion_part(&self) -> String {
        let Epilogue { scale_a, scale_alpha, scale_c, bias, activation, .. } = self.gemm.epilogue;
        let activated = format!("_A{}", self.letter(self.gemm.compute));
        let parts = [
            when(bias.is_some(), "_Bias"),
            when(activation.is_some() || self.style.activates, &activated),
            when(scale_a.is_some(), "_SAB"),
            when(scale_a == Some(Length::M), "V"),
            when(scale_c.is_some(), "_SCD"),
            when(scale_alpha.is_some(), "_SAV"),
        ];
        parts.concat()
    }

    fn letter(&self, data_type: DataType) -> &'static str {
        letter(data_type, self.gemm.complex.is_some())
    }
}

/// The text if the condition holds, and otherwise nothing.
fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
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
