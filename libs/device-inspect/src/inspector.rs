//! Launching a validator's kernels and reading their tallies.

use std::marker::PhantomData;

use bytemuck::{Pod, bytes_of};
use kernmark_plugin_api::{Buffer, Compiler, Device, LaunchShape, Module, Operand, Program, Result, Span};

use crate::Words;

/// Enough threads to keep a GPU's memory busy.
const GPU_THREADS: u64 = 256;
const GPU_BLOCKS_PER_UNIT: u64 = 8;
/// Less work than this isn't worth waking another core for.
const CPU_ITEMS_PER_THREAD: u64 = 1 << 15;

/// A validator's kernels. Nothing is compiled or allocated before it is needed.
pub struct Inspector {
    device: Device,
    program: Program,
    module: Option<Module>,
    tallies: Option<Buffer>,
}

/// Zeroed records on the device, in which kernels count. They are valid until the next [`Inspector::tallies`].
pub struct Tallies<T> {
    address: u64,
    count: usize,
    record: PhantomData<T>,
}

impl<T> Tallies<T> {
    pub fn address(&self, index: usize) -> u64 {
        self.address + (index * size_of::<T>()) as u64
    }
}

/// Puts a header before a source. The compiler's messages keep the source's own name and line numbers.
pub fn with_header(header: &str, name: &str, source: &str) -> String {
    format!("{header}\n#line 1 \"{name}\"\n{source}")
}

impl Inspector {
    /// The source may use everything in `inspect.h`.
    pub fn new(device: Device, name: &str, source: &str, entries: &[&str]) -> Self {
        let source = with_header(include_str!("inspect.h"), name, source);
        let program = Program::new(name, &source, &[entries, &["digest"]].concat());
        // `kernmark build` launches nothing, and reports by itself a program that doesn't compile.
        let module = if device.info().values.flag("compile_only") { device.compile(&program).ok() } else { None };
        Self { device, program, module, tallies: None }
    }

    /// Starts to compile the kernels in the background. The first sample waits for that, even if they aren't needed.
    pub fn prepare(&self, compiler: Option<&Compiler>) {
        if let Some(compiler) = compiler
            && self.module.is_none()
        {
            compiler.start(&self.program);
        }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn is_on_cpu(&self) -> bool {
        self.device.info().backend == "cpu"
    }

    /// Enqueues a kernel. `items` is the length of its longest `km::for_each_index` loop.
    pub fn launch(&mut self, entry: &str, items: u64, parameters: &[&[u8]]) -> Result<()> {
        if items == 0 {
            return Ok(());
        }
        let units = self.device.info().compute_units.max(1);
        let shape = if self.is_on_cpu() {
            let blocks = items.div_ceil(CPU_ITEMS_PER_THREAD).min(units);
            LaunchShape::linear(blocks as u32, 1)
        } else {
            let blocks = items.div_ceil(GPU_THREADS).min(units * GPU_BLOCKS_PER_UNIT);
            LaunchShape::linear(blocks as u32, GPU_THREADS as u32)
        };
        self.launch_as(entry, shape, parameters)
    }

    /// Enqueues a kernel with the given grid and block.
    pub fn launch_as(&mut self, entry: &str, shape: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
        let module = match &self.module {
            Some(module) => module,
            None => self.module.insert(self.device.compile(&self.program)?),
        };
        module.launch(entry, shape, parameters)
    }

    /// Provides `count` zeroed records, in the memory of the previous ones if that is large enough.
    pub fn tallies<T: Pod>(&mut self, count: usize) -> Result<Tallies<T>> {
        let bytes = (count.max(1) * size_of::<T>()) as u64;
        let buffer = match self.tallies.take() {
            Some(buffer) if buffer.span().bytes >= bytes => buffer,
            _ => self.device.allocate(bytes)?,
        };
        let address = self.tallies.insert(buffer).address();
        self.device.fill(Span { address, bytes }, 0)?;
        Ok(Tallies { address, count, record: PhantomData })
    }

    /// Waits for the kernels launched so far, and reads their tallies.
    pub fn read<T: Pod>(&self, tallies: Tallies<T>) -> Result<Vec<T>> {
        self.device.read(tallies.address, tallies.count)
    }

    /// A 64-bit digest of each operand's elements and their positions. Gaps are left out.
    ///
    /// Two digests are comparable if their operands have the same layout and alignment.
    pub fn digests<'a>(&mut self, operands: impl Iterator<Item = &'a Operand>) -> Result<Vec<u64>> {
        let all: Vec<_> = operands.map(Words::of).collect();
        let digests = self.tallies(all.len())?;
        for (index, words) in all.iter().enumerate() {
            self.launch("digest", words.walk.count, &[bytes_of(words), bytes_of(&digests.address(index))])?;
        }
        self.read(digests)
    }
}
