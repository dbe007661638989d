//! `kernmark problems`.

use kernmark_plugin_api::Problem;
use serde_json::json;

use super::{json_object, print_line};
use crate::cli::args::ChainArgs;
use crate::error::{Result, bail_input};
use crate::plugins::{Chain, Registry};

#[derive(clap::Args)]
pub struct Options {
    /// An input file, `-` for standard input, or a problem such as gemm:m=4096,n=4096,k=4096,type=bf16
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<String>,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
    /// Print the kernel file that an input in another tool's format stands for, to be saved beside that input
    #[arg(long, conflicts_with = "json")]
    kernel_file: bool,
    #[command(flatten)]
    chain: ChainArgs,
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<()> {
        let chain = self.chain.build(registry)?;
        if self.kernel_file {
            return self.print_kernel_file(&chain);
        }
        crate::problems::read(&self.inputs, &chain, |problem| self.print(&problem))
    }

    fn print_kernel_file(&self, chain: &Chain) -> Result<()> {
        let [input] = &self.inputs[..] else { bail_input!("--kernel-file prints one file, so give one input") };
        let problems = crate::problems::read_distinct(&self.inputs, chain)?;
        match problems.iter().find_map(Problem::kernel_file_text) {
            Some(text) => text.lines().try_for_each(print_line),
            None => bail_input!("{input}: its source doesn't translate it into a kernel file"),
        }
    }

    fn print(&self, problem: &Problem) -> Result<()> {
        let Problem { op, key, dims, labels, flops, bytes, calls, origin, .. } = problem;
        if !self.json {
            return print_line(format_args!("{key}  calls {calls}  flops {flops}  bytes {bytes}  {origin}"));
        }
        print_line(json!({
            "op": op,
            "key": key,
            "dims": json_object(dims),
            "labels": json_object(labels),
            "flops": flops,
            "bytes": bytes,
            "calls": calls,
            "origin": origin,
        }))
    }
}
