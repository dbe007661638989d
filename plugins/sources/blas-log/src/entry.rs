//! Finding an entry in a line of a log, and taking it apart into options.

use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::{Error, Result};
use kernmark_text::log::{Command, is_option};

use crate::reader::SYNTAX;

/// The library that wrote an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Rocblas,
    Hipblaslt,
}

/// How an entry is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A command line that replays one call.
    Command,
    /// A profile's YAML map.
    Profile,
}

/// The part of a line that is an entry.
pub enum Found<'a> {
    Command(Library, Command<'a>),
    /// A map, with the text before its `{` and the text after.
    Map {
        library: Library,
        prefix: &'a str,
        text: &'a str,
    },
}

/// A parsed entry.
pub struct Entry {
    pub library: Library,
    pub form: Form,
    /// Each option's name and value. Names are those of profiles, in lower case. A flag has an empty value.
    pub options: Vec<(String, String)>,
}

const PROGRAMS: [(&str, Library); 2] = [("rocblas-bench", Library::Rocblas), ("hipblaslt-bench", Library::Hipblaslt)];

/// Options and keys that other programs don't have. Any piece of a logged entry has some of them.
#[rustfmt::skip]
const DISTINCTIVE_WORDS: [&str; 18] = [
    "--transA", "--transB", "--transposeA", "--transposeB", "--lda", "--ldb", "--ldc", "--stride_a", "--stride_c",
    "--a_type", "--d_type", "--batch_count", "--solution_index", "--activation_type", "--any_stride",
    "rocblas_function:", "transA:", "call_count:",
];

/// Finds the entry in a line. Anything may stand before it: a path, a time stamp, or the application's unfinished line.
pub fn find(line: &str) -> Option<Found<'_>> {
    find_command(line).or_else(|| find_map(line))
}

/// Finds the first command of either program.
fn find_command(line: &str) -> Option<Found<'_>> {
    let found = PROGRAMS.map(|(program, library)| Some((library, Command::all(line, program).find(has_options)?)));
    let (library, command) = found.into_iter().flatten().min_by_key(|(_, command)| command.prefix.len())?;
    Some(Found::Command(library, command))
}

fn has_options(command: &Command) -> bool {
    let arguments = command.arguments;
    arguments == "\\" || (arguments.starts_with('-') && !arguments.starts_with("- "))
}

fn find_map(line: &str) -> Option<Found<'_>> {
    let mut pairs = line.split([',', '{']).filter_map(|pair| pair.split_once(':'));
    let (key, library) = pairs.find_map(|(key, value)| match (unquoted(key), unquoted(value)) {
        ("function", name) if name.starts_with("matmul") => Some((key, Library::Hipblaslt)),
        ("function", name) if name.starts_with("gemm") => Some((key, Library::Rocblas)),
        ("rocblas_function", _) => Some((key, Library::Rocblas)),
        _ => None,
    })?;
    let key_start = line.find(&format!("{key}:"))?;
    let opening = line[..key_start].rfind('{')?;
    Some(Found::Map { library, prefix: &line[..opening], text: &line[opening + 1..] })
}

/// Whether a line without an entry is a part of one.
pub fn is_fragment(line: &str) -> bool {
    let mut words = line.split(|character: char| character.is_whitespace() || ",{=\"'".contains(character));
    words.any(|word| DISTINCTIVE_WORDS.contains(&word)) && other_program(line).is_none()
}

/// Names the program if a line is the command of a related library, such as rocSOLVER, that logs to the same stream.
pub fn other_program(line: &str) -> Option<String> {
    let (start, _) = line.split_once("-bench -")?;
    let library = start.rsplit(|character: char| !character.is_ascii_alphanumeric()).next()?;
    let is_related = library.starts_with("roc") || library.starts_with("hip");
    is_related.then(|| format!("the program {}", quoted(&format!("{library}-bench"))))
}

impl<'a> Found<'a> {
    /// The text before the entry in its line.
    pub fn prefix(&self) -> &'a str {
        match self {
            Self::Command(_, command) => command.prefix,
            Self::Map { prefix, .. } => prefix.trim_end().trim_end_matches('-'),
        }
    }

    /// Parses the entry's options. An entry `is_wrapped` if lines were joined to it without a backslash.
    pub fn parse(&self, is_wrapped: bool) -> Result<Entry> {
        match *self {
            Self::Command(library, ref command) => {
                command.check_rest(&SYNTAX, is_wrapped)?;
                Ok(Entry { library, form: Form::Command, options: command_options(command.arguments)? })
            }
            Self::Map { library, text, .. } => Ok(Entry { library, form: Form::Profile, options: map_options(text)? }),
        }
    }
}

fn command_options(command: &str) -> Result<Vec<(String, String)>> {
    let words = shlex::split(command).ok_or_else(|| Error::input("a quotation mark is never closed; close it"))?;
    let mut words = words.into_iter().peekable();
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        if !is_option(&word) {
            return Err(Error::input(format_args!("{} belongs to no option; remove it", quoted(&word))));
        }
        let word = word.trim_start_matches('-');
        options.push(match word.split_once('=') {
            Some((name, value)) => (canonical(name), value.into()),
            None => (canonical(word), words.next_if(|next| !is_option(next)).unwrap_or_default()),
        });
    }
    Ok(options)
}

/// Parses the pairs of a map. A YAML parser would refuse the empty pairs that hipBLASLt writes.
fn map_options(text: &str) -> Result<Vec<(String, String)>> {
    let (pairs, rest) =
        text.split_once('}').ok_or_else(|| Error::input("no `}` ends the entry; put it on one line"))?;
    if find_map(rest).is_some() {
        return Err(Error::input("the line has two entries; give each its own line"));
    }
    let mut in_quotes = false;
    let pairs = pairs.split(|character| {
        in_quotes ^= matches!(character, '"' | '\'');
        character == ',' && !in_quotes
    });
    let mut options = Vec::new();
    for pair in pairs.filter(|pair| !matches!(pair.trim(), "" | ":")) {
        let Some((key, value)) = pair.split_once(':') else {
            return Err(Error::input(format_args!("{} has no value; write `key: value`", quoted(pair.trim()))));
        };
        options.push((canonical(unquoted(key)), unquoted(value).into()));
    }
    Ok(options)
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

/// The name that profiles use for an option.
pub fn canonical(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let canonical = match name.as_str() {
        "f" | "rocblas_function" => "function",
        "r" => "precision",
        "sizem" => "m",
        "sizen" => "n",
        "sizek" => "k",
        "transposea" => "transa",
        "transposeb" => "transb",
        "batch" => "batch_count",
        "i" => "iters",
        "j" => "cold_iters",
        _ => return name,
    };
    canonical.into()
}

impl Entry {
    /// An option's value, if it is given.
    pub fn text(&self, name: &str) -> Option<&str> {
        let (_, value) = self.options.iter().find(|(option, _)| option == name)?;
        Some(value)
    }

    pub fn is_repeated(&self, name: &str) -> bool {
        self.options.iter().filter(|(option, _)| option == name).count() > 1
    }

    /// Removes an option, and returns its value.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let index = self.options.iter().position(|(option, _)| option == name)?;
        let (_, value) = self.options.remove(index);
        Some(value)
    }

    /// Sets an option, replacing any value that it had.
    pub fn set(&mut self, name: &str, value: &str) {
        self.take(name);
        self.options.push((name.into(), value.into()));
    }

    /// An option's value, parsed.
    pub fn get<T>(&self, name: &str, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
        match self.text(name) {
            Some("") => Err(Error::input(format_args!("`{name}` has no value; give it one"))),
            text => text.map(parse).transpose().map_err(|error| error.at(name)),
        }
    }

    /// Whether an option is given, and isn't switched off.
    pub fn is_on(&self, name: &str) -> bool {
        self.text(name).is_some_and(|value| !is_off(value))
    }
}

/// Whether a value switches its option off.
pub fn is_off(value: &str) -> bool {
    ["false", "none"].iter().any(|off| value.eq_ignore_ascii_case(off)) || value.parse() == Ok(0.0)
}
