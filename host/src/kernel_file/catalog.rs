//! Which kernels and which reference a problem gets: from its own file, from `-k`, and from the stock.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use kernmark_plugin_api::{Problem, Solution, Values};

use super::space::tunables_in;
use super::{Kernel, KernelFile};
use crate::error::{Error, Result, bail_input};
use crate::folders;

pub struct Catalog {
    stock: Vec<Rc<KernelFile>>,
    given: Vec<Rc<KernelFile>>,
    /// `None` without `-k`, when everything that fits is tried.
    patterns: Option<Vec<glob::Pattern>>,
    own: HashMap<String, Rc<KernelFile>>,
}

impl Catalog {
    pub fn new<'a>(choices: &[String], problems: impl Iterator<Item = &'a Problem> + Clone) -> Result<Self> {
        let (files, patterns): (Vec<_>, Vec<_>) = choices
            .iter()
            .partition(|choice| choice.contains('/') || choice.ends_with(".toml") || Path::new(choice).is_file());
        let pattern = |text: &&String| {
            glob::Pattern::new(text).map_err(|error| Error::input(error).at(format_args!("-k {text}")))
        };
        let mut catalog = Self {
            stock: Vec::new(),
            given: files.iter().map(|file| KernelFile::read(Path::new(file)).map(Rc::new)).collect::<Result<_>>()?,
            patterns: (!choices.is_empty()).then(|| patterns.iter().map(pattern).collect()).transpose()?,
            own: HashMap::new(),
        };
        let mut ops = std::collections::BTreeSet::new();
        for problem in problems.clone() {
            match problem.kernel_file.as_ref().into_option() {
                Some(path) if !catalog.own.contains_key(path.as_str()) => {
                    catalog.own.insert(path.to_string(), Rc::new(KernelFile::read(Path::new(path.as_str()))?));
                }
                Some(_) => {}
                None => drop(ops.insert(problem.op.as_str())),
            }
        }
        // Stock files lie in a folder named after their operation.
        let stock = glob::Pattern::escape(&folders::stock()?.to_string_lossy());
        for op in ops {
            for path in glob::glob(&format!("{stock}/{}/*.toml", glob::Pattern::escape(op)))? {
                catalog.stock.push(Rc::new(KernelFile::read(&path?)?));
            }
        }
        for file in &catalog.given {
            let mut tables = file.kernels.iter().chain(&file.reference);
            if !tables.any(|kernel| problems.clone().any(|problem| problem.op == kernel.op)) {
                bail_input!("{}: it has no kernel for the inputs' operations; check its `op`", file.path.display());
            }
        }
        Ok(catalog)
    }

    fn own_file(&self, problem: &Problem) -> Option<&Rc<KernelFile>> {
        self.own.get(problem.kernel_file.as_ref().into_option()?.as_str())
    }

    /// The stock is for stock operations: a problem with a file of its own may merely share their name.
    fn stock_for(&self, problem: &Problem) -> &[Rc<KernelFile>] {
        if problem.kernel_file.is_some() { &[] } else { &self.stock }
    }

    fn is_chosen(&self, name: &str) -> bool {
        self.patterns.as_ref().is_none_or(|patterns| patterns.iter().any(|pattern| pattern.matches(name)))
    }

    pub fn kernels(&self, problem: &Problem) -> Result<Vec<Rc<Kernel>>> {
        let users = self.own_file(problem).into_iter().chain(&self.given).flat_map(|file| &file.kernels);
        let stock =
            self.stock_for(problem).iter().flat_map(|file| &file.kernels).filter(|kernel| self.is_chosen(&kernel.name));
        let mut by_name = indexmap::IndexMap::new();
        for kernel in users.chain(stock).filter(|kernel| problem.op == kernel.op) {
            if let Some(first) = by_name.insert(&kernel.name, kernel.clone()) {
                bail_input!(
                    "{}: `{}` is also the name of the kernel at {}; rename one",
                    first.place,
                    kernel.name,
                    kernel.place
                );
            }
        }
        Ok(by_name.into_values().collect())
    }

    /// The kernel and the tunables that a solution's name stands for, whether or not a pattern of `-k` chooses it.
    /// The user's kernels come before the stock, since one may be an edited copy that has kept its name.
    pub fn find(&self, problem: &Problem, name: &str) -> Option<(Rc<Kernel>, Values)> {
        let files = self.own_file(problem).into_iter().chain(&self.given).chain(self.stock_for(problem));
        let mut kernels = files.flat_map(|file| &file.kernels).filter(|kernel| problem.op == kernel.op);
        kernels.find_map(|kernel| Some((kernel.clone(), tunables_in(name, kernel)?)))
    }

    /// The file whose `[reference]` the problem is judged by.
    pub fn reference(&self, problem: &Problem) -> Option<&KernelFile> {
        let files = self.own_file(problem).into_iter().chain(&self.given).chain(self.stock_for(problem));
        files.map(Rc::as_ref).find(|file| file.reference.as_ref().is_some_and(|reference| problem.op == reference.op))
    }

    /// Whether `-k` lets a library's solution in. The baseline is always tried, as the thing to beat.
    pub fn admits(&self, solution: &Solution) -> bool {
        solution.baseline || self.is_chosen(&solution.family) || self.is_chosen(&solution.name)
    }

    /// Refuses a pattern of `-k` that can match neither a stock kernel nor a solution of these libraries.
    pub fn check_patterns(&self, libraries: &[&str]) -> Result<()> {
        let stock = self.stock.iter().flat_map(|file| &file.kernels).map(|kernel| kernel.name.as_str());
        let names: Vec<_> = stock.chain(libraries.iter().copied()).collect();
        for pattern in self.patterns.iter().flatten() {
            let text = pattern.as_str();
            if !names.iter().any(|name| pattern.matches(name))
                && !libraries.iter().any(|library| text.starts_with(library))
            {
                bail_input!(
                    "-k {text}: no such file, and no such kernel for these problems; {}",
                    crate::error::suggest(text, names)
                );
            }
        }
        Ok(())
    }
}
