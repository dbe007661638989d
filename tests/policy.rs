//! What a site requires and fixes holds, by whichever route a user tries to undo it.

use std::fs;

use crate::support::rig::Rig;
use crate::support::scripted::SCRIPTED;
use crate::support::{Outcome, Sandbox, json_lines, library, repository, row, statuses};

const USERS: &str = "kernmark/config.toml";

/// The sigmoid of `examples/sites`, at the site that has a policy.
fn training_site() -> Sandbox {
    let sandbox = Sandbox::new();
    for (from, to) in [("training.toml", "site.toml"), ("sigmoid.toml", "sigmoid.toml"), ("sigmoid.cu", "sigmoid.cu")] {
        sandbox.write(to, fs::read(repository(&format!("examples/sites/{from}"))).unwrap());
    }
    sandbox
}

/// A rig whose site has these lines too, from line 3 on.
fn rig_with(lines: &str) -> Rig {
    let rig = Rig::of_three();
    rig.write("site.toml", format!("{}\n{lines}", rig.read("site.toml")));
    rig
}

#[test]
fn no_flag_or_file_removes_or_loosens_the_examples_validators() {
    let sandbox = training_site();
    let refusal = |flags: &str, attempt: &str, line: u32| {
        let outcome = sandbox.kernmark(&format!("run sigmoid.toml --out out {flags}"));
        outcome.exits(2).says(attempt).says(&format!("site.toml:{line} "));
        assert!(!sandbox.path("out").exists());
    };
    sandbox.write("libmine.so", fs::read(library("kernmark_reference")).unwrap());
    for (flags, attempt, line) in [
        ("--without probabilities", "--without: `probabilities` can't be removed", 5),
        ("--without ./libmine.so", "`reference` can't be removed", 5),
        ("-p ./libmine.so", "-p: `reference` can't be replaced", 5),
        ("-p probabilities:tensor=x", "-p: probabilities:tensor=x is refused", 7),
        ("-p reference:atol=1", "reference:atol=1 is refused", 6),
        ("-p reference:rtol=1", "reference:rtol=1 is refused", 5),
        ("-p reference:tighten=0.01", "allow = [\"reference:tighten\"]", 5),
        ("--once", "--once would weaken", 5),
        ("--init 0..1", "--init would weaken", 5),
        ("--memory-limit 1", "--memory-limit would weaken", 5),
        ("--without reference --shard 1/2", "can't be removed", 5),
        ("--without reference --device cpu,cpu", "can't be removed", 5),
    ] {
        refusal(flags, attempt, line);
    }
    for (file, flags) in [(USERS, ""), ("project.toml", "--config project.toml")] {
        for (text, line) in [
            ("\nwithout = ['probabilities']", 5),
            ("allow = ['reference:ulp']\noptions.reference.ulp = 1e9", 5),
            ("\nfixed.reference.atol = 1", 6),
            ("[[rule]]\nwithout = ['reference']\nwhen.n = '> 1'", 5),
            ("[[rule]]\nwithout = ['probabilities']\nwhen.family = 'rat*'", 5),
        ] {
            sandbox.write(file, text);
            refusal(flags, &format!("{file}:2: "), line);
        }
        sandbox.write(file, "");
    }
}

#[test]
fn no_input_loosens_the_examples_validators() {
    let sandbox = training_site();
    let file = sandbox.read("sigmoid.toml");
    let declaring = file.replace("entry = \"rational\"", "entry = 'rational'\nprecision.multiply = 'bf16'");
    let reference = &file[file.find("[reference]").unwrap()..file.find("[[kernel]]").unwrap()];
    for (text, expected) in [
        (format!("{declaring}\n[check.p]\natol = 1"), ["passed", "failed"]),
        (file.replace(reference, ""), ["failed", "failed"]),
    ] {
        let (outcome, rows) =
            sandbox.write("sigmoid.toml", text).run("sigmoid.toml --syncs 1 -p reference:atol=1e-2,dump=failed");
        outcome.exits(1).says("which is no probability");
        assert_eq!(statuses(&rows), expected);
    }
    assert!(sandbox.read("out/results.jsonl").contains("site.toml:5 requires `reference`, which can't judge it"));

    let checker = "[checker]\nsource = 'lenient.cu'\nentry = 'check'\nnative = true";
    sandbox.write("lenient.cu", "void check(bool* p_wrong, const float* p) { p_wrong[0] = p[0] == 0; }");
    for (text, words) in [
        (format!("{file}\n[check.p]\nundefined = 'unwritten'"), "leaves elements of p undefined"),
        (format!("{file}\n[check.p]\nany_order = true"), "allows several answers for p"),
        (format!("{file}\n{checker}"), "leaves p to its own checker"),
        (file.replace(reference, "") + "reference = true", "makes one of its own variants the reference"),
    ] {
        let (outcome, rows) = sandbox.write("sigmoid.toml", text).run("sigmoid.toml");
        outcome.exits(1).says(words).says("site.toml:5 requires `reference` without `declared_bounds`");
        assert_eq!(statuses(&rows), ["skipped"; 2]);
    }

    // Without a tolerance of the site's, the input's would count.
    sandbox.write("site.toml", "require = ['reference']");
    let (outcome, rows) = sandbox.write("sigmoid.toml", format!("{file}\n[check.p]\natol = 0.01")).run("sigmoid.toml");
    outcome.exits(1).says("sigmoid.toml:2 states its own tolerance for p").says("site.toml:1 requires");
    assert_eq!(statuses(&rows), ["skipped"; 2]);
    sandbox.write("sigmoid.toml", format!("{file}\n[check.p]\nterms = 1000000000\nfactors = ['x']"));
    sandbox.run("sigmoid.toml").0.exits(1).says("states more `terms` for p than the inputs have elements");
    let (_, rows) = sandbox.write("sigmoid.toml", declaring).run("sigmoid.toml --syncs 1");
    assert_eq!(statuses(&rows), ["passed", "skipped"]);
    sandbox.write("site.toml", "require = ['reference:declared_bounds']");
    let (_, rows) =
        sandbox.write("sigmoid.toml", format!("{file}\n[check.p]\natol = 0.01")).run("sigmoid.toml --syncs 1");
    assert_eq!(statuses(&rows), ["passed"; 2]);
}

#[test]
fn a_kernel_file_does_not_replace_a_required_stock_reference() {
    let sandbox = Sandbox::new();
    let launch = "op = 'gemm'\nsource = 'k.cu'\nentry = 'k'\ngrid = [1]\nblock = [1]\nargs = ['d', 10.0]";
    sandbox.write("mine.toml", format!("[[kernel]]\n{launch}\n[reference]\n{launch}"));
    sandbox.write("k.cu", "").write("device.toml", "").write("site.toml", "require = ['reference:atol=1']");
    let (outcome, rows) = sandbox.run("gemm:m=8,n=8,k=8 -k mine.toml --device scripted:device.toml");
    outcome.exits(1).says("mine.toml:8 replaces the stock reference, and ");
    assert_eq!(row(&rows, "k")["status"], "skipped");
}

#[test]
fn an_option_that_an_input_asks_for_yields_to_the_policy() {
    let sandbox = Sandbox::new();
    let problem = "problem-identifier=Contraction_l_Ailk_Bljk_Cijk_Dijk\ntype=Float\nproblem-size=4,4,1,4";
    sandbox
        .write("client.ini", format!("{problem}\nprint-max=3\nbounds-check=GuardPageAll\n"))
        .write("script.toml", "");
    sandbox.write("site.toml", "require = ['memory', 'reference']\nallow = ['memory:strict']");
    let (outcome, _) = sandbox.run("client.ini -k cpu-gemm --device scripted:script.toml");
    outcome.says("reference:mismatches=3 has no effect, since ");
    let chain = sandbox.records("run")[0]["chain"].to_string();
    assert!(chain.contains("\"mismatches\":10") && chain.contains("\"strict\":1"), "{chain}");
}

#[test]
fn the_search_path_does_not_replace_a_required_plugin() {
    let sandbox = Sandbox::new();
    let plugins = || Outcome::of(sandbox.command("plugins --json").env("KERNMARK_PLUGIN_PATH", "first:second"));
    sandbox.write("first/libkernmark_memory.so", fs::read(library("kernmark_memory")).unwrap());
    assert!(plugins().exits(0).stdout.contains("first/libkernmark_memory.so"));
    sandbox.write("site.toml", "require = ['memory']");
    let listed = json_lines(&plugins().exits(0).stdout);
    let memory = listed.iter().find(|plugin| plugin["name"] == "memory").unwrap();
    assert!(!memory["origin"].to_string().contains("first/") && memory["required_by"].is_string(), "{memory}");
    assert_eq!(memory["options"][0]["fixed_by"], memory["required_by"]);

    sandbox.write("first/libsites.so", fs::read(library("kernmark_memory")).unwrap());
    sandbox.write("second/libsites.so", fs::read(library("kernmark_jsonl")).unwrap());
    sandbox.write("site.toml", "require = ['sites']");
    plugins().exits(2).says("could be first/libsites.so or second/libsites.so");
}

#[test]
fn a_policy_binds_only_later_layers_and_only_where_its_rule_holds() {
    let rig = rig_with(
        "require = ['v1']\nfixed.v2.more_runs = 1\nallow = ['v1:talks', '--once']
         [[rule]]\nwhen.op = 'other'\nrequire = ['v3']\n[[rule]]\nwhen.family = 'c'\noptions.v1.verdict = 'skip'",
    );
    let (outcome, rows) = rig.run("--without v3 -p v1:talks -p v2:more_runs=1,syncs=1");
    outcome.exits(0);
    assert_eq!(statuses(&rows), ["passed", "passed", "skipped"]);
    assert_eq!(rows[0]["policy"], "required v1\nfixed v2:more_runs=1");
    rig.run("--once").0.exits(0);
    rig.start("-p v2:more_runs=2").exits(2).says("site.toml:4 fixes that option");

    // Another validator's pass doesn't make up for the required one.
    assert_eq!(statuses(&rig_with("require = ['v1:verdict=abstain']").run("").1), ["failed"; 3]);
    for (text, words) in [
        ("allow = ['--seed']", "can't be allowed"),
        ("allow = ['v1:talks=no']", "takes no value"),
        ("allow = ['v1:tlaks']", "did you mean `talks`?"),
        ("when.op = 'wait'", "belongs to a rule"),
        ("rule = [{ when.k = '> 4k' }]", "comparison can't be read"),
        ("tags = { 'a b' = 1 }", "can't name a tag"),
    ] {
        rig_with(text).kernmark("plugins").exits(2).says("site.toml:3: ").says(words);
    }
}

#[test]
fn rules_match_the_device_the_dims_and_the_solution() {
    for (when, failed) in [
        ("arch = 'scripted', n = '>= 4, < 5'", "abc"),
        ("arch = 'gfx942'", ""),
        ("n = ['> 4', 3]", ""),
        ("family = ['b', 'z']", "b"),
        ("solution = '[ac]', n = 4", "ac"),
    ] {
        let rig = rig_with(&format!("[[rule]]\nwhen = {{ {when} }}\noptions.v1.verdict = 'fail'"));
        let (outcome, rows) = rig.run("");
        assert_eq!(outcome.stderr, "");
        let names = ["a", "b", "c"].into_iter().filter(|name| row(&rows, name)["status"] == "failed");
        assert_eq!(names.collect::<String>(), failed, "{when}");
    }

    // A validator that is created late gets every event, and sees no other solution, not even in the race.
    let rig = Rig::new(&[("a", 10.0), ("b", 10.0)]);
    rig.write(USERS, "without = ['v3']");
    rig.run("").0.exits(0);
    rig.write(USERS, "without = ['v3']\n[[rule]]\nwhen.solution = 'b'\nadd = ['v3']");
    fs::remove_file(rig.path("out/worker.txt")).unwrap();
    rig.start("--resume").exits(0);
    assert_eq!(rig.records("result").len(), 3, "only `b` is measured again");
    let lines = rig.lines_of("v3");
    let events: Vec<_> = lines.iter().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(events[..4], ["new", "pre_benchmark_run", "pre_problem", "pre_solution"]);
    assert!(events.ends_with(&["post_problem", "post_benchmark_run", "finalize"]), "{lines:?}");
    let batches = |validator| rig.lines_of(validator).iter().filter(|line| *line == "pre_batch").count();
    assert!(batches("v3") < batches("v1"), "{lines:?}");
}

#[test]
fn results_from_before_the_policy_are_measured_again_or_left_out() {
    let sandbox = Sandbox::new();
    sandbox.script("", "dims.n = [1, 2]", "", "10");
    let run = |flags: &str| sandbox.kernmark(&format!("run {SCRIPTED} -p jsonl -p find-db:path=db.txt {flags}"));
    for out in ["old", "resumed"] {
        run(&format!("--out {out}")).exits(0);
    }
    sandbox.write("site.toml", "require = ['reproducibility']");
    sandbox.kernmark("merge old --out merged").exits(2).says("wasn't checked under the policy of ");
    run("--out new --skip-known").exits(0).says("0 of 2 problems are skipped");
    sandbox.kernmark("merge old new --out both").exits(0);

    let key = sandbox.json_lines("old/results.jsonl")[0]["problem"].clone();
    run(&format!("--out resumed --resume --problem {key}")).exits(2).says("is left out");
    let rows = sandbox.json_lines("resumed/results.jsonl");
    assert!(rows.len() == 1 && rows[0]["policy"] == "required reproducibility", "{rows:?}");
}

#[test]
fn a_validators_values_reach_every_table() {
    let sandbox = training_site();
    let reporters = "-p markdown -p junit -p t4 -p google-benchmark -p html -p csv:values=lowest,launches";
    let (outcome, _) = sandbox.run(&format!("sigmoid.toml --syncs 1 -p console:values=rule {reporters}"));
    outcome.says("rule       lowest").says("stated  -");
    for (file, text) in [
        ("summary.md", "| winner | `lowest` |\n|---|--:|--:|--:|--:|---|---|\n"),
        ("summary.md", "e-3` |\n"),
        ("results.csv", ",validator_values,commit,dirty,host,tags,lowest,launches\n"),
        ("results.csv", "lowest=-0.00"),
        ("junit.xml", "<property name=\"lowest\" value=\"-0.00"),
        ("t4.json", "\"name\":\"lowest\""),
        ("google-benchmark.json", "\"lowest\":"),
        ("report.html", "\"columns\":[\"lowest\"]"),
    ] {
        let report = sandbox.read(&format!("out/{file}"));
        assert!(report.contains(text), "no `{text}` in {file}: {report}");
    }
}
