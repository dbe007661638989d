//! The convolution reference agrees with the definition, and the stock kernels and cuDNN with the reference.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::support::{Sandbox, json_lines, repository, row};

const DIRECTIONS: [&str; 3] = ["forward", "backward_data", "backward_weights"];

/// The families that passed on each problem. Nothing may fail.
fn passing(sandbox: &Sandbox, problems: &[String], options: &str) -> Vec<(String, BTreeSet<String>)> {
    let (outcome, rows) = sandbox.run(&format!("{} --syncs 1 {options}", problems.join(" ")));
    outcome.exits(0);
    let text = |value: &Json| value.as_str().unwrap().to_owned();
    let families = |rows: &[Json]| {
        let passed = rows.iter().filter(|row| row["status"] == "passed");
        (text(&rows[0]["problem"]), passed.map(|row| text(&row["family"])).collect())
    };
    rows.chunk_by(|a, b| a["problem"] == b["problem"]).map(families).collect()
}

fn each_direction(keys: &str) -> [String; 3] {
    DIRECTIONS.map(|direction| format!("conv:{keys},direction={direction}"))
}

/// A random convolution. Its channels stay within one kind of tile, so that few binaries serve all.
struct Case {
    keys: String,
    /// Pad, stride and dilation, for each of depth, height and width.
    windows: [[usize; 3]; 3],
}

impl Case {
    fn draw(chance: &mut fastrand::Rng, is_3d: bool) -> Self {
        let [n, groups] = [(); 2].map(|()| chance.usize(1..=3));
        let [c, k] = [(); 2].map(|()| groups * chance.usize(4..12));
        let kind = if is_3d { "type=bf16,layout=NDHWC" } else { "type=f32" };
        let mut case = Self { keys: format!("{kind},n={n},c={c},k={k},groups={groups}"), windows: [[0, 1, 1]; 3] };
        for (index, a) in ["d", "h", "w"].into_iter().enumerate().skip(usize::from(!is_3d)) {
            let [filter, pad, stride, dilation] = [1..=3, 0..=2, 1..=4, 1..=3].map(|range| chance.usize(range));
            let size = (dilation * (filter - 1)).saturating_sub(2 * pad) + chance.usize(1..if is_3d { 5 } else { 20 });
            case.keys +=
                &format!(",{a}={size},filter_{a}={filter},pad_{a}={pad},stride_{a}={stride},dilation_{a}={dilation}");
            case.windows[index] = [pad, stride, dilation];
        }
        case
    }

    /// Adds every term to the element of the tensor `written` that it belongs to.
    fn by_definition(&self, tensors: &[Array; 3], written: usize) -> Vec<f64> {
        let [x, w, y] = tensors;
        let (mut sums, per_group) = (vec![0.0; tensors[written].values.len()], w.shape[0] / (x.shape[1] / w.shape[1]));
        let filter = w.values.len() / w.shape[0];
        for (in_y, tap) in (0..y.values.len()).flat_map(|in_y| (0..filter).map(move |tap| (in_y, tap))) {
            let out = y.coordinates(in_y);
            let (in_w, mut in_x) = (out[1] * filter + tap, Some(out[0]));
            let tap = w.coordinates(in_w);
            for axis in 1..5 {
                let along = match axis {
                    1 => Some(out[1] / per_group * w.shape[1] + tap[1]),
                    _ => {
                        let [pad, stride, dilation] = self.windows[axis - 2];
                        (out[axis] * stride + tap[axis] * dilation).checked_sub(pad).filter(|&at| at < x.shape[axis])
                    }
                };
                in_x = in_x.zip(along).map(|(outer, along)| outer * x.shape[axis] + along);
            }
            if let Some(in_x) = in_x {
                let places = [in_x, in_w, in_y];
                let factor = |which: usize| tensors[which % 3].values[places[which % 3]];
                sums[places[written]] += factor(written + 1) * factor(written + 2);
            }
        }
        sums
    }
}

struct Array {
    shape: Vec<usize>,
    values: Vec<f64>,
}

impl Array {
    fn read(sandbox: &Sandbox, key: &str, name: &str) -> Self {
        let bytes = std::fs::read(sandbox.path(&format!("out/dump/{key}/conv-direct/draw-0/{name}.npy"))).unwrap();
        let file = || npyz::NpyFile::new(&bytes[..]).unwrap();
        let narrow = || file().into_vec::<f32>().unwrap().into_iter().map(f64::from).collect();
        let shape = file().shape().iter().map(|&size| size as usize).collect();
        Self { shape, values: file().into_vec().unwrap_or_else(|_| narrow()) }
    }

    fn coordinates(&self, mut index: usize) -> [usize; 5] {
        let mut coordinates = [0; 5];
        for axis in (0..5).rev() {
            (coordinates[axis], index) = (index % self.shape[axis], index / self.shape[axis]);
        }
        coordinates
    }
}

fn stock() -> BTreeSet<String> {
    ["conv-direct", "conv-implicit-gemm"].map(String::from).into()
}

#[test]
fn the_reference_follows_the_definition_and_the_kernels_the_reference() {
    let (sandbox, mut chance) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let cases: Vec<_> = (0..10).map(|index| Case::draw(&mut chance, index % 2 == 1)).collect();
    let problems: Vec<_> = cases.iter().flat_map(|case| each_direction(&case.keys)).collect();
    let passed = passing(&sandbox, &problems, "-p reference:dump=all -p memory:strict=true --without cudnn");
    assert_eq!(passed.len(), problems.len());
    for (index, (key, families)) in passed.iter().enumerate() {
        assert_eq!(*families, stock(), "{key}");
        let (names, written) = (["x", "w", "y"], [2, 0, 1][index % 3]);
        let sums = cases[index / 3].by_definition(&names.map(|name| Array::read(&sandbox, key, name)), written);
        let expected = Array::read(&sandbox, key, &format!("{}.expected", names[written])).values;
        assert!(sums.iter().zip(&expected).all(|(sum, expected)| (sum - expected).abs() < 1e-12), "{key}");
    }
}

#[test]
fn a_long_weight_gradient_is_cut_up_and_a_large_output_checked_in_pieces() {
    let long = "conv:n=9,c=4,k=5,h=40,w=40,filter=3,pad=1,direction=wgrad".to_owned();
    let large = "conv:n=32,c=1,k=16,h=40,w=40,filter=1".to_owned();
    let passed = passing(&Sandbox::new(), &[long, large], "--memory-limit 12 --without cudnn");
    assert!(passed.len() == 2 && passed.iter().all(|(_, families)| *families == stock()), "{passed:?}");
}

#[test]
fn winograd_passes_only_if_it_declares_its_amplification_and_is_right() {
    let line =
        format!("conv:n=1,c=64,k=8,h=18,w=18,filter=3 -k {} --syncs 1", repository("tests/gallery/winograd.toml"));
    let (outcome, rows) = Sandbox::new().run(&format!("{line} --seed 1 --without cudnn"));
    outcome.exits(1).says("512× roundings");
    for (fault, status) in [("none", "passed"), ("undeclared", "failed"), ("loses", "failed"), ("rounds", "failed")] {
        assert_eq!(row(&rows, &format!("winograd.FAULT-{fault}"))["status"], status, "{fault}");
    }
    let (_, rows) = Sandbox::new().run(&format!("{line} --only '*-none' -p reference:reduced_precision=false"));
    assert!(rows[0]["reason"].as_str().unwrap().contains("amplifies its roundings 512 times"), "{rows:?}");
}

#[test]
fn every_source_gives_the_same_problem() {
    let (sandbox, key) = (Sandbox::new(), "4-3-6-3x2-6-8-5-2-0x1-2x1-1x1-0-NHWC-NHWC-NHWC-FP16-B_g2");
    let flags = "-n 2 -c 6 -H 8 -W 5 -k 4 -y 3 -x 2 -q 1 -u 2 -g 2 -F 2 -I NHWC -f NHWC -O NHWC";
    sandbox.write("log.txt", format!("MIOpenDriver convfp16 {flags}\n")).write("a.fdb.txt", format!("{key}=A:1,0,B\n"));
    sandbox.write("layers.csv", "id,N,C,H,W,K,R,S,pad_w,stride_h,groups,pass\n1,2,6,8,5,4,3,2,1,2,2,dgrad\n");
    let transposed = "conv:n=2,c=4,h=3,w=6,k=6,filter=3,filter_w=2,pad_w=1,stride_h=2,groups=2,transposed=true,\
                      output_pad_h=1,type=half,layout=channels_last";
    let line = format!("problems --json log.txt a.fdb.txt layers.csv {transposed} {key} -p table:type=f16,layout=NHWC");
    let problems = json_lines(&sandbox.kernmark(&line).exits(0).stdout);
    assert_eq!(problems.iter().map(|problem| problem["key"].as_str().unwrap()).collect::<Vec<_>>(), [key; 5]);
}

#[test]
fn a_bad_convolution_is_refused_with_its_cause() {
    for (keys, cause) in [
        ("pad=1", "`filter` or `filter_h` needs a value"),
        ("filter=9", "along h the filter spans 9, and the padded input only 8"),
        ("filter=3,groups=3", "3 groups must divide both c = 4 and k = 4"),
        ("filter=3,stride_w=0", "stride_w is 0"),
        ("filter=3,filter_d=3", "`d` needs a value"),
        ("filter=3,type=f64", "use f32, f16 or bf16"),
        ("filter=3,output_pad=1", "needs `transposed=true`"),
        ("filter=3,transposed=true,pad=5", "pad_h leaves nothing of the output"),
        ("filter=3,direction=up", "unknown direction `up`"),
        ("filter=1,d=1e9,pad_h=5e8,pad_w=5e8", "more than 2^64 flops"),
    ] {
        Sandbox::new().kernmark(&format!("problems conv:n=1,c=4,k=4,h=8,w=8,{keys}")).exits(2).says(cause);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU, and cuDNN"]
fn every_type_layout_and_direction_passes_on_a_gpu() {
    let shapes = [
        "n=8,c=64,k=136,h=28,w=30,filter=3,pad=1",
        "n=3,c=6,k=10,h=17,w=9,filter_h=3,filter_w=2,pad=2,stride=2,dilation_h=3,groups=2",
        "n=2,c=32,k=32,h=14,w=14,filter=5,pad=2,groups=32",
        "n=2,c=8,k=24,d=5,h=6,w=7,filter=3,pad=1,stride=2,transposed=true,output_pad=1",
    ];
    let passes = |kind| {
        let problems = shapes.map(|shape| each_direction(&format!("{shape},{kind}"))).concat();
        for (key, families) in passing(&Sandbox::new(), &problems, "--device cuda:0 -p cudnn:engines=20") {
            assert!(families.is_superset(&stock()) && families.contains("cudnn"), "{key}: {families:?}");
        }
    };
    let kinds = ["type=f32", "type=f32,layout=NHWC", "type=f16", "type=f16,layout=NHWC", "type=bf16,layout=NHWC"];
    std::thread::scope(|scope| kinds.into_iter().for_each(|kind| drop(scope.spawn(move || passes(kind)))));
}

#[test]
#[ignore = "needs an NVIDIA GPU of sm_90"]
fn the_hopper_kernel_passes_in_every_layout_and_is_reproducible() {
    let shapes = [
        // Several tiles for each block, and more steps than stages.
        "n=40,c=72,k=136,h=28,w=30,filter=3,pad=1",
        // Pointwise, with planes that are aligned to 16, 8 and 2 bytes.
        "n=5,c=140,k=66,h=6,w=12,filter=1,groups=2",
        "n=3,c=72,k=136,h=14,w=14,filter=1",
        "n=9,c=200,k=68,h=7,w=7,filter=1",
        "n=2,c=3,k=64,h=37,w=40,filter=7,pad=3,stride=2",
        "n=3,c=10,k=14,h=17,w=9,filter_h=3,filter_w=2,pad=2,stride=2,dilation_h=3,groups=2",
        "n=2,c=16,k=48,d=5,h=6,w=7,filter=3,pad=1,stride=2,groups=2",
        // The longest filter.
        "n=1,c=1,k=1,h=1,w=50,filter_h=1,filter_w=61,pad_w=20",
    ];
    let kinds = ["type=bf16", "type=f16,layout=NHWC", "type=bf16,x_layout=NHWC"];
    let keys = kinds.iter().flat_map(|kind| shapes.map(|shape| format!("{shape},{kind}")));
    let problems: Vec<_> = keys.flat_map(|keys| each_direction(&keys).into_iter().take(2)).collect();
    let options = "--device cuda:0 -k conv-wgmma --without cudnn -p reproducibility:required";
    let passed = passing(&Sandbox::new(), &problems, options);
    assert_eq!(passed.len(), problems.len());
    assert!(passed.iter().all(|(_, families)| families.contains("conv-wgmma")), "{passed:?}");
}

#[test]
#[ignore = "needs an NVIDIA GPU with 64 GiB"]
fn tensors_of_over_2_to_the_32_elements_pass_on_a_gpu() {
    let problems = each_direction("n=65,c=16,k=2,h=2048,w=2048,filter=2,stride=2,type=bf16");
    let passed = passing(&Sandbox::new(), &problems, "--device cuda:0 --without cudnn");
    assert!(passed.len() == 3 && passed.iter().all(|(_, families)| *families == stock()), "{passed:?}");
}
