//! Offers three loops as a solution for plain f32 GEMMs on the CPU.
//!
//! On a GPU, `launch` would only enqueue work: a vendor's call on `Device::stream`, or a kernel from `Device::compile`.

use kernmark_gemm_problem::Gemm;
use kernmark_plugin_api::{
    About, DataType, Device, Error, Library, Operand, Plan, Plugin, Problem, Result, Setup, Solution, export,
};

export!(library: Loops);

const NAME: &str = "my-project";

struct Loops {
    device: Device,
}

impl Plugin for Loops {
    fn about() -> About {
        About::new(NAME, env!("CARGO_PKG_VERSION"), "Multiplies matrices in three loops")
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self { device: setup.device()? })
    }
}

/// M, N and K, if the problem is a packed f32 product with no transpose, batch or epilogue.
fn plain_sizes(problem: &Problem) -> Option<[usize; 3]> {
    let Gemm { m, n, k, .. } = Gemm::of(problem)?;
    let plain = Gemm::new(m, n, k, DataType::F32).problem().ok()?;
    // A key covers everything that changes the work, so equal keys mean equal problems.
    (plain.key == problem.key).then(|| [m, n, k].map(|size| size as usize))
}

impl Library for Loops {
    type Plan = Product;

    fn solutions(&mut self, problem: &Problem) -> Result<Vec<Solution>> {
        if self.device.info().backend != "cpu" || plain_sizes(problem).is_none() {
            return Ok(Vec::new());
        }
        let name = format!("{NAME}.loops").into();
        Ok(vec![Solution { name, family: NAME.into(), alignment: 4, ..Solution::default() }])
    }

    fn set_up(&mut self, problem: &Problem, _: &Solution, operands: &[Operand]) -> Result<Product> {
        let sizes = plain_sizes(problem).ok_or_else(|| Error::environment("the problem is no plain GEMM"))?;
        Ok(Product {
            device: self.device.clone(),
            sizes,
            a: Operand::named(operands, "a")?.address,
            b: Operand::named(operands, "b")?.address,
            d: Operand::named(operands, "d")?.address,
        })
    }
}

/// D = A · B, with the matrices at these addresses on the device.
struct Product {
    device: Device,
    sizes: [usize; 3],
    a: u64,
    b: u64,
    d: u64,
}

impl Plan for Product {
    fn launch(&mut self) -> Result<()> {
        let [m, n, k] = self.sizes;
        let a: Vec<f32> = self.device.read(self.a, m * k)?;
        let b: Vec<f32> = self.device.read(self.b, k * n)?;
        let mut d = vec![0f32; m * n];
        // The matrices are column-major.
        for column in 0..n {
            for row in 0..m {
                for i in 0..k {
                    d[row + column * m] += a[row + i * m] * b[i + column * k];
                }
            }
        }
        self.device.write(self.d, &d)
    }
}

#[cfg(test)]
mod tests {
    use kernmark_plugin_kit::Host;

    use super::*;

    #[test]
    fn it_multiplies_what_it_offers_to() -> Result<()> {
        let host = Host::new()?;
        let device = host.device();
        let mut library = host.create::<Loops>(&[])?;
        let gemm = Gemm::new(2, 1, 2, DataType::F32);
        let problem = gemm.problem()?;
        let solutions = library.solutions(&problem)?;
        let operands = host.operands(&problem)?;
        device.write(operands[0].address, &[1f32, 2.0, 3.0, 4.0])?;
        device.write(operands[1].address, &[10f32, 100.0])?;

        library.set_up(&problem, &solutions[0], &operands)?.launch()?;
        assert_eq!(device.read::<f32>(operands[3].address, 2)?, [310.0, 420.0]);
        assert_eq!(library.solutions(&Gemm { trans_a: true, ..gemm }.problem()?)?, []);
        Ok(())
    }
}
