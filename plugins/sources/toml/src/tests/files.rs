//! Inputs and expected outputs from files.

use kernmark_plugin_api::Tensor;

use super::*;

const ONE_TO_SIX: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];

fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{:117}\n", format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}"));
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn f32_npy(values: [f32; 6]) -> Vec<u8> {
    npy("<f4", false, "2, 3", values.map(f32::to_le_bytes).as_flattened())
}

/// A bf16 matrix `w.0` of 1 to 6, after an `x` of six bytes.
fn safetensors() -> Vec<u8> {
    let header = r#"{"x":{"dtype":"BOOL","shape":[2,3],"data_offsets":[0,6]},
        "w.0":{"dtype":"BF16","shape":[2,3],"data_offsets":[6,18]}}"#;
    let matrix = ONE_TO_SIX.map(|value| ((value.to_bits() >> 16) as u16).to_le_bytes());
    [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), &[1, 0, 1, 0, 1, 1], matrix.as_flattened()].concat()
}

/// The problem with a 2 by 3 tensor `x`, beside a file that has either extension.
fn problem(keys: &str, file: Vec<u8>) -> Result<Problem> {
    let text = format!("{START}dims.n = 3\ntensors.x = {{ shape = [2, 'n'], {keys} }}");
    Ok(problems_beside(&text, &[("3.npy", file.clone()), ("a.safetensors", file)])?.remove(0))
}

fn tensor(keys: &str, file: Vec<u8>) -> Tensor {
    problem(keys, file).unwrap().tensor("x").unwrap().clone()
}

fn numbers(bytes: &[u8], data_type: DataType) -> Vec<f64> {
    bytes
        .chunks(data_type.bytes() as usize)
        .map(|element| data_type.decode(element).unwrap().as_f64().unwrap())
        .collect()
}

fn contents(keys: &str, file: Vec<u8>) -> Vec<f64> {
    let Tensor { contents: Contents::Data(bytes), data_type, .. } = tensor(keys, file) else { panic!("no data") };
    numbers(&bytes, data_type)
}

#[test]
fn every_order_and_exact_type_gives_the_same_tensor() {
    for (keys, file) in [
        ("type = 'f32', file = '{n}.npy'", f32_npy(ONE_TO_SIX)),
        ("type = 'bf16', file = '3.npy'", f32_npy(ONE_TO_SIX)),
        ("type = 'i32', file = '3.npy'", npy("|u1", true, "2, 3", &[1, 4, 2, 5, 3, 6])),
        ("type = 'i16', file = '3.npy'", npy(">i2", false, "2, 3", &[0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6])),
        ("type = 'f64', file = 'a.safetensors:w.0'", safetensors()),
    ] {
        assert_eq!(contents(keys, file), ONE_TO_SIX.map(f64::from), "{keys}");
    }
    assert_eq!(contents("type = 'u8', file = 'a.safetensors'", safetensors()), [1.0, 0.0, 1.0, 0.0, 1.0, 1.0]);
}

#[test]
fn data_follows_the_strides() {
    let strided = contents("type = 'f32', strides = [1, 3], file = '3.npy'", f32_npy(ONE_TO_SIX));
    assert_eq!(strided, [1.0, 4.0, 0.0, 2.0, 5.0, 0.0, 3.0, 6.0]);
    let repeated = contents("type = 'f32', strides = [0, 1], file = '3.npy'", f32_npy([1.0, 2.0, 3.0, 1.0, 2.0, 3.0]));
    assert_eq!(repeated, [1.0, 2.0, 3.0]);
}

#[test]
fn safetensors_8_bit_floats_are_read() {
    for (dtype, data_type, bytes) in [
        ("F8_E4M3", "e4m3", [0x38, 0x40, 0x44, 0x48, 0x4a, 0x4c]),
        ("F8_E5M2", "e5m2", [0x3c, 0x40, 0x42, 0x44, 0x45, 0x46]),
        ("F8_E4M3FNUZ", "e4m3fnuz", [0x40, 0x48, 0x4c, 0x50, 0x52, 0x54]),
        ("F8_E5M2FNUZ", "e5m2fnuz", [0x40, 0x44, 0x46, 0x48, 0x49, 0x4a]),
    ] {
        let header = format!(r#"{{"x":{{"dtype":"{dtype}","shape":[2,3],"data_offsets":[0,6]}}}}"#);
        let file = [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), &bytes].concat();
        for wanted in [data_type, "f32"] {
            let read = contents(&format!("type = '{wanted}', file = 'a.safetensors'"), file.clone());
            assert_eq!(read, ONE_TO_SIX.map(f64::from), "{dtype} as {wanted}");
        }
    }
}

#[test]
fn an_expected_output_is_widened() {
    let x = tensor("type = 'f16', access = 'write', strides = [1, 2], expected = '3.npy'", f32_npy(ONE_TO_SIX));
    assert_eq!(numbers(&x.expected.unwrap(), DataType::F64), [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
}

#[test]
fn the_key_follows_the_data_rather_than_the_file() {
    let key = |file: &str, bytes| problem(&format!("type = 'f32', file = '{file}'"), bytes).unwrap().key;
    assert_eq!(key("3.npy", f32_npy(ONE_TO_SIX)), key("a.safetensors:w.0", safetensors()));
    assert_ne!(key("3.npy", f32_npy(ONE_TO_SIX)), key("3.npy", f32_npy([1.0; 6])));
}

#[test]
fn a_file_that_does_not_fit_is_refused() {
    let input = "type = 'f32', file = '3.npy'";
    let odd = [(1u64 << 53) + 1; 6].map(u64::to_le_bytes);
    for (keys, file, cause) in [
        (input, npy("<f4", false, "3, 2", &[0; 24]), "k:5: x: 3.npy: its shape is [3, 2], but the tensor's is [2, 3]"),
        (input, npy("<f4", false, "2, 3", &[0; 23]), "shorter than its header says"),
        (input, npy("<f4", false, "1000000000000, 1000000000000", &[]), "not that of a plain array"),
        (input, npy("<c8", false, "2, 3", &[0; 48]), "is not supported"),
        (input, b"1,2,3".into(), "can't be read"),
        ("type = 'f16', file = '3.npy'", f32_npy([0.0, 0.0, 0.0, 0.5, 0.0, 0.1]), "element [1, 2] is the f32 0.1"),
        ("type = 'f64', file = '3.npy'", npy("<u8", false, "2, 3", odd.as_flattened()), "f64 can't hold exactly"),
        ("type = 'f32', strides = [0, 1], file = '3.npy'", f32_npy(ONE_TO_SIX), "element [1, 0] differs"),
        ("type = 'f32', strides = [1000000000000, 1], file = '3.npy'", f32_npy(ONE_TO_SIX), "2 GiB of data at most"),
        ("type = 'f64', access = 'write', expected = '3.npy'", f32_npy(ONE_TO_SIX), "too coarse to judge f64"),
        ("type = 'f32', file = 'a.safetensors:w'", safetensors(), "it has no `w`; write `FILE.safetensors:NAME`"),
        ("type = 'f32', file = 'a.safetensors'", vec![0xff; 16], "header is too long"),
        ("type = 'f32', file = 'b.npy'", Vec::new(), "relative to the kernel file"),
        ("type = 'f32', file = 'a.npz'", Vec::new(), "only .npy and .safetensors"),
    ] {
        let error = problem(keys, file).unwrap_err();
        assert!(error.fault == Fault::Input && error.message.contains(cause), "{keys}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_array_is_read_or_refused_as_bad_input(is_npy: bool, place in 0..150usize, byte: u8) {
        let (name, mut file) = if is_npy { ("3.npy", f32_npy(ONE_TO_SIX)) } else { ("a.safetensors:w.0", safetensors()) };
        let place = place % file.len();
        file[place] = byte;
        match problem(&format!("type = 'f32', file = '{name}'"), file) {
            Ok(problem) => prop_assert_eq!(problem.tensor("x").unwrap().bytes(), 24),
            Err(error) => prop_assert_eq!(error.fault, Fault::Input),
        }
    }
}
