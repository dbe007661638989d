//! Giving the user the tensors of a launch: as `.npy` files, or through the reporters.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::PathBuf;

use kernmark_inspect::{Walk, in_logical_order, outputs, read_span};
use kernmark_plugin_api::{
    DataType, Device, Draw, Error, Fault, Inputs, Level, Log, Operand, Result, Role, Setup, Trial,
};
use kernmark_report::RunFolder;
use npyz::half::{bf16, f16};
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

/// Well below any file system's limit.
const MAX_NAME: usize = 120;

pub struct Dump {
    device: Device,
    folder: RunFolder,
    log: Log,
    /// What the read-write tensors of the batch held before its launches.
    before: Vec<(Operand, Vec<u8>)>,
}

impl Dump {
    pub fn new(setup: &Setup) -> Result<Self> {
        Ok(Self { device: setup.device()?, folder: RunFolder::new(setup)?, log: setup.log()?, before: Vec::new() })
    }

    /// Keeps the inputs that the coming launch overwrites.
    pub fn keep_inputs(&mut self, trial: &Trial) -> Result<()> {
        let overwritten = trial.operands().iter().filter(|operand| operand.role == Role::InOut);
        let keep = |operand: &Operand| Ok((operand.clone(), read_span(&self.device, operand)?));
        self.before = overwritten.map(keep).collect::<Result<_>>()?;
        Ok(())
    }

    /// Writes the tensors of the launch that has just ended, and gives their folder.
    pub fn write(&mut self, trial: &mut Trial) -> Result<PathBuf> {
        let inputs = match trial.batch().inputs {
            inputs if let Some(draw) = Draw::of(inputs) => draw.name().into(),
            Inputs::Drawn(draw) => format!("draw-{draw}"),
            Inputs::Sparse(terms) => format!("sparse-{terms}"),
            Inputs::SmallIntegers => "small-integers".into(),
        };
        let folder = format!("dump/{}/{}/{inputs}", file_name(&trial.problem().key), file_name(&trial.solution().name));
        let mut save = |operand: &Operand, suffix: &str, memory: &[u8]| {
            let name = format!("{folder}/{}{suffix}.npy", file_name(&operand.name));
            let contents = npy(operand, memory).map_err(|error| Error::environment(error).at(&name))?;
            match self.folder.write(&name, &contents) {
                // The user's file stays, and the verdict doesn't depend on it.
                Err(error) if error.fault == Fault::Input => self.log.warn(format_args!("not dumped: {error}")),
                written => written?,
            }
            Ok::<_, Error>(())
        };
        for operand in tensors(trial) {
            save(operand, "", &read_span(&self.device, operand)?)?;
        }
        for (operand, memory) in &self.before {
            save(operand, ".before", memory)?;
        }
        for output in outputs(trial) {
            let widened = Operand { data_type: output.data_type.widened(), ..output.clone() };
            if let Some(memory) = Self::expected(&self.device, trial, &widened)? {
                save(&widened, ".expected", &memory)?;
            }
        }
        Ok(self.folder.path().join(folder))
    }

    /// The reference for one output, put together from its pieces.
    fn expected(device: &Device, trial: &mut Trial, whole: &Operand) -> Result<Option<Vec<u8>>> {
        let (mut memory, size) = (None, whole.data_type.bytes() as usize);
        for piece in 0..trial.reference_pieces()? {
            for part in trial.reference(piece)?.iter().filter(|part| part.got.name == whole.name) {
                let (walk, bytes) = (Walk::of(&part.expected.layout), read_span(device, &part.expected)?);
                let memory = memory.get_or_insert_with(|| vec![0; whole.span().bytes as usize]);
                for start in (0..walk.count).map(|index| walk.offset(index) as usize * size) {
                    memory[part.offset as usize * size + start..][..size].copy_from_slice(&bytes[start..][..size]);
                }
            }
        }
        Ok(memory)
    }
}

/// Sends the tensors of the launch that has just ended to the reporters.
pub fn show(trial: &mut Trial) -> Result<()> {
    tensors(trial).try_for_each(|operand| trial.show(Level::Normal, operand))?;
    if trial.reference_pieces()? == 1 {
        for part in trial.reference(0)? {
            trial.show(
                Level::Normal,
                &Operand { name: format!("{}.expected", part.got.name).into(), ..part.expected },
            )?;
        }
    }
    Ok(())
}

fn tensors<'a>(trial: &Trial<'a>) -> impl Iterator<Item = &'a Operand> + use<'a> {
    trial.operands().iter().filter(|operand| matches!(operand.role, Role::Input | Role::Output | Role::InOut))
}

/// A name that stays within its folder. One that has to be changed for that gets a hash, so that it stays distinct.
fn file_name(name: &str) -> String {
    let is_safe = |&(place, c): &(usize, char)| c.is_ascii_alphanumeric() || c == '_' || place > 0 && "-.".contains(c);
    let safe: String = name.char_indices().take(MAX_NAME).map(|c| if is_safe(&c) { c.1 } else { '_' }).collect();
    if safe == name && !name.is_empty() {
        return safe;
    }
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    format!("{safe}-{:016x}", hasher.finish())
}

fn npy(operand: &Operand, memory: &[u8]) -> io::Result<Vec<u8>> {
    let (shape, bytes) = (&operand.layout.sizes, in_logical_order(memory, &operand.layout, operand.data_type.bytes()));
    match operand.data_type {
        DataType::F64 => npy_of(shape, &bytes, f64::from_le_bytes),
        DataType::F32 => npy_of(shape, &bytes, f32::from_le_bytes),
        DataType::F16 => npy_of(shape, &bytes, f16::from_le_bytes),
        // NumPy has no such types, and `f32` holds them exactly.
        DataType::BF16 => npy_of(shape, &bytes, |bytes| bf16::from_le_bytes(bytes).to_f32()),
        narrow if narrow.is_float8() => npy_of(shape, &bytes, |byte: [u8; 1]| {
            narrow.decode(&byte).and_then(|value| value.as_f64()).unwrap_or(f64::NAN) as f32
        }),
        DataType::I8 => npy_of(shape, &bytes, i8::from_le_bytes),
        DataType::I16 => npy_of(shape, &bytes, i16::from_le_bytes),
        DataType::I32 => npy_of(shape, &bytes, i32::from_le_bytes),
        DataType::I64 => npy_of(shape, &bytes, i64::from_le_bytes),
        DataType::U8 => npy_of(shape, &bytes, u8::from_le_bytes),
        DataType::U16 => npy_of(shape, &bytes, u16::from_le_bytes),
        DataType::U32 => npy_of(shape, &bytes, u32::from_le_bytes),
        DataType::U64 => npy_of(shape, &bytes, u64::from_le_bytes),
        other => Err(io::Error::other(format!("NumPy has no type for {other}"))),
    }
}

fn npy_of<T: AutoSerialize, const N: usize>(
    shape: &[u64],
    bytes: &[u8],
    element: impl Fn([u8; N]) -> T,
) -> io::Result<Vec<u8>> {
    let mut file = Vec::with_capacity(bytes.len());
    let mut writer = WriteOptions::new().default_dtype().shape(shape).writer(&mut file).begin_nd()?;
    writer.extend(bytes.as_chunks().0.iter().copied().map(element))?;
    writer.finish()?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_names_stay_in_their_folder_and_distinct() {
        assert_eq!(file_name("softmax.THREADS-32"), "softmax.THREADS-32");
        let long = "x".repeat(300);
        let names = ["..", "../up", "/root", "a/b", "a|b", "", &long, &long[1..]].map(file_name);
        assert!(names.iter().all(|name| !name.contains('/') && !name.starts_with('.') && name.len() < 255));
        assert_eq!(names.iter().collect::<std::collections::HashSet<_>>().len(), names.len());
    }
}
