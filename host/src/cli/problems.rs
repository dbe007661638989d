//! `kernmark problems`.

use kernmark_plugin_api::Problem;
use serde_json::json;

use super::{json_object, print_line};
use crate::cli::args::ChainArgs;
use crate::error::Result;
use crate::plugins::Registry;

#[derive(clap::Args)]
pub struct Options {
    /// An input file, `-` for standard input, or a problem such as gemm:m=4096,n=4096,k=4096,type=bf16
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<String>,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    chain: ChainArgs,
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<()> {
        let chain = self.chain.build(registry)?;
        crate::problems::read(&self.inputs, &chain, |problem| self.print(&problem))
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
