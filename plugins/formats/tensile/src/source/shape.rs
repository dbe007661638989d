//! Which contractions are GEMMs.

/// How a GEMM's indices are arranged. They are numbered M, N, the batch if there is one, and K.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub trans_a: bool,
    pub trans_b: bool,
    pub batched: bool,
}

impl Shape {
    /// The number of sizes.
    pub fn rank(self) -> usize {
        3 + usize::from(self.batched)
    }

    /// The indices of A and of B, each from the fastest to the slowest.
    pub fn indices(self) -> [Vec<u64>; 2] {
        let k = self.rank() as u64 - 1;
        let matrices = [if self.trans_a { [k, 0] } else { [0, k] }, if self.trans_b { [1, k] } else { [k, 1] }];
        matrices.map(|matrix| matrix.into_iter().chain(self.batched.then_some(2)).collect())
    }

    /// The GEMM whose inputs have these indices, and whose output has so many.
    pub fn of_indices(inputs: &[Vec<u64>; 2], output_rank: usize) -> Option<Self> {
        let mut all = (0..8).map(|bits| Self { trans_a: bits & 1 > 0, trans_b: bits & 2 > 0, batched: bits & 4 > 0 });
        all.find(|shape| shape.indices() == *inputs && shape.rank() - 1 == output_rank)
    }

    /// The GEMM that an identifier such as `Contraction_l_Ailk_Bljk_Cijk_Dijk` names.
    pub fn of_identifier(identifier: &str) -> Option<Self> {
        let ["Contraction", summed, a, b, c, d] = identifier.split('_').collect::<Vec<_>>()[..] else { return None };
        // An input's final C asks for its conjugate.
        let [a, b] = [a, b].map(|part| part.strip_suffix('C').unwrap_or(part));
        let [a, b, c, d] = [(a, 'A'), (b, 'B'), (c, 'C'), (d, 'D')].map(|(part, tensor)| part.strip_prefix(tensor));
        let order = format!("{}{summed}", d?);
        let indices =
            |letters: &str| letters.chars().map(|letter| Some(order.find(letter)? as u64)).collect::<Option<_>>();
        Self::of_indices(&[indices(a?)?, indices(b?)?], d?.len()).filter(|_| c == d && summed.len() == 1)
    }
}
