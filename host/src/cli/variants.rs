//! `kernmark variants` shows each kernel's space, without compiling or running anything.

use std::rc::Rc;

use kernmark_expr::Scope;
use kernmark_plugin_api::{Problem, escape_name};
use kernmark_report::exclusion::Exclusion;
use kernmark_report::units;
use serde_json::json;

use super::args::{ChainArgs, SelectionArgs};
use super::{json_object, print_line};
use crate::device::Choice;
use crate::device::compile_only::{Architecture, target_of};
use crate::engine::{MAX_VARIANTS, RunOptions, Workload};
use crate::error::{Result, bail_input};
use crate::kernel_file::{Kernel, Pins, Planner, Space, solution_name};
use crate::plugins::Registry;

#[derive(clap::Args)]
pub struct Options {
    /// The device whose limits the rules see: auto, cpu, cuda:N or hip:N
    #[arg(long, default_value = "auto")]
    device: Choice,
    /// Use the limits of a GPU of this architecture, such as gfx942 or sm_90, which need not be here
    #[arg(long, conflicts_with = "device")]
    arch: Option<Architecture>,
    /// List the allowed variants instead of counting them
    #[arg(long)]
    list: bool,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    chain: ChainArgs,
}

/// The size of one kernel's space.
struct Counts {
    combinations: u64,
    allowed: Option<u64>,
    excluded: Vec<Exclusion>,
}

impl Options {
    pub fn run(self, registry: &'static Registry) -> Result<()> {
        let selection = self.selection.options();
        let pins = selection.pins();
        let options = RunOptions { selection, chain: self.chain.options(), ..RunOptions::default() };
        let Workload { problems, catalog, remarks, .. } = Workload::read(registry, options)?;
        // Dropping the remarks prints them.
        drop(remarks);

        let device = self.arch.as_ref().map_or_else(|| self.device.describe(), |arch| Ok(arch.info(None)))?;
        let target = target_of(&device);
        let root = Scope::default();
        let mut has_variants = false;
        for problem in &problems {
            if !self.json {
                print_line(format_args!("{} on {}", problem.key, device.name))?;
            }
            let planner = Rc::new(Planner::new(&root, problem, &[], &device, &target));
            for kernel in catalog.kernels(problem)? {
                has_variants |= self.show(problem, &planner, &kernel, &pins)?;
            }
        }
        if let Some(pattern) = pins.only.first().filter(|_| !has_variants) {
            bail_input!(
                "--only {pattern}: no variant has such a name; a tuned kernel's are like `KERNEL.TUNABLE-VALUE`"
            );
        }
        Ok(())
    }

    /// Returns false if `--only` leaves nothing of the kernel.
    fn show(&self, problem: &Problem, planner: &Rc<Planner>, kernel: &Rc<Kernel>, pins: &Pins) -> Result<bool> {
        let name = escape_name(&kernel.name);
        let counts = match planner.target_for(kernel) {
            Ok(_) => {
                let space = Space::new(planner, kernel, pins)?;
                if self.list {
                    self.print_list(problem, &space)?;
                }
                Counts { combinations: space.combinations(), allowed: space.count(), excluded: space.exclusions() }
            }
            Err(reason) => {
                let combinations = pins.combinations(kernel);
                let is_selected = combinations > 0 && (!kernel.table.tune.is_empty() || pins.admits(&name));
                let excluded = is_selected.then(|| Exclusion { kernel: name.clone(), reason, variants: combinations });
                Counts { combinations, allowed: Some(0), excluded: excluded.into_iter().collect() }
            }
        };
        let has_variants = counts.allowed != Some(0) || !counts.excluded.is_empty();
        let explains_empty_list = counts.allowed == Some(0) && !self.json;
        if has_variants && (!self.list || explains_empty_list) {
            self.print_counts(problem, &name, counts)?;
        }
        Ok(has_variants)
    }

    fn print_counts(&self, problem: &Problem, kernel: &str, counts: Counts) -> Result<()> {
        let Counts { combinations, allowed, excluded } = counts;
        if self.json {
            return print_line(json!({
                "problem": problem.key,
                "kernel": kernel,
                "combinations": combinations,
                "allowed": allowed,
                "excluded": excluded,
            }));
        }
        let all = units::counted(combinations, "combination");
        let all = if combinations == u64::MAX { format!("over {all}") } else { all };
        match allowed {
            Some(allowed) => print_line(format_args!("  {kernel}: {} allowed of {all}", units::count(allowed)))?,
            None => print_line(format_args!("  {kernel}: {all}; too many to count the allowed ones"))?,
        }
        for Exclusion { reason, variants, .. } in excluded {
            print_line(format_args!("    {} excluded: {reason}", units::count(variants)))?;
        }
        Ok(())
    }

    fn print_list(&self, problem: &Problem, space: &Space) -> Result<()> {
        let Kernel { name, place, .. } = &**space.kernel();
        if space.count().is_none_or(|count| count > MAX_VARIANTS) {
            bail_input!("{place}: there are too many variants to list; narrow them with --set");
        }
        for variant in space.all() {
            let tunables = space.values(&variant);
            let solution = solution_name(name, &tunables);
            if self.json {
                print_line(
                    json!({ "problem": problem.key, "solution": solution, "tunables": json_object(&tunables) }),
                )?;
            } else {
                print_line(format_args!("  {solution}"))?;
            }
        }
        Ok(())
    }
}
