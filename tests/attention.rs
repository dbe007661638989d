//! Attention's reference agrees with the definition. Right kernels pass, and wrong ones fail, with no option given.

use serde_json::Value as Json;

use crate::support::{Sandbox, json_lines, repository, row};

const STOCK: &str = "attention-online";
/// With these sizes, few binaries serve all problems.
const HEADS: &str = "heads=4,kv_heads=2,head_dim=24,v_dim=16";

/// Writes `gallery.toml` with those modes of `gallery/attention.cu` that `is_wanted` accepts, and returns their names.
fn write_gallery(sandbox: &Sandbox, is_wanted: impl Fn(&str) -> bool) -> Vec<&'static str> {
    let (_, list) = include_str!("gallery/attention.cu").split_once("enum Mode {").unwrap();
    let modes = list.split_once(",\n}").unwrap().0.split(',').map(str::trim);
    let mut file = format!(
        "[defaults]\nop = 'attention'\nsupports = ['varlen', 'paged']\nsource = '{}'\ninclude = ['{}']\n\
         entry = 'gallery'\ngrid = ['q_len', 'heads', 'batch']\nblock = [1]\n",
        repository("tests/gallery/attention.cu"),
        repository("kernels/attention"),
    );
    let mut names = Vec::new();
    for (mode, name) in modes.enumerate().filter(|(_, name)| is_wanted(name)) {
        file += &format!("[[kernel]]\nname = '{name}'\nargs = ['arguments', {mode}]\n");
        names.push(name);
    }
    sandbox.write("gallery.toml", file);
    names
}

fn assert_verdicts(keys: &str, options: &str, is_wanted: impl Fn(&str) -> bool) {
    let sandbox = Sandbox::new();
    let names = write_gallery(&sandbox, is_wanted);
    let (_, rows) = sandbox.run(&format!("attention:{keys} -k gallery.toml --syncs 1 {options}"));
    assert!(!names.is_empty());
    for name in names {
        let row = row(&rows, name);
        assert_eq!(row["status"], if name.starts_with("right") { "passed" } else { "failed" }, "{row:#}");
    }
}

#[test]
fn right_kernels_pass_and_wrong_ones_fail_under_a_causal_mask() {
    // A sum of so few terms loses little in 16 bits.
    assert_verdicts(&format!("{HEADS},q_len=20+1+9,kv_len=52+3+40,causal=true,type=f16"), "", |name| {
        name != "wrong_narrow_sums"
    });
}

#[test]
fn one_lost_key_or_one_wrong_page_is_found_in_a_long_cache() {
    let wanted =
        ["right_unfused", "wrong_one_key_too_many", "wrong_one_key_too_few", "wrong_page", "wrong_narrow_sums"];
    assert_verdicts(&format!("{HEADS},batch=2,q_len=1,kv_len=16379,page_size=16"), "", |name| wanted.contains(&name));
}

#[test]
fn advice_on_the_bound_names_an_option_since_no_file_has_the_check() {
    let sandbox = Sandbox::new();
    // With one key, the result is that key's value.
    let source = "__global__ void near(OUT_TYPE* out, const V_TYPE* v) {
        out[threadIdx.x] = v[threadIdx.x] * (threadIdx.x % 8 ? 1 : 1.04f);
    }";
    let kernel = "[[kernel]]\nop = 'attention'\nsource = 'near.cu'\nentry = 'near'\ngrid = [1]\nblock = [64]";
    sandbox.write("near.cu", source).write("near.toml", kernel);
    let run = |options| sandbox.verdicts(&format!("attention:heads=1,kv_len=1,d=64 -k near.toml --syncs 1 {options}"));
    run("").fails("near", "state a wider bound with `-p reference:atol=A,rtol=R`");
    run("-p reference:atol=0,rtol=0.05").passes("near");
    run("-p reference:atol=1e30").gives("near", "unchecked", "narrow it with `-p reference:");
}

/// The tensors that the stock kernel has had on one problem.
struct Dump<'a> {
    sandbox: &'a Sandbox,
    row: &'a Json,
}

struct Array {
    shape: Vec<usize>,
    values: Vec<f64>,
}

/// The elements of a .npy file, if they are of the type `T`.
fn numbers<T: npyz::Deserialize + Into<f64>>(bytes: &[u8]) -> Option<Vec<f64>> {
    Some(npyz::NpyFile::new(bytes).ok()?.into_vec::<T>().ok()?.into_iter().map(T::into).collect())
}

impl Dump<'_> {
    fn array(&self, name: &str) -> Array {
        // A folder whose name differs from its key ends in a hash.
        let start = self.sandbox.path("out/dump").join(self.row["problem"].as_str().unwrap().replace('+', "_"));
        let pattern = format!("{}*/{STOCK}/draw-0/{name}.npy", glob::Pattern::escape(start.to_str().unwrap()));
        let bytes = std::fs::read(glob::glob(&pattern).unwrap().next().unwrap().unwrap()).unwrap();
        let values = numbers::<f64>(&bytes)
            .or_else(|| numbers::<f32>(&bytes))
            .or_else(|| numbers::<npyz::half::f16>(&bytes))
            .or_else(|| numbers::<i32>(&bytes));
        let shape = npyz::NpyFile::new(&bytes[..]).unwrap().shape().iter().map(|&size| size as usize).collect();
        Array { shape, values: values.unwrap() }
    }

    /// The largest difference between the reference and the definition.
    fn largest_error(&self, is_causal: bool) -> f64 {
        let [q, k, v, out] = ["q", "k", "v", "out.expected"].map(|name| self.array(name));
        let [q_starts, k_starts] = ["cu_seqlens_q", "cu_seqlens_k"].map(|name| self.array(name));
        let table = (self.row["dims"]["page_size"] != 0).then(|| self.array("block_table"));
        let mut errors = Vec::new();
        for sequence in 0..q_starts.values.len() - 1 {
            let queries = q_starts.places(sequence, &q);
            let mut keys = k_starts.places(sequence, &k);
            if let Some(table) = &table {
                let page = |key| table.values[sequence * table.shape[1] + key / k.shape[2]] as usize;
                keys = (0..keys.len()).map(|key| (page(key), key % k.shape[2])).collect();
            }
            for head in 0..q.shape[1] {
                let kv_head = head * k.shape[1] / q.shape[1];
                for (index, &query) in queries.iter().enumerate() {
                    let seen = if is_causal { &keys[..=keys.len() - queries.len() + index] } else { &keys };
                    let rows = |array| seen.iter().map(move |&key| Array::row(array, key, kv_head)).collect::<Vec<_>>();
                    let defined = attend(q.row(query, head), &rows(&k), &rows(&v));
                    errors.extend(defined.iter().zip(out.row(query, head)).map(|(one, other)| (one - other).abs()));
                }
            }
        }
        assert!(errors.len() == out.values.len() && errors.iter().all(|error| error.is_finite()));
        errors.into_iter().fold(0.0, f64::max)
    }
}

impl Array {
    fn row(&self, (outer, position): (usize, usize), head: usize) -> &[f64] {
        &self.values[((outer * self.shape[1] + head) * self.shape[2] + position) * self.shape[3]..][..self.shape[3]]
    }

    /// Reads this as the sequences' starts, and gives the first and third index of each token of one sequence.
    fn places(&self, sequence: usize, tensor: &Self) -> Vec<(usize, usize)> {
        let tokens = self.values[sequence] as usize..self.values[sequence + 1] as usize;
        tokens.map(|token| (token / tensor.shape[2], token % tensor.shape[2])).collect()
    }
}

fn attend(q: &[f64], keys: &[&[f64]], values: &[&[f64]]) -> Vec<f64> {
    let score = |k: &[f64]| q.iter().zip(k).map(|(q, k)| q * k).sum::<f64>() / (q.len() as f64).sqrt();
    let weights: Vec<_> = keys.iter().map(|k| score(k).exp()).collect();
    let weighted = |d: usize| weights.iter().zip(values).map(|(weight, v)| weight * v[d]).sum::<f64>();
    (0..values[0].len()).map(|d| weighted(d) / weights.iter().sum::<f64>()).collect()
}

#[test]
fn the_reference_follows_the_definition_and_the_stock_kernel_the_reference() {
    let cases = [
        "type=f16,batch=2,q_len=17,kv_len=140,causal=true",
        "type=f16,batch=2,q_len=9,kv_len=1,layout=bshd,kv_layout=bhsd",
        "type=f16,kv_len=1+20+3,causal=true",
        "q_len=1,kv_len=300+1+16,page_size=16",
        "q_len=2+5,kv_len=9+31,page_size=3,causal=true",
    ];
    let problems = cases.map(|keys| format!("attention:{HEADS},{keys}")).join(" ");
    let sandbox = Sandbox::new();
    let (outcome, rows) = sandbox.run(&format!("{problems} --syncs 1 -p reference:dump=all --without cudnn"));
    outcome.exits(0);
    assert_eq!(rows.len(), cases.len());
    for (keys, row) in cases.iter().zip(&rows) {
        assert!(row["status"] == "passed" && row["rule"] == "derived", "{row:#}");
        let error = Dump { sandbox: &sandbox, row }.largest_error(keys.contains("causal"));
        assert!(error < 1e-5, "{keys}: {error}");
    }
}

#[test]
fn a_table_gives_attention_unless_it_also_fits_a_gemm() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "name,B,num_heads,num_kv_heads,seq_len,head_dim,is_causal\nx,2,8,2,100+37,64,True\n");
    sandbox.write("gemm.csv", "m,n,k,heads,head_dim,seq_len\n1,2,3,8,64,128\n");
    let problems = json_lines(&sandbox.kernmark("problems --json a.csv gemm.csv -p table:type=f16").exits(0).stdout);
    let keys: Vec<_> = problems.iter().map(|problem| problem["key"].as_str().unwrap()).collect();
    assert_eq!(keys, ["attention-f16-b2-h8x2-q100+37-kv100+37-d64-causal-bshd", "gemm-f16-NN-1x2x3"]);
    sandbox.write("window.csv", "heads,head_dim,seq_len,window_size\n8,64,128,32\n");
    sandbox.kernmark("problems window.csv").exits(2).says("`window_size`");
}

#[test]
#[ignore = "needs an NVIDIA GPU, and cuDNN"]
fn cudnn_and_the_stock_kernel_pass_at_every_length_on_a_gpu() {
    let cases = [
        "q_len=1,kv_len=1",
        "kv_len=2,causal=true",
        "batch=3,kv_len=129,layout=bshd,type=f16",
        "q_len=100,kv_len=1000,causal=true",
        "kv_len=16384,causal=true",
        "kv_len=16384,type=f16",
        "q_len=1,kv_len=16384",
        "kv_len=1+700+64+129,causal=true",
        "batch=8,q_len=1,kv_len=1..16384,page_size=16",
        "q_len=5+64,kv_len=999+64,page_size=64,causal=true,type=f16",
    ];
    let problems = cases.map(|keys| format!("attention:heads=4,kv_heads=2,head_dim=128,{keys}")).join(" ");
    let (outcome, rows) = Sandbox::new().run(&format!("{problems} --device cuda:0 --syncs 1"));
    outcome.exits(0);
    let passed = |name| rows.iter().filter(|row| row["solution"] == name && row["status"] == "passed").count();
    assert_eq!([passed(STOCK), passed("cudnn.default")], [cases.len(); 2], "{}\n{}", outcome.stdout, outcome.stderr);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn right_kernels_pass_and_wrong_ones_fail_at_16384_keys_on_a_gpu() {
    assert_verdicts(&format!("{HEADS},q_len=256,kv_len=16384,causal=true"), "--device cuda:0 --without cudnn", |_| {
        true
    });
}
