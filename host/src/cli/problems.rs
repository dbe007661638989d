//! `kernmark problems`.

use serde_json::json;

use super::{object, say};
use crate::cli::args::ChainArgs;
use crate::error::Result;
use crate::plugins::Registry;

#[derive(clap::Args)]
pub struct Options {
    /// A file, `-`, or a problem such as gemm:m=4096,n=4096,k=4096,type=bf16
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<String>,
    /// An object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    chain: ChainArgs,
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<()> {
        crate::problems::read(&self.inputs, &self.chain.build(registry)?, |problem| {
            let kernmark_plugin_api::Problem { op, key, dims, labels, flops, bytes, calls, origin, .. } = &problem;
            if !self.json {
                return say(format_args!("{key}  calls {calls}  flops {flops}  bytes {bytes}  {origin}"));
            }
            let (dims, labels) = (object(dims), object(labels));
            say(
                json!({ "op": op, "key": key, "dims": dims, "labels": labels, "flops": flops, "bytes": bytes, "calls": calls, "origin": origin }),
            )
        })
    }
}
