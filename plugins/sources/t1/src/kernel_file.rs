//! Writes the kernel file of a job, and tells the user what it has had to assume.

use std::fmt::{Display, Write};

use kernmark_plugin_api::{Error, Result};

use crate::Options;
use crate::arguments::{Arguments, Tensor, raw_file};
use crate::job::{AccessType, Job, ReferenceArgument};
use crate::launch::Launch;
use crate::python::{self, Translator, Variables};
use crate::space::{BLOCK_NAMES, Space, is_word};

/// Compilers' options that kernmark sets itself, or that only nvcc knows.
const OWN_OPTIONS: [&str; 7] = ["-std", "--std", "-O", "-arch", "--gpu-architecture", "-gencode", "-Xcompiler"];

#[derive(Default)]
pub struct Translation {
    pub text: String,
    pub remarks: Vec<String>,
}

pub fn translate(job: &Job, options: &Options) -> Result<Translation> {
    let space = Space::read(job)?;
    refuse_what_cannot_run(job, &space)?;
    let source_path = job.find(&job.kernel.file)?;
    let source = kernmark_text::read(&job.folder().join(&source_path))?;
    let mut arguments = Arguments::read(job, &space, &source)?;
    if !arguments.tensors.iter().any(Tensor::is_output) {
        return Err(job.error("Arguments", "no argument is an output; give one the `AccessType` WriteOnly"));
    }

    let mut writer = Writer { job, options, space: &space, out: Translation::default() };
    let has_expected = writer.problem(&mut arguments)?;
    writer.line("\n[[kernel]]");
    writer.key("source", quoted(&source_path.to_string_lossy()));
    writer.launch(&arguments)?;
    writer.variants(has_expected)?;
    writer.budget();
    Ok(writer.out)
}

fn refuse_what_cannot_run(job: &Job, space: &Space) -> Result<()> {
    let language = job.kernel.language.as_deref().unwrap_or("CUDA");
    let is_cuda = ["CUDA", "HIP", "CUPY", "NVCUDA"].iter().any(|known| known.eq_ignore_ascii_case(language));
    let (place, cause) = if !is_cuda {
        (language, format!("its language is {language}, and kernmark compiles CUDA and HIP"))
    } else if job.kernel.arguments.is_empty() {
        ("Arguments", "it lists no `Arguments`, so the kernel's inputs and outputs are unknown".into())
    } else {
        return Ok(());
    };
    let count = space.count().map(|count| format!("its {count} allowed variants")).unwrap_or("its variants".into());
    Err(job.error(place, format_args!("none of {count} can run: {cause}")))
}

pub fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// An expression as a value of TOML.
fn expression(text: &str) -> String {
    if text.parse::<i64>().is_ok() { text.into() } else { quoted(text) }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", joined(items))
}

fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn identifier(text: &str) -> String {
    text.replace(|character| !is_word(character), "_")
}

struct Writer<'a> {
    job: &'a Job,
    options: &'a Options,
    space: &'a Space,
    out: Translation,
}

impl<'a> Writer<'a> {
    fn line(&mut self, line: impl Display) {
        let _ = writeln!(self.out.text, "{line}");
    }

    fn key(&mut self, key: impl Display, value: impl Display) {
        self.line(format_args!("{key} = {value}"));
    }

    fn remark(&mut self, remark: impl Display) {
        self.out.remarks.push(remark.to_string());
    }

    /// Writes `[problem]` and the checks. Returns whether the job brings every expected output.
    fn problem(&mut self, arguments: &mut Arguments) -> Result<bool> {
        let job = self.job;
        let function = job.kernel.name.split('<').next().unwrap_or_default();
        let op = job.general["BenchmarkName"].as_str().filter(|name| !name.is_empty()).unwrap_or(function);
        self.line("# Translated from a T1 job. The paths are relative to that job's folder.\n\n[problem]");
        self.key("op", quoted(&identifier(op)));
        self.key("bytes", arguments.bytes().min(i64::MAX as u64));
        let enlarged = if self.options.exact_sizes { Vec::new() } else { arguments.enlarge_inputs() };
        if !enlarged.is_empty() {
            self.remark(format_args!(
                "the size of the largest argument is given to {}, since jobs often read beyond such an input; to keep \
                 each `Size` and fail those reads, give -p t1:exact_sizes=true",
                joined(enlarged)
            ));
        }

        let references = self.usable_references(arguments);
        let reference_of =
            |tensor: &Tensor| references.iter().find(|it| tensor.job_name.as_ref() == Some(&it.target_name));
        for tensor in &arguments.tensors {
            let mut keys = vec![format!("type = \"{}\"", tensor.data_type), format!("shape = [{}]", tensor.size)];
            // Kernel Tuner fills an output too, so a kernel may add to it or leave a part alone.
            match (tensor.access, &tensor.contents) {
                (AccessType::ReadOnly, _) => {}
                (AccessType::WriteOnly, None) => keys.push("access = \"write\"".into()),
                _ => keys.push("access = \"read-write\"".into()),
            }
            keys.extend(tensor.contents.clone());
            if let Some(reference) = reference_of(tensor) {
                keys.push(format!("expected = {}", raw_file(job, reference.data_source.as_deref())?));
            }
            self.key(format_args!("tensors.{}", tensor.name), format_args!("{{ {} }}", joined(keys)));
        }
        for (name, data_type, value) in &arguments.scalars {
            self.key(format_args!("scalars.{name}"), format_args!("{{ type = \"{data_type}\", value = {value} }}"));
        }

        let longest = arguments.tensors.iter().map(|tensor| tensor.size).max().unwrap_or(1);
        for output in arguments.tensors.iter().filter(|tensor| tensor.is_output() && tensor.data_type.is_float()) {
            self.line(format_args!("\n[check.{}]", output.name));
            match reference_of(output).and_then(|it| Some((it.validation_method.as_deref(), it.validation_threshold?)))
            {
                Some((Some("SideBySideRelativeComparison"), limit)) => self.key("rtol", format_args!("{limit:?}")),
                Some((_, limit)) => self.key("atol", format_args!("{limit:?}")),
                // The arrays are flat. Without this, each element would be taken for a sum over a whole array.
                None => {
                    self.line("# An estimate of the number of terms in an element's sum, which decides its tolerance.");
                    self.key("terms", longest.isqrt().max(longest / output.size));
                }
            }
        }
        Ok(!references.is_empty())
    }

    /// The job's expected outputs, if they can be used. They hold only for inputs that are the same in every tool.
    fn usable_references(&mut self, arguments: &Arguments) -> &'a [ReferenceArgument] {
        let references = &self.job.kernel.reference_arguments[..];
        let is_target = |tensor: &Tensor, it: &ReferenceArgument| tensor.job_name.as_ref() == Some(&it.target_name);
        let outputs = || arguments.tensors.iter().filter(|tensor| tensor.is_output());
        let is_random = |it: &Tensor| it.is_random || (it.contents.is_none() && it.access != AccessType::WriteOnly);
        let obstacle = if references.iter().any(|reference| reference.fill_type != "BinaryRaw") {
            "one of them is no BinaryRaw file"
        } else if arguments.tensors.iter().any(is_random) {
            "an input is random"
        } else if !outputs().all(|output| references.iter().any(|reference| is_target(output, reference))) {
            "an argument that isn't ReadOnly has none"
        } else {
            return references;
        };
        if !references.is_empty() {
            self.remark(format_args!("its `ReferenceArguments` aren't used, since {obstacle}"));
        }
        &[]
    }

    fn launch(&mut self, arguments: &Arguments) -> Result<()> {
        let kernel = &self.job.kernel;
        let Launch { grid, block, shared } = Launch::read(self.job, self.space)?;
        self.key("entry", quoted(&kernel.name));
        self.key("args", list(arguments.passed.iter().map(|name| quoted(name))));
        self.key("grid", list(grid.iter().map(|size| expression(size))));
        self.key("block", list(block.iter().map(|size| expression(size))));
        match (shared, arguments.shared_bytes) {
            (None, 0) => {}
            (None, bytes) => self.key("shared", expression(&bytes.to_string())),
            (Some(shared), 0) => self.key("shared", expression(&shared)),
            (Some(shared), bytes) => self.key("shared", quoted(&format!("({shared}) + {bytes}"))),
        }
        for (variable, name) in &arguments.constants {
            self.key(format_args!("constants.{variable}"), quoted(name));
        }
        self.compiler_options();

        let grid_names = ["grid_size_x", "grid_size_y", "grid_size_z"];
        let macros = BLOCK_NAMES.into_iter().zip(block).chain(grid_names.into_iter().zip(grid));
        for (name, value) in [("kernel_tuner", "1".to_owned())].into_iter().chain(macros) {
            if !self.space.tunables.contains_key(name) {
                self.key(format_args!("defines.{name}"), expression(&value));
            }
        }
        Ok(())
    }

    fn compiler_options(&mut self) {
        let mut words = self.job.kernel.compiler_options.iter().flat_map(|option| option.split_whitespace());
        let mut common = Vec::new();
        let mut for_cuda = Vec::new();
        while let Some(word) = words.next() {
            let is_own = OWN_OPTIONS.iter().any(|own| word.starts_with(own));
            let is_common = ["-D", "-U", "-I"].iter().any(|flag| word.starts_with(flag));
            let has_value_next = ["-D", "-U", "-I"].contains(&word) || (word != "-O" && OWN_OPTIONS.contains(&word));
            let value = if has_value_next { words.next().unwrap_or_default() } else { "" };
            let option = quoted(&format!("{word}{value}"));
            if is_common {
                common.push(option.clone());
            }
            if !is_own {
                for_cuda.push(option);
            }
        }
        if !for_cuda.is_empty() {
            self.key("options.cuda", list(for_cuda));
        }
        if !common.is_empty() {
            self.key("options.hip", list(&common));
            self.key("options.cpu", list(&common));
        }
    }

    fn variants(&mut self, has_expected: bool) -> Result<()> {
        let space = self.space;
        let changes_output = self.changes_output()?;
        let Some(default) = space.nearest_to_defaults(&changes_output) else {
            return Err(self.job.error("Conditions", "no variant was found that meets the conditions; loosen them"));
        };
        for (name, tunable) in &space.tunables {
            self.key(format_args!("tune.{name}"), list(&tunable.values));
        }
        if !space.rules.is_empty() {
            let rules: String = space.rules.iter().map(|rule| format!("    {},\n", quoted(&rule.text))).collect();
            self.key("when", format_args!("[\n{rules}]"));
        }
        for (name, value) in default.iter().filter(|(name, value)| *value != space.tunables[name].values[0]) {
            self.key(format_args!("default.{name}"), value);
        }
        self.key("baseline", true);
        if !has_expected {
            self.key("reference", true);
            self.remark_on_reference(&default, &changes_output);
        }
        if !changes_output.is_empty() {
            self.key("changes_output", list(changes_output.iter().map(|name| quoted(name))));
        }
        self.work()
    }

    fn remark_on_reference(&mut self, default: &Variables, changes_output: &[String]) {
        let shown = default.iter().filter(|(name, _)| self.space.tunables[name].values.len() > 1);
        let shown = shown.filter(|(name, _)| !changes_output.contains(name));
        let values = joined(shown.map(|(name, value)| format!("{name}={value}")));
        let is_moved = default.iter().any(|(name, value)| {
            self.space.tunables[name].default.as_ref().is_some_and(|default| !default.equals(value))
        });
        let which = if is_moved { "the allowed variant nearest to its defaults" } else { "its default variant" };
        let others = match changes_output {
            [] => "if a tunable changes the right output, give -p t1:changes_output=NAME".into(),
            names => format!("each variant's reference has that variant's {} (-p t1:changes_output)", joined(names)),
        };
        self.remark(format_args!("the job has no reference, so {which} is the reference ({values}); {others}"));
    }

    /// In temporal tiling, a launch takes several time steps.
    fn temporal_factor(&self) -> Option<&String> {
        let is_factor = |name: &&String| {
            let values = &self.space.tunables[*name].values;
            let counts_steps = values.iter().all(|value| value.number().is_ok_and(|steps| steps >= 1.0));
            name.to_lowercase().starts_with("temporal_til") && values.len() > 1 && counts_steps
        };
        self.space.tunables.keys().find(is_factor)
    }

    /// Unless the user names them, these are a factor of temporal tiling and the tunables that the data's sizes follow.
    fn changes_output(&self) -> Result<Vec<String>> {
        let tunables = &self.space.tunables;
        if let Some(names) = &self.options.changes_output {
            let names: Vec<_> =
                names.split('+').filter(|name| *name != "none").map(|it| it.trim().to_owned()).collect();
            return match names.iter().find(|name| !tunables.contains_key(*name)) {
                None => Ok(names),
                Some(name) => {
                    let cause = format!("`{name}` is no tunable; choose from {}", joined(tunables.keys()));
                    Err(Error::input(cause).at("-p t1:changes_output").at(&self.job.name))
                }
            };
        }
        let kernel = &self.job.kernel;
        let sizes = kernel.arguments.iter().filter_map(|argument| argument.size.as_ref()).chain(&kernel.problem_size);
        let sizes: Vec<_> = sizes.filter_map(|size| python::parse(&size.0).ok()).collect();
        let is_in_size = |name: &str| tunables[name].values.len() > 1 && sizes.iter().any(|size| size.mentions(name));
        Ok(tunables.keys().filter(|name| is_in_size(name) || self.temporal_factor() == Some(name)).cloned().collect())
    }

    fn work(&mut self) -> Result<()> {
        let Some(work) = self.options.work.clone().or(self.temporal_factor().cloned()) else { return Ok(()) };
        let translator = Translator { tunables: &self.space.lists(), constants: &Vec::new() };
        let translated = python::parse(&work).and_then(|node| translator.number(&node));
        self.key("work", quoted(&translated.map_err(|error| error.at("-p t1:work").at(&self.job.name))?));
        if self.options.work.is_none() {
            self.remark(format_args!(
                "`{work}` is taken for the number of time steps in a launch, so all times are for one step; to rank by \
                 the time of a launch, give -p t1:work=1"
            ));
        }
        Ok(())
    }

    fn budget(&mut self) {
        let Some(budget) = self.job.budget.first() else { return };
        let flag = match budget.kind.as_str() {
            "TuningDuration" => format!("{}s", budget.budget_value),
            "ConfigurationCount" => budget.budget_value.to_string(),
            _ => "COUNT".into(),
        };
        self.remark(format_args!(
            "its `Budget` and `Search` aren't applied; to limit the search, give --budget {flag}"
        ));
    }
}
