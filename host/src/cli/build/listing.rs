//! The row that `kernmark build` prints for each binary.

use indexmap::IndexMap;
use kernmark_plugin_api::{DataType, DeviceInfo, Problem};
use kernmark_report::exclusion::Exclusion;
use kernmark_report::{first_line, units};
use serde::Serialize;

use crate::cli::{print_line, print_table};
use crate::compile::binary::signature::Signature;
use crate::compile::{Binary, Description, Parameter, Target};
use crate::device::{check_block, check_local_memory, check_parameters, unreadable};
use crate::error::{At, Result};
use crate::kernel_file::arguments::{ArgumentBlock, FieldKind};
use crate::kernel_file::harness::{CHECKER, GENERATOR, REFERENCE};
use crate::kernel_file::{Launch, Operands, Recipe};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Built,
    /// The kernel compiles, but a run would refuse its arguments.
    Failed,
    BuildError,
    Skipped,
}

#[derive(Serialize)]
pub struct Row {
    /// The first problem that needs the binary. The host's and the validators' binaries have no problem.
    pub problem: Option<String>,
    pub solution: String,
    pub status: Status,
    pub reason: Option<String>,
    /// Set if the row stands for this many variants of a kernel, which one of its rules excludes.
    #[serde(skip_serializing_if = "Option::is_none")]
    variants: Option<u64>,
    pub kernels: Vec<EntryPoint>,
}

#[derive(Serialize)]
pub struct EntryPoint {
    entry: String,
    #[serde(flatten)]
    description: Option<Description>,
    /// The offsets and sizes with which kernmark passes the kernel's `args`.
    args: Option<Vec<Parameter>>,
    #[serde(skip)]
    signature: Option<Signature>,
}

impl Row {
    pub fn new(problem: Option<&Problem>, solution: &str) -> Self {
        let problem = problem.map(|problem| problem.key.to_string());
        Self {
            problem,
            solution: solution.into(),
            status: Status::Built,
            reason: None,
            variants: None,
            kernels: Vec::new(),
        }
    }

    pub fn of_exclusion(problem: &Problem, Exclusion { kernel, reason, variants }: &Exclusion) -> Self {
        Self { variants: Some(*variants), ..Self::new(Some(problem), kernel).with_status(Status::Skipped, reason) }
    }

    pub fn with_status(self, status: Status, reason: impl ToString) -> Self {
        Self { status, reason: Some(reason.to_string()), ..self }
    }

    pub fn with_binary(mut self, binary: Result<Binary>, entries: &[String], target: &Target) -> Self {
        let binary = match binary {
            Ok(binary) => binary,
            Err(error) => return self.with_status(Status::BuildError, error),
        };
        for (index, (entry, symbol)) in entries.iter().zip(&binary.symbols).enumerate() {
            let description = target.describe(binary.code_of(index), symbol);
            let signature = binary.signature(index).cloned();
            self.kernels.push(EntryPoint { entry: entry.clone(), description, args: None, signature });
        }
        self
    }

    /// Checks each launch's arguments against its kernel's parameters, as a run would.
    pub fn with_arguments(mut self, recipe: &Recipe, problem: &Problem) -> Self {
        let out_of_range =
            |launch: &Launch| launch.check_ranges(self.kernels.get(launch.entry)?.signature.as_ref()?).err();
        if let Some(error) = recipe.all_launches().find_map(out_of_range) {
            return self.with_status(Status::Skipped, error);
        }
        match self.check_arguments(recipe, problem) {
            Ok(()) => self,
            Err(error) => self.with_status(Status::Failed, error),
        }
    }

    fn check_arguments(&mut self, recipe: &Recipe, problem: &Problem) -> Result<()> {
        let block = ArgumentBlock::of(problem, |_| 0)?;
        let pointer = FieldKind::Pointer(DataType::U8, kernmark_plugin_api::Access::Read);
        let operands = Operands { problem_block: &block, pointer: &|_| Ok((pointer, 0)), encode: &|_, _| Ok([0; _]) };
        for launch in recipe.all_launches() {
            let Some(kernel) = self.kernels.get_mut(launch.entry) else { continue };
            let fields = launch.arguments(&operands, kernel.signature.as_ref()).at(&kernel.entry)?.fields;
            let args = fields.iter().map(|field| Parameter { offset: field.offset, size: field.size });
            let given = kernel.args.insert(args.collect()).iter().map(|arg| arg.size);
            let in_signature = || Some(kernel.signature.as_ref()?.iter().map(|item| item.bytes).collect());
            match kernel.description.as_ref().map(Description::sizes).or_else(in_signature) {
                Some(sizes) => check_parameters(&sizes, given).at(&kernel.entry)?,
                None => unreadable::warn(&kernel.entry, "a cubin or an uncompressed code object can be read"),
            }
        }
        Ok(())
    }

    /// Skips the row if a launch needs more threads, registers or memory than the device has, as a run would.
    pub fn within_limits(self, recipe: &Recipe, device: &DeviceInfo) -> Self {
        let max_shared = device.values.unsigned("max_shared").unwrap_or(u64::MAX);
        let broken = recipe.all_launches().find_map(|launch| {
            let description = self.kernels.get(launch.entry)?.description.as_ref()?;
            let block = check_block(launch.shape, description.max_threads, description.shared_bytes, max_shared);
            block.and_then(|()| check_local_memory(description.spill_bytes)).err()
        });
        match broken {
            Some(error) => self.with_status(Status::Skipped, error),
            None => self,
        }
    }

    /// Whether the row is a solution's, and not the harness's, a validator's or the host's.
    pub fn is_solution(&self) -> bool {
        self.problem.is_some()
            && ![REFERENCE, GENERATOR, CHECKER].contains(&self.solution.as_str())
            && self.variants.is_none()
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.status, Status::Failed | Status::BuildError)
    }

    fn lines(&self) -> impl Iterator<Item = [String; 6]> {
        self.kernels.iter().map(|EntryPoint { entry, description, .. }| {
            let [registers, spills, shared] = match description {
                Some(usage) => [usage.registers, usage.spill_bytes, usage.shared_bytes].map(|count| count.to_string()),
                None => ["?"; 3].map(String::from),
            };
            [self.problem.clone().unwrap_or_default(), self.solution.clone(), entry.clone(), registers, spills, shared]
        })
    }
}

pub fn print(rows: &[Row], heading: &str) -> Result<()> {
    let header = ["problem", "solution", "entry", "registers", "spill bytes", "shared bytes"];
    let of_problems = || rows.iter().filter(|row| row.problem.is_some());
    print_table(header, of_problems().flat_map(Row::lines))?;
    print_skipped(rows)?;
    let mut by_reason = IndexMap::<_, Vec<_>>::new();
    for row in rows.iter().filter(|row| row.has_failed()) {
        by_reason.entry(row.reason.as_deref().unwrap_or_default()).or_default().push(&row.solution);
    }
    for (reason, solutions) in by_reason {
        let others = if solutions.len() > 1 { format!(" and {} more", solutions.len() - 1) } else { String::new() };
        print_line(format_args!("\n{}{others}: {reason}", solutions[0]))?;
    }
    let built = rows.iter().filter(|row| row.status == Status::Built).count();
    let skipped = skip_counts(rows).into_values().fold(0, u64::saturating_add);
    let failed = rows.iter().filter(|row| row.has_failed()).count();
    print_line(format_args!("\n{heading}: {built} built, {skipped} skipped, {failed} failed"))
}

fn print_skipped(rows: &[Row]) -> Result<()> {
    for (index, (reason, count)) in skip_counts(rows).into_iter().enumerate() {
        let gap = if index == 0 { "\n" } else { "" };
        print_line(format_args!("{gap}{} skipped: {reason}", units::count(count)))?;
    }
    Ok(())
}

/// The number of skipped variants for each reason.
fn skip_counts(rows: &[Row]) -> IndexMap<&str, u64> {
    let mut counts = IndexMap::<_, u64>::new();
    for row in rows.iter().filter(|row| row.status == Status::Skipped) {
        let count = counts.entry(first_line(row.reason.as_deref().unwrap_or_default())).or_default();
        *count = count.saturating_add(row.variants.unwrap_or(1));
    }
    counts
}
