//! NVRTC and hiprtc, which have one interface under two prefixes.

pub mod hiprtc;
pub mod nvrtc;
mod opened_files;

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::compile::{Binary, Compiled, FilesRead, Target, Unit, failure};
use crate::error::{At, Error, Result, bail_env};
use crate::vendor::libraries::functions;

/// A compiler that is a library. It is opened by its path, since the cache's key describes that very file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Compiler {
    pub file: PathBuf,
    bytes: u64,
}

impl Compiler {
    pub fn at(file: &Path) -> Result<Self> {
        let file = file.canonicalize().at(file.display())?;
        Ok(Self { bytes: file.metadata()?.len(), file })
    }

    /// The file's name, which has its version in it.
    pub fn name(&self) -> String {
        self.file.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The folders of its headers, which `find` is asked for only once.
    pub fn headers(&self, find: fn(&Path) -> Vec<PathBuf>) -> Vec<PathBuf> {
        static FOUND: Mutex<BTreeMap<PathBuf, Vec<PathBuf>>> = Mutex::new(BTreeMap::new());
        let mut found = FOUND.lock().expect("nothing panics under this lock");
        found.entry(self.file.clone()).or_insert_with(|| find(&self.file)).clone()
    }

    /// The same wherever it is installed.
    pub fn without_folder(&self) -> Self {
        Self { file: self.name().into(), bytes: self.bytes }
    }
}

/// The status of both compilers for a lack of memory.
const OUT_OF_MEMORY: c_int = 1;

type Program = *mut c_void;

functions!(Functions {
    CreateProgram(*mut Program, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
    DestroyProgram(*mut Program);
    AddNameExpression(Program, *const c_char);
    CompileProgram(Program, c_int, *const *const c_char);
    GetProgramLogSize(Program, *mut usize);
    GetProgramLog(Program, *mut u8);
    GetCodeSize(Program, *mut usize);
    GetCode(Program, *mut u8);
    GetLoweredName(Program, *const c_char, *mut *const c_char);
});

pub struct Rtc {
    prefix: &'static str,
    call: Functions,
}

fn c_strings(texts: impl IntoIterator<Item = String>) -> Result<Vec<CString>> {
    let convert = |text| CString::new(text).map_err(|_| Error::input("the source or an option has a NUL byte in it"));
    texts.into_iter().map(convert).collect()
}

impl Rtc {
    /// `code` is the library's word for a binary.
    pub fn open(compiler: &Compiler, prefix: &'static str, code: &str) -> Result<Self> {
        let call = Functions::open(&compiler.file, |name| format!("{prefix}{}", name.replace("Code", code)))?;
        Ok(Self { prefix, call })
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status != 0 {
            bail_env!("{} failed with status {status}", self.prefix);
        }
        Ok(())
    }

    pub fn compile(&self, unit: &Unit, name: &str) -> Result<Compiled> {
        let mut read = FilesRead::default();
        let binary = if let Target::Cuda { compiler, .. } = &unit.target {
            let (binary, files) = opened_files::during(&compiler.file, || self.compile_with(unit, name, &[]));
            read.headers.extend(files);
            binary?
        } else {
            let rules = tempfile::NamedTempFile::new()?;
            let binary = self.compile_with(unit, name, &["-MD", "-MF", &rules.path().to_string_lossy()])?;
            read.add_rules(&kernmark_text::read(rules.path())?);
            binary
        };
        // hiprtc names temporary files of its own too.
        read.headers.retain(|file| file.is_file());
        Ok(Compiled { binary, read })
    }

    /// The unit's own options go over its target's, and its own folders before kernmark's and the toolkit's.
    fn compile_with(&self, unit: &Unit, name: &str, more_options: &[&str]) -> Result<Binary> {
        let include =
            [unit.source.include.clone(), unit.target.stock_headers()?, unit.target.toolkit_headers()].concat();
        let include = include.iter().map(|folder| format!("-I{}", folder.display()));
        let options = unit.target.options(false).into_iter().chain([format!("-D{}=1", unit.target.marker())]);
        let options = options.chain(more_options.iter().map(|&option| option.into()));
        let options = c_strings(options.chain(include).chain(unit.options.iter().cloned()))?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let source = c_strings([unit.text(), name.into()])?;
        let entries = c_strings(unit.entries.iter().cloned())?;

        // SAFETY: every string outlives the program, each buffer has the size that the library asked for, and the
        // program is used only between its creation and its destruction.
        unsafe {
            let (call, mut program, none) = (&self.call, ptr::null_mut(), ptr::null());
            self.check((call.CreateProgram)(&mut program, source[0].as_ptr(), source[1].as_ptr(), 0, none, none))?;
            let fetch = |size_of: unsafe extern "C" fn(_, _) -> _, get: unsafe extern "C" fn(_, _) -> _| {
                let mut size = 0;
                self.check(size_of(program, &raw mut size))?;
                // hiprtc doesn't count a log's final NUL.
                let mut bytes = vec![0u8; size + 1];
                self.check(get(program, bytes.as_mut_ptr()))?;
                bytes.truncate(size);
                Ok::<_, Error>(bytes)
            };
            let lowered = |entry: &CString| {
                let mut name = ptr::null();
                self.check((call.GetLoweredName)(program, entry.as_ptr(), &mut name)).at(entry.to_string_lossy())?;
                Ok(CStr::from_ptr(name).to_string_lossy().into_owned())
            };
            let build = || {
                entries.iter().try_for_each(|entry| self.check((call.AddNameExpression)(program, entry.as_ptr())))?;
                let status = (call.CompileProgram)(program, options.len() as c_int, options.as_ptr());
                if status == OUT_OF_MEMORY {
                    return Err(failure::stopped(format_args!("{} is out of memory", self.prefix)));
                }
                if status != 0 {
                    let log = fetch(call.GetProgramLogSize, call.GetProgramLog)?;
                    return Err(Error::input(String::from_utf8_lossy(&log).trim_end_matches('\0')));
                }
                let symbols = entries.iter().map(lowered).collect::<Result<_>>()?;
                Ok(Binary { code: fetch(call.GetCodeSize, call.GetCode)?, symbols })
            };
            let binary = build();
            (call.DestroyProgram)(&mut program);
            binary
        }
    }
}
