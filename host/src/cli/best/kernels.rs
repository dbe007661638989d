//! Checks whether a stored result still holds for the kernel as it is now.

use std::rc::Rc;

use kernmark_expr::Scope;
use kernmark_plugin_api::{DeviceInfo, Problem, Values, provenance};

use crate::device::compile_only;
use crate::engine::fingerprint;
use crate::engine::fingerprint_of_0_1::recipe_digest_of_0_1;
use crate::error::Result;
use crate::kernel_file::{Catalog, Harness, Kernel, Planner};
use crate::plugins::{Chain, Kind};

/// How a result came about.
#[derive(Clone)]
pub struct Origin {
    pub device: DeviceInfo,
    pub values: Values,
    /// The field `recipe` of the journal's result.
    pub recipe: Option<String>,
}

/// The kernels and libraries that exist now.
pub struct Kernels {
    pub catalog: Catalog,
    libraries: Vec<String>,
}

impl Kernels {
    pub fn new<'a>(
        files: &[String],
        problems: impl Iterator<Item = &'a Problem> + Clone,
        chain: &Chain,
    ) -> Result<Self> {
        let libraries = chain.plugins(Kind::Library)?.into_iter().map(|library| library.name).collect();
        Ok(Self { catalog: Catalog::new(files, problems)?, libraries })
    }

    pub fn library_of(&self, solver: &str) -> Option<&String> {
        self.libraries.iter().find(|library| solver.split('.').next() == Some(library))
    }

    /// Explains why a database's result no longer holds, or returns `None` if it still does.
    pub fn why_stale(&self, problem: &Problem, solver: &str, origin: Option<&Origin>) -> Option<String> {
        self.change_of_kernel(problem, solver, origin).or_else(|| self.change_of_reference(problem, origin?))
    }

    fn change_of_kernel(&self, problem: &Problem, solver: &str, origin: Option<&Origin>) -> Option<String> {
        let Some((kernel, tunables)) = self.catalog.find(problem, solver) else {
            // Any file may have brought a kernel for a stock operation.
            let file = problem.kernel_file.as_ref().into_option()?;
            let is_from_library = origin.is_some_and(|origin| origin.values.get(provenance::CODE_HASH).is_none());
            let has_vanished = !is_from_library && self.library_of(solver).is_none();
            return has_vanished
                .then(|| format!("{file} has no such kernel; if another file has it, give that with -k"));
        };
        let has_changed = origin?.is_same_code(problem, &kernel, tunables) == Some(false);
        has_changed.then(|| format!("the kernel at {} has changed since it was measured; run it again", kernel.place))
    }

    /// Gives a message if the user's reference, generator or checker has changed since it checked a result.
    pub fn change_of_reference(&self, problem: &Problem, origin: &Origin) -> Option<String> {
        let recorded_hash = origin.values.text(provenance::REFERENCE_HASH)?;
        let parts = Harness::parts(&self.catalog, problem);
        let tables: Vec<_> =
            parts.iter().map(|(kernel, _)| format!("the {} at {}", kernel.name, kernel.place)).collect();
        let target = compile_only::target_of(&origin.device);
        let harness = Harness::plan(parts, &Scope::default(), &origin.device, &target).ok()?;
        let message = format!("{} has changed since it judged this; run it again", tables.join(" or "));
        (fingerprint::reference_hash(&harness)? != recorded_hash).then_some(message)
    }
}

impl Origin {
    /// Whether the kernel, planned for the device on which it ran, still has the code that was measured. Returns `None`
    /// if no hash of that code was stored.
    pub fn is_same_code(&self, problem: &Problem, kernel: &Rc<Kernel>, tunables: Values) -> Option<bool> {
        if self.values.text(provenance::CODE_HASH).is_none() && self.recipe.is_none() {
            return None;
        }
        let root = Scope::default();
        let target = compile_only::target_of(&self.device);
        let Ok(recipe) = Planner::new(&root, problem, &[], &self.device, &target).plan(kernel, tunables).1 else {
            return Some(false);
        };
        let by_journal = || Some(*self.recipe.as_ref()? == recipe_digest_of_0_1(&recipe).unwrap_or_default());
        fingerprint::is_same_code(&recipe, &self.values).or_else(by_journal)
    }
}
