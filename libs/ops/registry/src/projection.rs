//! Builds grouped and block-scaled GEMMs from fields.

use kernmark_gemm_problem::spelling::{self, quoted};
use kernmark_plugin_api::{DataType, Error, Problem, Result};
use kernmark_projection_problem::{BLOCK_SCALED, GROUPED, Groups, Projection, Rows, Scaling, data_type};

use crate::{Field, Fields, Operation, Refinement, Vocabulary, gemm};

/// Both have a GEMM's sizes. A grouped GEMM comes first, since it may have scales too.
pub const REFINEMENTS: &[Refinement] = &[
    Refinement {
        operation: Operation::new(GROUPED, GROUPED_FIELDS, grouped).with(VOCABULARY),
        base: kernmark_gemm_problem::OP,
        field: "groups",
        is_telling: |cell| spelling::whole(cell).is_ok_and(|count| count != 1),
    },
    Refinement {
        operation: Operation::new(BLOCK_SCALED, SCALED_FIELDS, block_scaled).with(VOCABULARY),
        base: kernmark_gemm_problem::OP,
        field: "scaling",
        is_telling: |cell| cell.parse::<Scaling>().is_ok(),
    },
];

/// A column for one of a GEMM's other settings is refused, and not kept as a note.
#[rustfmt::skip]
const VOCABULARY: Vocabulary = Vocabulary {
    operands: &[],
    notes: &[],
    switches: &[
        "bias", "relu", "gelu", "silu", "trans", "transa", "transb", "ta", "tb", "transpose", "beta", "scale", "stride",
        "ld", "lda", "ldb", "ldc", "ldd", "swizzle", "major", "block",
    ],
    ..gemm::VOCABULARY
};

const M: Field = Field::new("m", &["sizem"], None);
const N: Field = Field::new("n", &["sizen"], None);
const K: Field = Field::new("k", &["sizek"], None);
const TYPE: Field = Field::new("type", &["dtype", "datatype", "precision", "atype"], Some("bf16, or e4m3 with scales"));
const B_TYPE: Field = Field::new("b_type", &[], Some("as type"));
const OUT_TYPE: Field =
    Field::new("out_type", &["out", "outputtype", "outdtype"], Some("as type, or bf16 with scales"));
const SCALING: Field = Field::new("scaling", &[], Some("no scales for blocks"));
const SCALE_TYPE: Field = Field::new("scale_type", &[], Some("f32, or e8m0 for mx"));
const SCALE_LAYOUT: Field = Field::new("scale_layout", &[], Some("row, or hopper for deepseek"));
const CALLS: Field = Field::new("calls", &["count", "callcount"], Some("1"));

const SCALED_FIELDS: &[Field] = &[M, N, K, TYPE, B_TYPE, OUT_TYPE, SCALING, SCALE_TYPE, SCALE_LAYOUT, CALLS];
const GROUPED_FIELDS: &[Field] = &[
    M,
    N,
    K,
    Field::new("groups", &["experts"], None),
    Field::new("rows", &[], Some("uneven")),
    Field::new("b_layout", &[], Some("nk")),
    TYPE,
    B_TYPE,
    OUT_TYPE,
    SCALING,
    SCALE_TYPE,
    SCALE_LAYOUT,
    CALLS,
];

fn grouped(fields: &Fields) -> Result<Problem> {
    let rows: Rows = fields.get("rows", str::parse)?.unwrap_or_default();
    // A list of rows already says how many groups and rows there are.
    let (listed_count, listed_m) = rows.counts().unzip();
    let size = |name, listed: Option<u64>| fields.whole(name)?.or(listed).map_or_else(|| fields.size(name), Ok);
    let m = size("m", listed_m)?;
    let is_b_kn = fields.get("b_layout", is_kn)?.unwrap_or(false);
    let groups = Groups { count: size("groups", listed_count)?, rows, is_b_kn };
    problem(fields, m, Some(groups), fields.get("scaling", optional_scaling)?.flatten())
}

fn block_scaled(fields: &Fields) -> Result<Problem> {
    let is_float4 = fields.get("type", data_type)? == Some(DataType::E2M1);
    let usual = if is_float4 { Scaling::MX } else { Scaling::DEEPSEEK };
    problem(fields, fields.size("m")?, None, fields.get("scaling", optional_scaling)?.unwrap_or(Some(usual)))
}

fn problem(fields: &Fields, m: u64, groups: Option<Groups>, blocks: Option<Scaling>) -> Result<Problem> {
    let usual_type = match blocks {
        Some(Scaling::NVFP4) => DataType::E2M1,
        Some(_) => DataType::E4M3,
        None => DataType::BF16,
    };
    let input = fields.get("type", data_type)?.unwrap_or(usual_type);
    let plain = Projection::new(m, fields.size("n")?, fields.size("k")?, input);
    let projection = Projection {
        b_type: fields.get("b_type", data_type)?.unwrap_or(input),
        output: fields.get("out_type", data_type)?.unwrap_or(plain.output),
        groups,
        scaling: scaling(fields, blocks)?,
        ..plain
    };
    Ok(Problem { calls: fields.calls()?, ..projection.problem()? })
}

fn scaling(fields: &Fields, blocks: Option<Scaling>) -> Result<Option<Scaling>> {
    let Some(blocks) = blocks else {
        return match ["scale_type", "scale_layout"].into_iter().find(|name| fields.text(name).is_some()) {
            Some(name) => Err(Error::input(format_args!("`{name}` needs `scaling`; add that, or leave it out"))),
            None => Ok(None),
        };
    };
    let typed = fields.get("scale_type", |text| blocks.with_type(data_type(text)?))?.unwrap_or(blocks);
    Ok(Some(Scaling { layout: fields.get("scale_layout", str::parse)?.unwrap_or(typed.layout), ..typed }))
}

fn optional_scaling(text: &str) -> Result<Option<Scaling>> {
    if text.eq_ignore_ascii_case("none") { Ok(None) } else { text.parse().map(Some) }
}

fn is_kn(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "kn" => Ok(true),
        "nk" => Ok(false),
        _ => Err(Error::input(format_args!("{} is not nk or kn", quoted(text)))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(op: &str, pairs: &str) -> String {
        let pairs = pairs.split(',').map(|pair| pair.split_once('=').unwrap());
        match Operation::named(op).unwrap().problem_of_pairs(pairs) {
            Ok(problem) => problem.key.replace(op, ""),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn keys_have_what_differs_from_the_defaults() {
        for (op, pairs, expected) in [
            (GROUPED, "m=8,n=3,k=4,experts=2", "-bf16-8x3x4-groups2"),
            (GROUPED, "rows=3+0+5,n=3,k=4,type=half,out=f32,b_layout=kn", "-f16-8x3x4-groups3-rows3+0+5-b_kn-out_f32"),
            (GROUPED, "m=8,n=3,k=4,groups=2,rows=even,scaling=deepseek", "-e4m3-8x3x4-groups2-even-1x128+128x128"),
            (
                BLOCK_SCALED,
                "m=2,n=3,k=4,scale_type=ue8m0,scale_layout=row",
                "-e4m3-2x3x4-1x128+128x128-scale_e8m0-scale_row",
            ),
            (BLOCK_SCALED, "m=2,n=3,k=4,type=fp4", "-e2m1-2x3x4-1x32"),
            (BLOCK_SCALED, "m=2,n=3,k=4,scaling=1x32,b_type=e2m1", "-e4m3-2x3x4-1x32-b_e2m1"),
            (BLOCK_SCALED, "m=2,n=3,k=4,scaling=nvfp4", "-e2m1-2x3x4-1x16"),
        ] {
            assert_eq!(key(op, pairs), expected);
        }
    }

    #[test]
    fn what_makes_no_sense_is_refused() {
        for (op, pairs, cause) in [
            (GROUPED, "m=9,rows=3+5,n=3,k=4", "`rows` has 8 rows in 2 groups, but `m` is 9"),
            (GROUPED, "m=9,n=3,k=4", "`groups` needs a value"),
            (GROUPED, "m=9,n=3,k=4,groups=2,type=e4m3", "e4m3 times e4m3 to bf16 without scales is not"),
            (GROUPED, "m=9,n=3,k=4,groups=2,scale_type=f32", "`scale_type` needs `scaling`"),
            (BLOCK_SCALED, "m=2,n=3,k=5,type=e2m1", "make it even"),
            (BLOCK_SCALED, "m=2,n=3,k=4,type=i4", "unknown type `i4`; use bf16, f16, f32, e4m3, e5m2, e2m1"),
            (BLOCK_SCALED, "m=2,n=3,k=4,scaling=1x32+1x128", "one length along k"),
            (BLOCK_SCALED, "m=2,n=3,k=4,scale_type=f16", "scale_type: scales in f16 are not"),
        ] {
            assert!(key(op, pairs).contains(cause), "{}", key(op, pairs));
        }
    }
}
