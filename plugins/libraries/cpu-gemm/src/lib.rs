//! The `cpu-gemm` library plugin: GEMMs from the gemm crate, which are the baseline on the CPU.

mod product;

use gemm::Parallelism;
use kernmark_gemm_problem::Gemm;
use kernmark_plugin_api::{
    About, DataType, Error, Library, Operand, Plugin, Problem, Result, Setup, Solution, Values, export,
};

use crate::product::Product;

const NAME: &str = "cpu-gemm";

struct CpuGemm {
    /// `None` unless the device is the CPU.
    threads: Option<u64>,
}

impl Plugin for CpuGemm {
    fn about() -> About {
        About::new(
            NAME,
            env!("CARGO_PKG_VERSION"),
            "The gemm crate in f32 and f64, real and complex, the baseline on the CPU",
        )
    }

    fn new(setup: &Setup) -> Result<Self> {
        let device = setup.device()?;
        Ok(Self { threads: (device.info().backend == "cpu").then_some(device.info().compute_units) })
    }
}

impl Library for CpuGemm {
    type Plan = Product;

    fn solutions(&mut self, problem: &Problem) -> Result<Vec<Solution>> {
        let Some(threads) = self.threads else { return Ok(Vec::new()) };
        if !is_supported(problem) {
            return Ok(Vec::new());
        }
        let solution = |variant: &str, threads: u64, baseline| Solution {
            name: format!("{NAME}.{variant}").into(),
            family: NAME.into(),
            tunables: Values::new().with("threads", threads),
            baseline,
            alignment: 16,
            ..Solution::default()
        };
        Ok(vec![solution("default", threads, true), solution("threads-1", 1, false)])
    }

    fn set_up(&mut self, problem: &Problem, solution: &Solution, operands: &[Operand]) -> Result<Product> {
        let gemm = Gemm::of(problem).ok_or_else(|| Error::environment("the problem is no GEMM"))?;
        let parallelism = match solution.tunables.unsigned("threads") {
            Some(threads @ 2..) => Parallelism::Rayon(threads.try_into()?),
            _ => Parallelism::None,
        };
        Product::new(gemm, operands, parallelism)
    }
}

fn is_supported(problem: &Problem) -> bool {
    let has_known_features = problem.features().all(|feature| ["complex", "conj_a", "conj_b"].contains(&feature));
    let types = [DataType::F64, DataType::F32, DataType::TF32];
    has_known_features && Gemm::of(problem).is_some_and(|gemm| types.contains(&gemm.input))
}

export!(library: CpuGemm);

#[cfg(test)]
mod tests {
    use kernmark_gemm_problem::Storage;
    use kernmark_plugin_api::{Plan, Role, Span, Tensor};

    use super::*;

    /// A tensor in this process's memory, with NaN between its elements.
    struct Stored {
        tensor: Tensor,
        words: Vec<u64>,
    }

    impl Stored {
        fn new(tensor: &Tensor, element: impl Fn(u64) -> f64) -> Self {
            let mut bytes = vec![0xff; tensor.bytes().next_multiple_of(8) as usize];
            for offset in tensor.layout.offsets() {
                let encoded = tensor.data_type.encode(&element(offset).into()).unwrap();
                bytes[offset as usize * encoded.len()..][..encoded.len()].copy_from_slice(&encoded);
            }
            let words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
            Self { tensor: tensor.clone(), words }
        }

        fn operand(&mut self) -> Operand {
            let Tensor { name, data_type, layout, .. } = self.tensor.clone();
            let address = self.words.as_mut_ptr() as u64;
            Operand { name, role: Role::InOut, data_type, layout, address, allocation: Span::default() }
        }

        fn at(&self, coordinates: [u64; 3]) -> f64 {
            let offset: u64 = coordinates.iter().zip(&self.tensor.layout.strides).map(|(c, stride)| c * stride).sum();
            let size = self.tensor.data_type.bytes();
            let word = self.words[(offset * size / 8) as usize].to_le_bytes();
            let bytes = &word[(offset * size % 8) as usize..][..size as usize];
            self.tensor.data_type.decode(bytes).unwrap().as_f64().unwrap()
        }
    }

    /// The elements are small whole numbers, so every order of summing gives the same result.
    fn assert_matches_a_plain_loop(gemm: &Gemm) {
        let problem = gemm.problem().unwrap();
        let mut library = CpuGemm { threads: Some(2) };
        let solutions = library.solutions(&problem).unwrap();
        assert_eq!(solutions.iter().map(|solution| solution.baseline).collect::<Vec<_>>(), [true, false]);
        for solution in solutions {
            let mut tensors = ["a", "b", "c", "d"].map(|name| {
                let unset = name == "d" || (name == "c" && gemm.beta == 0.0);
                let element = |offset| if unset { f64::NAN } else { (offset * offset % 13) as f64 - 6.0 };
                Stored::new(problem.tensor(name).unwrap(), element)
            });
            let operands = tensors.each_mut().map(Stored::operand);
            let mut plan = library.set_up(&problem, &solution, &operands).unwrap();
            // The second launch must not build on the first.
            plan.launch().unwrap();
            plan.launch().unwrap();

            let [a, b, c, d] = &tensors;
            let expected = Stored::new(&d.tensor, |offset| {
                let [i, j, matrix] = d.tensor.layout.coordinates(offset).try_into().unwrap();
                let sum: f64 = (0..gemm.k).map(|k| a.at([i, k, matrix]) * b.at([k, j, matrix])).sum();
                gemm.alpha * sum + if gemm.beta == 0.0 { 0.0 } else { gemm.beta * c.at([i, j, matrix]) }
            });
            for offset in 0..d.tensor.layout.extent() {
                let got = d.at([offset, 0, 0]);
                let expected = expected.at([offset, 0, 0]);
                let same = got == expected || (got.is_nan() && expected.is_nan());
                assert!(same, "{} on {}: {got} at {offset}, expected {expected}", solution.name, problem.key);
            }
        }
    }

    #[test]
    fn every_layout_matches_a_plain_loop() {
        let padded = Storage { ld: Some(41), stride: None };
        for (m, n, k) in [(1, 1, 1), (19, 7, 33), (9, 1, 40), (1, 9, 2), (5, 3, 0), (0, 3, 2)] {
            for (trans_a, trans_b) in [(false, false), (false, true), (true, false), (true, true)] {
                for input in [DataType::F32, DataType::TF32, DataType::F64] {
                    let plain = Gemm { trans_a, trans_b, ..Gemm::new(m, n, k, input) };
                    assert_matches_a_plain_loop(&plain);
                    let shared = Storage { stride: Some(0), ..padded };
                    assert_matches_a_plain_loop(&Gemm {
                        batch: 3,
                        alpha: -2.0,
                        beta: 0.5,
                        a: padded,
                        b: shared,
                        d: padded,
                        ..plain
                    });
                }
            }
        }
    }

    #[test]
    fn other_types_and_devices_get_no_solutions() {
        let problem = |input| Gemm::new(4, 4, 4, input).problem().unwrap();
        assert_eq!(CpuGemm { threads: Some(2) }.solutions(&problem(DataType::F16)), Ok(Vec::new()));
        assert_eq!(CpuGemm { threads: None }.solutions(&problem(DataType::F32)), Ok(Vec::new()));
    }
}
