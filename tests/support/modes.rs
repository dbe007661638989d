//! An operation whose kernels are modes of one function, so that they take one compilation.

use serde_json::Value as Json;

use super::{Outcome, Sandbox, row};

/// One thread takes each row. The source's `reference` and `kernel` get `y`, `x`, `cols` and, for `kernel`, the mode.
const LAUNCH: &str = "source = 'op.cu'\ngrid = ['rows']\nblock = [1]";
const PRELUDE: &str = "
#define REFERENCE __global__ void reference(double* y, const X_TYPE* x, int cols)
#define KERNEL __global__ void kernel(Y_TYPE* y, const X_TYPE* x, int cols, int mode)
#define EACH(i) for (int i = blockIdx.x * cols; i < (blockIdx.x + 1) * cols; ++i)
";

pub struct Modes {
    pub sandbox: Sandbox,
}

pub struct Verdicts {
    pub outcome: Outcome,
    pub rows: Vec<Json>,
}

impl Modes {
    /// `problem` has the keys of the `[problem]` but its name, and may go on with checks. Each kernel is a name, which
    /// may be followed by further lines of its table. Its mode is its place in the list.
    pub fn new(problem: &str, source: &str, kernels: &[&str]) -> Self {
        let mut file = format!("[problem]\nop = 'op'\n{problem}\n");
        file += &format!("[reference]\nentry = 'reference'\nargs = ['y', 'x', 'cols:i32']\n{LAUNCH}\n");
        for (mode, kernel) in kernels.iter().enumerate() {
            let (name, lines) = kernel.split_once('\n').unwrap_or((kernel, ""));
            let args = format!("['y', 'x', 'cols:i32', '{mode}:i32']");
            file += &format!("[[kernel]]\nname = '{name}'\nentry = 'kernel'\nargs = {args}\n{LAUNCH}\n{lines}\n");
        }
        let sandbox = Sandbox::new();
        sandbox.write("op.toml", file).write("op.cu", format!("{PRELUDE}{source}"));
        Self { sandbox }
    }

    #[track_caller]
    pub fn run(&self, options: &str) -> Verdicts {
        self.sandbox.verdicts(&format!("op.toml --syncs 1 {options}"))
    }
}

/// A source whose reference and kernel have the same body.
pub fn alike(body: &str) -> String {
    format!("REFERENCE {{ {body} }} KERNEL {{ {body} }}")
}

/// The keys of a problem whose `x` and `y` have one shape. Each is given as its type and any further keys.
pub fn matrices(rows: u64, cols: u64, x: &str, y: &str) -> String {
    let access = if y.contains("access") { "" } else { ", access = 'write'" };
    format!(
        "dims = {{ rows = {rows}, cols = {cols} }}
         tensors.x = {{ shape = ['rows', 'cols'], type = {x} }}
         tensors.y = {{ shape = ['rows', 'cols'], type = {y}{access} }}"
    )
}

impl Sandbox {
    #[track_caller]
    pub fn verdicts(&self, arguments: &str) -> Verdicts {
        let (outcome, rows) = self.run(arguments);
        Verdicts { outcome, rows }
    }
}

impl Verdicts {
    /// Asserts a kernel's status, and words of its reason.
    #[track_caller]
    pub fn gives(&self, kernel: &str, status: &str, words: &str) -> &Self {
        let row = row(&self.rows, kernel);
        let reason = row["reason"].as_str().unwrap_or("");
        assert!(row["status"] == status && reason.contains(words), "expected {status}, `{words}`: {row:#}");
        self
    }

    #[track_caller]
    pub fn passes(&self, kernel: &str) -> &Self {
        self.gives(kernel, "passed", "")
    }

    #[track_caller]
    pub fn fails(&self, kernel: &str, words: &str) -> &Self {
        self.gives(kernel, "failed", words)
    }

    #[track_caller]
    pub fn judged_by(&self, rule: &str) -> &Self {
        assert!(self.rows.iter().all(|row| row["rule"] == rule), "{:#?}\n{}", self.rows, self.outcome.stderr);
        self
    }
}
