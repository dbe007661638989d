mod files;

use std::collections::HashSet;

use kernmark_plugin_api::{Argument, Contents, DataType, Fault, Layout, Pattern, Value, is_reserved};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const SOFTMAX: &str = r#"[problem]
op = "softmax"
dims = { rows = [64, 4096], cols = [1000] }          # every combination
flops = "5 * rows * cols"
tensors.x = { type = "f32", shape = ["rows", "cols"] }   # row-major unless `strides` is given
tensors.y = { type = "f32", shape = ["rows", "cols"], access = "write" }

[reference]
source = "reference.cu"

[[kernel]]
name = "softmax"
"#;

/// What follows this starts on line 4.
const START: &str = "[problem]\nop = 'op'\ntensors.y = { type = 'f32', shape = [4], access = 'write' }\n";

fn problems_beside(text: &str, files: &[(&str, Vec<u8>)]) -> Result<Vec<Problem>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("k.toml");
    std::fs::write(&path, text).unwrap();
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let mut problems = Vec::new();
    read("k", &path, |problem| {
        assert_eq!(problem.kernel_file, RSome(path.to_str().unwrap().into()));
        problems.push(problem);
        Ok(())
    })?;
    Ok(problems)
}

fn problems(more: &str) -> Result<Vec<Problem>> {
    problems_beside(&format!("{START}{more}"), &[])
}

fn readable_key(problem: &Problem) -> &str {
    problem.key.as_str().rsplit_once('-').unwrap().0
}

#[test]
fn softmax_reads_with_a_stable_key() {
    let problems = problems_beside(SOFTMAX, &[]).unwrap();
    let [small, large] = &problems[..] else { panic!("{problems:?}") };
    assert_eq!(small.key, "softmax-rows64-cols1000-8e292d1ebdb2");
    assert_eq!((large.flops, large.bytes, large.calls), (5 * 4_096_000, 8 * 4_096_000, 1));
    assert_eq!(large.tensor("x").unwrap().layout, Layout::new(&[4096, 1000], &[1000, 1]));
    assert_eq!((large.origin.as_str(), large.outputs().count()), ("k:2", 1));
    assert!(SOFTMAX.lines().any(opens_a_table) && !opens_a_table("[kernel] launched"));
}

#[test]
fn shapes_dims_types_and_labels_combine() {
    let problems = problems(
        "shapes = [\n{ m = 1, n = [2, 3] },\n{ n = 5, m = 4 },\n]
        dims.twice = '2 * n'
        types.T = ['f16', 'f32']
        labels = { mode = 'a b', causal = true }
        when = \"n != 3 || T == 'f32'\"
        tensors.x = { type = 'T', shape = ['m', 'twice'] }",
    );
    let problems = problems.unwrap();
    let seen = problems
        .iter()
        .map(|problem| format!("{} {}", problem.origin, readable_key(problem).replace("-mode_a%20b-causal_1", "")));
    let expected = [
        "k:5 op-m1-n2-twice4-T_f16",
        "k:5 op-m1-n2-twice4-T_f32",
        "k:5 op-m1-n3-twice6-T_f32",
        "k:6 op-m4-n5-twice10-T_f16",
        "k:6 op-m4-n5-twice10-T_f32",
    ];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
    assert_eq!(problems[3].tensor("x").unwrap().data_type, DataType::F16);
}

#[test]
fn arguments_checks_and_amounts_reach_the_problem() {
    let problem = &problems(
        "dims.n = 8
        types.S = 'f16'
        calls = 'n * 2'
        flops = '2.5 * double(x.sizes[0])'
        precision = { multiply = 'tf32' }
        scalars.eps = { type = 'S', value = 0.1 }
        literals.HALF = 'n / 2'
        tensors.x = { type = 'f32', shape = ['n', 'HALF'], strides = [0, 2], literal_sizes = ['n'], literal_strides = [0] }
        tensors.sum = { type = 'f64', shape = [], access = 'read-write' }
        [check.y]
        terms = 'n'
        scale = 'magnitude'
        counts = 'lengths'
        factors = ['x']
        [check.sum]
        atol = 1",
    )
    .unwrap()[0];
    assert_eq!(problem.arguments.iter().map(Argument::name).collect::<Vec<_>>(), ["y", "x", "sum", "eps", "HALF"]);
    assert_eq!((problem.calls, problem.flops, problem.bytes), (16, 20, 16 + 16 + 2 * 8));
    assert_eq!(problem.scalar("eps").unwrap().value, Value::Float(0.0999755859375));
    assert_eq!(problem.precision.multiply, RSome(DataType::TF32));
    let x = problem.tensor("x").unwrap();
    assert_eq!((&x.layout, &x.literal_sizes[..]), (&Layout::new(&[8, 4], &[0, 2]), &[8][..]));
    let y = problem.check("y").unwrap();
    assert_eq!((y.terms, y.scale.clone(), y.factors[0].as_str()), (RSome(8), RSome("magnitude".into()), "x"));
    assert_eq!(y.counts, RSome("lengths".into()));
    assert_eq!(problem.check("sum").unwrap().atol, RSome(1.0));
}

#[test]
fn contents_are_read() {
    for (written, contents) in [
        ("type = 'f32', range = [-1, 0.5]", Contents::Uniform(-1.0, 0.5)),
        ("type = 'u8', range = [0, 256]", Contents::Uniform(0.0, 256.0)),
        ("type = 'i32', integers = [0, 'n - 1']", Contents::Integers(0, 7)),
        ("type = 'f32', normal = [0, 2]", Contents::Normal(0.0, 2.0)),
        ("type = 'f32', constant = -inf", Contents::Constant(f64::NEG_INFINITY.into())),
        ("type = 'f32', pattern = 'abs-sin'", Contents::Pattern(Pattern::AbsSin)),
    ] {
        let problems = problems(&format!("dims.n = 8\ntensors.x = {{ shape = [2], {written} }}")).unwrap();
        assert_eq!(problems[0].tensor("x").unwrap().contents, contents);
    }
}

#[test]
fn a_key_changes_with_the_work_and_nothing_else() {
    let key = |more: &str| problems(more).unwrap().remove(0).key;
    let tensors = ["'f32'", "'f16'", "'f32', strides = [2]", "'f32', range = [0, 1]", "'f32', access = 'read-write'"];
    let tensors = tensors.map(|rest| format!("tensors.x = {{ shape = [2], type = {rest} }}"));
    let others = ["", "literals.N = 1", "literals.N = 2", "scalars.s = { type = 'f32', value = 1 }"];
    let all = tensors.iter().map(String::as_str).chain(others).chain(["precision.multiply = 'tf32'"]);
    assert_eq!(all.map(key).collect::<HashSet<_>>().len(), 10);
    assert_eq!(key("calls = 5\nflops = 1\n[check.y]\nexact = true"), key(""));
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let x = |rest: &str| format!("tensors.x = {{ type = 'i8', shape = [2], {rest} }}");
    for (more, cause) in [
        ("flop = 1".into(), "k:4: unknown field `flop`, expected one of `op`"),
        ("\n[kernels]".into(), "k:5: unknown field `kernels`"),
        ("dims = [".into(), "k:4: "),
        ("dims.n = []".into(), "k:4: an empty list"),
        ("dims.n = ['1 +']".into(), "k:4: `1 +` is not an expression"),
        ("dims.n = -1".into(), "k:4: n: `-1` is -1; expected an integer"),
        ("dims.y = 1".into(), "k:3: y: `y` names two things"),
        ("dims.a-b = 1".into(), "k:4: a-b: a name has letters"),
        ("shapes = [{ m = 1 },\n{ n = 1 }]".into(), "k:5: every shape has to name the dims of the first: m"),
        ("types.T = ['f33']".into(), "k:4: unknown type `f33`"),
        ("when = false".into(), "k:4: `when` holds for no combination"),
        ("dims.n = [1, 0]\nflops = '1 / n'".into(), "(at n = 0)"),
        ("scalars.s = { type = 'f16', value = 1e6 }".into(), "k:4: s: f16 can't hold"),
        ("scalars.s = { type = 'T', value = 1 }".into(), "or a name under `types`"),
        (x("acess = 'write'"), "k:4: unknown field `acess`"),
        (x("strides = [1, 1]"), "k:4: x: 2 strides for 1 axes"),
        (x("literal_sizes = [3]"), "has to be the start of [2]"),
        (x("range = [1, 1]"), "it has to rise"),
        (x("range = [1, 2, 3]"), "a list of two"),
        (x("integers = [0, 128]"), "within i8"),
        (x("constant = 0.5"), "i8 can't hold `0.5`"),
        (x("constant = 1, pattern = 'index'"), "only one of"),
        (x("constant = 1, access = 'write'"), "it has no contents"),
        (x("expected = 'x.npy'"), "only an output has `expected`"),
        (x("access = 'read-write', expected = 'x.npy'"), "`x` is random"),
        (x("access = 'write', expected = 'x.npy'") + "\n[check.x]\nscale = 's'", "remove them from [check.x]"),
        ("[check.z]".into(), "k:4: z: no output has this name"),
        ("[check.y]\nfactors = ['y']".into(), "the factor `y` is no read-only tensor"),
        ("[check.y]\nexact = true\natol = 0.1".into(), "`exact` allows no tolerance"),
        ("[check.y]\ncounts = 'c'\nterms = 4".into(), "`counts` needs `scale`"),
        ("[check.y]\nrtol = nan".into(), "have to be finite"),
    ] {
        let error = problems(&more).unwrap_err();
        assert!(error.fault == Fault::Input && error.message.contains(cause), "{more}: {error}");
    }
}

#[test]
fn a_file_of_kernels_is_pointed_to_k() {
    assert!(problems_beside("[[kernel]]\nop = 'gemm'", &[]).unwrap_err().message.contains("pass it with -k"));
}

#[test]
fn too_many_combinations_are_refused_before_any_is_made() {
    let dims =
        |count| (0..count).map(|dim| format!("dims.d{dim} = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n")).collect::<String>();
    for more in [dims(30), dims(4) + "shapes = [{ m = 1 }, { m = 2 }]", dims(4) + "types.T = ['f32', 'f16']"] {
        assert!(problems(&more).unwrap_err().message.contains("more than 10000 combinations"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn every_combination_has_its_own_clean_key(
        sizes in proptest::collection::btree_set(0..1000u64, 1..4),
        words in proptest::collection::btree_set("[a =;:,%é-]{0,3}", 1..4),
    ) {
        let sizes = Vec::from_iter(sizes);
        let words = Vec::from_iter(words);
        let problems = problems(&format!("dims = {{ a = {sizes:?}, b = {sizes:?} }}\nlabels.w = {words:?}")).unwrap();
        let keys: HashSet<_> = problems.iter().map(|problem| &problem.key).collect();
        prop_assert_eq!(keys.len(), sizes.len() * sizes.len() * words.len());
        prop_assert!(keys.iter().all(|key| !key.contains(is_reserved)));
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_as_bad_input(place in 0..SOFTMAX.len(), junk in "[-0-9a\"\\[\\]{}=.,\n]{0,2}") {
        if let Err(error) = problems_beside(&[&SOFTMAX[..place], &junk, &SOFTMAX[place + 1..]].concat(), &[]) {
            prop_assert!(error.fault == Fault::Input && error.message.starts_with('k'), "{}", error);
        }
    }
}

#[test]
fn structure_changes_the_key_and_freedom_does_not() {
    let key = |keys: &str, more: &str| {
        problems(&format!("tensors.i = {{ type = 'i32', shape = [4], {keys} }}\n{more}")).unwrap().remove(0).key
    };
    let plain = key("integers = [0, 9]", "");
    assert_eq!(key("integers = [0, 9]", "[check.y]\nundefined = 'unwritten'\n[checker]"), plain);
    let keys = HashSet::from([
        plain,
        key("integers = [0, 9]", "[generator]\ntensors = ['i']"),
        key("distinct = [0, 9]", ""),
        key("offsets = [0, 9]", ""),
        key("offsets = [0, 9], lengths = [0, 4]", ""),
    ]);
    assert_eq!(keys.len(), 5);
}

#[test]
fn impossible_structure_and_freedom_are_refused() {
    let input = |keys: &str| format!("tensors.i = {{ type = 'i32', shape = [3, 4], {keys} }}");
    let indices = |keys: &str| format!("{}\n[check.i]\n{keys}", input("access = 'write'"));
    for (text, words) in [
        (
            input("distinct = [0, 9]"),
            "k:4: i: `distinct` has 10 numbers for 12 elements; widen its range, or add `per_row",
        ),
        (input("distinct = [0, 99], strides = [0, 1]"), "several indices in one place"),
        (input("offsets = [0, 10], lengths = [0, 3]"), "3 lengths from 0 to 3 can't add up to the 10"),
        (input("lengths = [0, 3]"), "`lengths` belongs to `offsets`"),
        (input("distinct = [0, 99]") + "\n[check.y]\nfactors = ['i']", "would break its structure"),
        ("[generator]".into(), "k:4: name the inputs"),
        ("[generator]\ntensors = ['y']".into(), "k:5: y: no input has this name"),
        ("[checker]\n[check.y]\natol = 1".into(), "only `undefined` applies"),
        ("[check.y]\nundefined = 'i < 3'".into(), "has to be a new C identifier"),
        ("[check.y]\nties = 'y'".into(), "isn't of an integer type"),
        (indices("ties = 'p'"), "give their `ties_shape`"),
        (indices("ties = 'p'\nties_shape = [4, 9]"), "run along the last axis of `p`"),
    ] {
        let error = problems(&text).unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
}
