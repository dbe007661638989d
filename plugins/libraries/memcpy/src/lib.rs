//! The `memcpy` library plugin, which is the baseline of `copy`. It uses the driver's copy from device to device, or
//! the C library's on the CPU.

use cudarc::driver::sys;
use kernmark_plugin_api::{
    About, Error, Library, Operand, Plan, Plugin, Problem, Result, Setup, Solution, Span, export,
};
use kernmark_symbols::call;

const NAME: &str = "memcpy";

#[derive(Clone, Copy)]
enum Backend {
    Cpu,
    Cuda { stream: usize },
}

/// `None` on a back end that this plugin doesn't support.
struct Memcpy(Option<Backend>);

struct Transfer {
    backend: Backend,
    from: Span,
    to: Span,
}

impl Plugin for Memcpy {
    fn about() -> About {
        About::new(NAME, env!("CARGO_PKG_VERSION"), "The driver's copy from device to device, the baseline of `copy`")
    }

    fn new(setup: &Setup) -> Result<Self> {
        let device = setup.device()?;
        Ok(Self(match device.info().backend.as_str() {
            "cpu" => Some(Backend::Cpu),
            "cuda" => Some(Backend::Cuda { stream: device.stream() }),
            _ => None,
        }))
    }
}

impl Library for Memcpy {
    type Plan = Transfer;

    fn solutions(&mut self, problem: &Problem) -> Result<Vec<Solution>> {
        // A problem with a file of its own may merely share the name.
        let is_plain_copy = problem.op == "copy" && problem.kernel_file.is_none() && problem.features().count() == 0;
        if !is_plain_copy || self.0.is_none() {
            return Ok(Vec::new());
        }
        let baseline = Solution {
            name: format!("{NAME}.default").into(),
            family: NAME.into(),
            baseline: true,
            alignment: 16,
            ..Solution::default()
        };
        Ok(vec![baseline])
    }

    fn set_up(&mut self, _: &Problem, _: &Solution, operands: &[Operand]) -> Result<Transfer> {
        let span = |name| Operand::named(operands, name).ok().map(Operand::span);
        match (self.0, span("x"), span("y")) {
            (Some(backend), Some(from), Some(to)) if from.bytes == to.bytes => Ok(Transfer { backend, from, to }),
            _ => Err(Error::input("a copy has two tensors of one size, `x` and `y`")),
        }
    }
}

impl Plan for Transfer {
    fn launch(&mut self) -> Result<()> {
        let from = self.from.address;
        let to = self.to.address;
        let bytes = self.from.bytes as usize;
        match self.backend {
            // SAFETY: the spans are distinct tensors of this size in this process's memory, which outlive the plan.
            Backend::Cpu => unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes) },
            Backend::Cuda { stream } => {
                // SAFETY: the spans are distinct tensors of this size on the device, and the stream's context is
                // current.
                let code = unsafe { call!(sys::cuMemcpyDtoDAsync_v2(to, from, bytes, stream as _) -> u32) }?;
                if code != 0 {
                    return Err(Error::environment(format_args!("cuMemcpyDtoDAsync failed with CUDA's error {code}")));
                }
            }
        }
        Ok(())
    }
}

export!(library: Memcpy);
