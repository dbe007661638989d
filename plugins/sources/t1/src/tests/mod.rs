mod expressions;

use serde_json::{Value as Json, json};

use crate::Options;
use crate::job::Job;
use crate::kernel_file::{Translation, translate};

fn job() -> Json {
    json!({
        "ConfigurationSpace": {
            "TuningParameters": [
                { "Name": "block_size_x", "Type": "int", "Values": "[2**i for i in range(5, 12)]", "Default": 128 },
                { "Name": "tile", "Type": "int", "Values": "[1] + list(range(2, 7, 2))", "Default": [5] },
            ],
            "Conditions": [{ "Expression": "64 <= block_size_x * tile < 512 and tile != 2", "Parameters": [] }],
        },
        "KernelSpecification": {
            "Language": "CUDA", "KernelName": "k", "KernelFile": "k.cu", "ProblemSize": [1000, 3],
            "GridDivX": ["block_size_x", "tile"],
            "Arguments": [
                { "Name": "in", "Type": "float2", "MemoryType": "Vector", "AccessType": "ReadOnly",
                  "FillType": "Random", "Size": "ProblemSize[0] * ProblemSize[1]" },
                { "Name": "out", "Type": "int32", "MemoryType": "Vector", "AccessType": "WriteOnly", "Size": 3000 },
                { "Name": "tile", "Type": "int32", "MemoryType": "Scalar", "FillValue": 7.0 },
            ],
        },
    })
}

/// Translates the job with the values at some pointers replaced or added.
fn translated(changes: &[(&str, Json)]) -> Result<Translation, String> {
    let mut job = job();
    for (pointer, value) in changes {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        job.pointer_mut(parent).unwrap()[key] = value.clone();
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.cu"), "__constant__ float weights[9];").unwrap();
    let job = Job::parse(folder.path().join("job.json").to_str().unwrap(), format!("{job:#}"));
    let translation = job.and_then(|job| translate(&job, &Options::default())).map_err(|error| error.to_string())?;
    translation.text.parse::<toml::Table>().unwrap();
    Ok(translation)
}

#[track_caller]
fn assert_has(changes: &[(&str, Json)], parts: &[&str]) {
    let Translation { text, remarks } = translated(changes).unwrap();
    let all = text + &remarks.join("\n");
    for part in parts {
        assert!(all.contains(part), "no `{part}` in:\n{all}");
    }
}

#[test]
fn a_job_follows_kernel_tuners_rules() {
    let parts = [
        r#"tensors.in_ = { type = "f32", shape = [6000], normal = [0, 1] }"#,
        r#"scalars.tile_ = { type = "i32", value = 7 }"#,
        r#"grid = ["ceil_div(1000, block_size_x * tile)", 3, 1]"#,
        "defines.block_size_y = 1",
        "tune.tile = [1, 2, 4, 6]",
        "\"tile != 2\",\n    \"block_size_x <= 1024\",",
        "nearest to its defaults is the reference (block_size_x=128, tile=1)",
    ];
    assert_has(&[], &parts);
}

#[test]
fn a_job_without_a_problem_size_follows_ktts_rules() {
    let changes = [
        ("/KernelSpecification/ProblemSize", Json::Null),
        ("/KernelSpecification/Arguments/0/Size", json!(16)),
        ("/KernelSpecification/GlobalSizeType", json!("OpenCL")),
        ("/KernelSpecification/GlobalSize", json!({ "X": "4096 // tile" })),
        ("/KernelSpecification/LocalSize", json!({ "X": "block_size_x / 2", "Y": 1 })),
        (
            "/KernelSpecification/CompilerOptions",
            json!(["-std=c++11 -D A=1", "-Xcompiler", "-Wall", "--use_fast_math"]),
        ),
    ];
    let parts = [
        r#"grid = ["ceil_div(4096 / tile, int(double(block_size_x) / 2.0))", 1, 1]"#,
        "options.cuda = [\"-DA=1\", \"--use_fast_math\"]\noptions.hip = [\"-DA=1\"]",
    ];
    assert_has(&changes, &parts);
}

#[test]
fn what_is_assumed_is_said() {
    let steps = json!({ "Name": "temporal_tiling_factor", "Values": [1, 2] });
    let width = json!({ "Name": "width", "Values": "3, 5", "Default": "5" });
    let changes = [
        ("/ConfigurationSpace/TuningParameters", json!([steps, width])),
        ("/ConfigurationSpace/Conditions", Json::Null),
        ("/KernelSpecification/GridDivX", json!("block_size_x")),
        ("/KernelSpecification/Arguments/0/Size", json!("1000 + max(width)")),
        ("/Budget", json!([{ "Type": "ConfigurationCount", "BudgetValue": 50 }])),
    ];
    let parts = [
        r#"changes_output = ["temporal_tiling_factor", "width"]"#,
        "default.width = 5",
        "all times are for one step",
        "the size of the largest argument is given to in_",
        "--budget 50",
    ];
    assert_has(&changes, &parts);
}

#[test]
fn a_late_rule_may_forbid_an_early_default() {
    let tunables: Vec<_> = (0..12).map(|index| json!({ "Name": format!("p{index}"), "Values": "range(10)" })).collect();
    let long: Vec<_> = (0..40).map(|index| format!("p1 + p2 * 2 != {}", index + 30)).collect();
    let conditions =
        ["p0 > p11 + 5", "(p1, p2) not in [(0, 0), (0, 1)]", "all([p3, p4 in {2, 3}])", &long.join(" and ")];
    let changes = [
        ("/ConfigurationSpace/TuningParameters", json!(tunables)),
        ("/ConfigurationSpace/Conditions", json!(conditions.map(|text| json!({ "Expression": text })))),
        ("/KernelSpecification/GridDivX", Json::Null),
    ];
    assert_has(&changes, &["default.p0 = 6\ndefault.p2 = 2\ndefault.p3 = 1\ndefault.p4 = 2\nbaseline"]);
}

#[test]
fn constant_memory_is_filled_only_if_the_source_has_it() {
    for (name, is_filled) in [("weights", true), ("weight", false)] {
        let first = "/KernelSpecification/Arguments/0";
        let changes = [(&*format!("{first}/Name"), json!(name)), (&*format!("{first}/MemType"), json!("Constant"))];
        assert_eq!(translated(&changes).unwrap().text.contains("constants."), is_filled);
    }
}

#[test]
fn a_bad_job_gets_its_line_and_the_cause() {
    let values = "/ConfigurationSpace/TuningParameters/1/Values";
    let condition = "/ConfigurationSpace/Conditions/0/Expression";
    let cases = [
        (values, json!("__import__('os').getcwd()"), "job.json:13: `__import__('os').getcwd()`: `.` isn't understood"),
        (values, json!("open('k.cu')"), "`open` with 1 argument(s) can't be used"),
        (values, json!("range(10**15)"), "over 1000000 steps"),
        (values, json!("[i for i in range(999) for j in range(999) for k in range(999)]"), "over 1000000 steps"),
        (values, json!("[2**64]"), "overflows"),
        (values, json!("[]"), "1 to 10000 values"),
        (values, json!("[1, 2"), "ends too early"),
        (values, json!("(".repeat(5000)), "nested too deeply"),
        (condition, json!("tiles > 1"), "nothing is named `tiles`"),
        (condition, json!("tile > 9"), "no variant was found"),
        (condition, json!(format!("{}tile{}", "(1 < ".repeat(40), " < 2)".repeat(40))), "over 1000 characters"),
        ("/ConfigurationSpace/TuningParameters/1/Name", json!("a\nb"), "can't be the name"),
        (
            "/KernelSpecification/Language",
            json!("OpenCL"),
            "none of its 7 allowed variants can run: its language is OpenCL",
        ),
        ("/KernelSpecification/Arguments", json!([]), "lists no `Arguments`"),
        ("/KernelSpecification/KernelFile", json!("gone.cu"), "there is no `gone.cu`"),
        ("/KernelSpecification/Arguments/0/Size", json!("tile"), "`in`: Size: a list is no number"),
        ("/KernelSpecification/Arguments/0/Size", json!(-1), "`Size` is -1"),
        ("/KernelSpecification/Arguments/0/Type", json!("quad"), "`quad` is no type"),
        ("/KernelSpecification/Arguments/0/FillType", json!("Script"), "Script isn't supported"),
        ("/KernelSpecification/Arguments/0/MemoryType", json!("vector"), "expected one of `Scalar`, `Vector`"),
        ("/KernelSpecification/Arguments/1/AccessType", json!("ReadOnly"), "no argument is an output"),
    ];
    for (pointer, value, cause) in cases {
        let error = translated(&[(pointer, value)]).err().unwrap_or_default();
        assert!(error.contains(cause), "no `{cause}` in: {error}");
    }
}
