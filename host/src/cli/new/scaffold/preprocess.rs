//! A preprocessor for a source and the user's headers. A real one would need a toolkit, and every system header.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::arithmetic::evaluate;
use super::code::Code;
use crate::compile::syntax::tokens::{Token, tokens};
use crate::error::Result;

/// The source is read as nvcc would read it for a recent GPU.
const PREDEFINED: &str = "#define __cplusplus 201703L\n#define __CUDACC__ 1\n#define __NVCC__ 1\n\
                          #define __CUDACC_VER_MAJOR__ 12\n#define __CUDA_ARCH__ 900\n#define __linux__ 1\n";
/// Macros stay as they are beyond this nesting, and after they have made this many tokens.
const MAX_DEPTH: usize = 64;
const MAX_EXPANDED_TOKENS: usize = 1 << 21;

#[derive(Default)]
pub struct Preprocessed {
    /// One token on each line.
    pub text: String,
    /// The headers that weren't found, with their quotes or angle brackets.
    pub other_headers: Vec<String>,
}

struct Macro {
    parameters: Option<Vec<String>>,
    body: Vec<String>,
}

/// The state of one `#if`.
#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Taken,
    NotYetTaken,
    Over,
}

#[derive(Default)]
struct Preprocessor<'a> {
    folders: &'a [PathBuf],
    macros: HashMap<String, Rc<Macro>>,
    /// The macros that are being expanded, which aren't expanded again.
    active: Vec<String>,
    expanded_tokens: usize,
    seen: HashSet<PathBuf>,
    output: Preprocessed,
}

/// Each of the `defines` is `NAME` or `NAME=VALUE`. Each header is read once.
pub fn preprocess(path: &Path, include: &[PathBuf], defines: &[String]) -> Result<Preprocessed> {
    let text = kernmark_text::read(path)?;
    let folders = [&[path.with_file_name("")], include].concat();
    let mut preprocessor = Preprocessor { folders: &folders, ..Preprocessor::default() };
    preprocessor.seen.extend(path.canonicalize());
    preprocessor.read(PREDEFINED, path)?;
    for define in defines {
        let (name, value) = define.split_once('=').unwrap_or((define, "1"));
        preprocessor.read(&format!("#define {name} {value}"), path)?;
    }
    preprocessor.read(&text, path)?;
    Ok(preprocessor.output)
}

impl Preprocessor<'_> {
    fn read(&mut self, text: &str, path: &Path) -> Result<()> {
        let text = text.replace("\r\n", "\n").replace("\\\n", "");
        let mut branches = Vec::new();
        for part in tokens(&text).chunk_by(|one, next| !one.is_directive() && !next.is_directive()) {
            let is_taken = branches.last().is_none_or(|last| *last == Branch::Taken);
            let operands = part[0].operands();
            match part[0].directive() {
                Some(word @ ("if" | "ifdef" | "ifndef")) => {
                    branches.push(if is_taken { self.branch(word, &operands) } else { Branch::Over });
                }
                Some(word @ ("elif" | "elifdef" | "elifndef" | "else")) => match branches.last_mut() {
                    Some(last) if *last == Branch::NotYetTaken => *last = self.branch(&word[2..], &operands),
                    Some(last) => *last = Branch::Over,
                    None => {}
                },
                Some("endif") => drop(branches.pop()),
                _ if !is_taken => {}
                Some("define") => self.define(&operands),
                Some("undef") => drop(self.macros.remove(texts(&operands).at(0))),
                Some("include") => self.include(&texts(&operands).concat(), path)?,
                Some(_) => {}
                None => {
                    let expanded = self.expand(&texts(part));
                    self.output.text.extend(expanded.into_iter().filter(|it| it != "#").map(|token| token + "\n"));
                }
            }
        }
        Ok(())
    }

    fn branch(&mut self, directive: &str, operands: &[Token]) -> Branch {
        let operands = texts(operands);
        let holds = match directive {
            "if" => self.holds(&operands),
            "ifdef" => self.macros.contains_key(operands.at(0)),
            "ifndef" => !self.macros.contains_key(operands.at(0)),
            _ => true,
        };
        if holds { Branch::Taken } else { Branch::NotYetTaken }
    }

    fn holds(&mut self, mut condition: &[&str]) -> bool {
        let mut resolved = Vec::new();
        loop {
            condition = match condition {
                ["defined", "(", name, ")", rest @ ..] | ["defined", name, rest @ ..] => {
                    resolved.push(if self.macros.contains_key(*name) { "1" } else { "0" });
                    rest
                }
                [token, rest @ ..] => {
                    resolved.push(token);
                    rest
                }
                [] => break,
            };
        }
        evaluate(&borrowed(&self.expand(&resolved)), &|_| Some(0)).is_some_and(|value| value != 0)
    }

    fn define(&mut self, operands: &[Token]) {
        let Some((name, rest)) = operands.split_first() else { return };
        let has_parameters = rest.first().is_some_and(|next| next.text == "(" && next.start == name.range().end);
        let rest = texts(rest);
        let mut definition = Macro { parameters: None, body: owned(&rest) };
        if has_parameters {
            let close = rest.closing(0);
            let names =
                rest[1..close].split_at_commas().into_iter().map(|it| it.concat().replace("...", "__VA_ARGS__"));
            definition.parameters = Some(names.collect());
            definition.body = owned(rest.get(close + 1..).unwrap_or_default());
        }
        self.macros.insert(name.text.into(), definition.into());
    }

    fn include(&mut self, written: &str, from: &Path) -> Result<()> {
        let name = written.trim_matches(['"', '<', '>']);
        let places = [from.with_file_name("")].into_iter().chain(self.folders.to_vec());
        let found = places.map(|folder| folder.join(name)).find(|file| file.is_file());
        match found {
            Some(file) if self.seen.insert(file.canonicalize()?) => self.read(&kernmark_text::read(&file)?, &file)?,
            Some(_) => {}
            None => self.output.other_headers.push(written.into()),
        }
        Ok(())
    }

    fn expand(&mut self, code: &[&str]) -> Vec<String> {
        let mut output = Vec::new();
        let mut index = 0;
        while let Some(&name) = code.get(index) {
            index += 1;
            let Some(definition) = self.expandable(name, code.at(index)) else {
                output.push(name.into());
                continue;
            };
            let mut arguments = Vec::new();
            if definition.parameters.is_some() {
                let close = code.closing(index);
                arguments = code[index + 1..close].split_at_commas();
                index = close + 1;
            }
            // An argument may use the same macro, so the empty name only counts the nesting.
            self.active.push(String::new());
            let body = self.substitute(&definition, &arguments);
            self.active.push(name.into());
            output.extend(self.expand(&borrowed(&body)));
            self.active.truncate(self.active.len() - 2);
        }
        output
    }

    fn expandable(&self, name: &str, next: &str) -> Option<Rc<Macro>> {
        let definition = self.macros.get(name).filter(|found| found.parameters.is_none() || next == "(")?;
        let is_within_limits = self.active.len() < MAX_DEPTH && self.expanded_tokens < MAX_EXPANDED_TOKENS;
        (is_within_limits && !self.active.iter().any(|active| active == name)).then(|| definition.clone())
    }

    /// A macro's body, with its arguments filled in.
    fn substitute(&mut self, definition: &Macro, arguments: &[&[&str]]) -> Vec<String> {
        const PASTE: [&str; 2] = ["#"; 2];
        let body = borrowed(&definition.body);
        let mut output: Vec<String> = Vec::new();
        for (index, &token) in body.iter().enumerate().filter(|(_, token)| **token != "#") {
            let position = definition.parameters.iter().flatten().position(|parameter| parameter == token);
            let given = match position {
                Some(first) if token == "__VA_ARGS__" => arguments.get(first..).unwrap_or_default().join(&","),
                Some(position) => arguments.get(position).copied().unwrap_or_default().to_vec(),
                None => vec![token],
            };
            let is_pasted = index >= 2 && body.has_at(index - 2, &PASTE);
            let mut replacement = if !is_pasted && body.before(index, 1) == "#" {
                vec!["\"\"".into()]
            } else if position.is_none() || is_pasted || body.has_at(index + 1, &PASTE) {
                owned(&given)
            } else {
                self.expand(&given)
            };
            self.expanded_tokens += replacement.iter().map(|token| token.len().div_ceil(16)).sum::<usize>();
            if is_pasted && !replacement.is_empty() {
                replacement[0].insert_str(0, &output.pop().unwrap_or_default());
            }
            output.extend(replacement);
        }
        output
    }
}

pub fn texts<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    tokens.iter().map(|token| token.text).collect()
}

fn owned(tokens: &[&str]) -> Vec<String> {
    tokens.iter().map(|&token| token.into()).collect()
}

fn borrowed(tokens: &[String]) -> Vec<&str> {
    tokens.iter().map(String::as_str).collect()
}
