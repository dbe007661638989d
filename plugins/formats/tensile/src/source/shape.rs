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
        let mut a = if self.trans_a { vec![k, 0] } else { vec![0, k] };
        let mut b = if self.trans_b { vec![1, k] } else { vec![k, 1] };
        if self.batched {
            a.push(2);
            b.push(2);
        }
        [a, b]
    }

    /// Finds the GEMM whose inputs have these indices, and whose output has this many.
    pub fn of_indices(inputs: &[Vec<u64>; 2], output_rank: usize) -> Option<Self> {
        let mut all = (0..8).map(|bits| Self { trans_a: bits & 1 > 0, trans_b: bits & 2 > 0, batched: bits & 4 > 0 });
        all.find(|shape| shape.indices() == *inputs && shape.rank() - 1 == output_rank)
    }

    /// Finds the GEMM that an identifier such as `Contraction_l_Ailk_Bljk_Cijk_Dijk` names.
    pub fn of_identifier(identifier: &str) -> Option<Self> {
        let ["Contraction", summed, a, b, c, d] = identifier.split('_').collect::<Vec<_>>()[..] else { return None };
        let output = d.strip_prefix('D')?;
        if c.strip_prefix('C')? != output || summed.len() != 1 {
            return None;
        }
        let order = format!("{output}{summed}");
        let a = input_indices(a.strip_prefix('A')?, &order)?;
        let b = input_indices(b.strip_prefix('B')?, &order)?;
        Self::of_indices(&[a, b], output.len())
    }
}

/// Numbers an input's letters by their position in `order`.
fn input_indices(letters: &str, order: &str) -> Option<Vec<u64>> {
    // A final C asks for the input's conjugate.
    let letters = letters.strip_suffix('C').unwrap_or(letters);
    letters.chars().map(|letter| Some(order.find(letter)? as u64)).collect()
}
