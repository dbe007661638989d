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

/// Zeroed records on the device, for kernels to count into. Valid until their inspector is asked for others.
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

impl Inspector {
    /// The source may use `inspect.h`.
    pub fn new(device: Device, name: &str, source: &str, entries: &[&str]) -> Self {
        let source = format!("{}\n#line 1 \"{name}\"\n{source}", include_str!("inspect.h"));
        let program = Program::new(name, &source, &[entries, &["digest"]].concat());
        // `kernmark build` launches nothing, and reports by itself a program that doesn't compile.
        let module = device.info().values.flag("compile_only").then(|| device.compile(&program).ok()).flatten();
        Self { device, program, module, tallies: None }
    }

    /// Starts to compile the kernels, which are sure to be launched before anything is timed.
    pub fn prepare(&self, compiler: Option<&Compiler>) {
        if let Some(compiler) = compiler.filter(|_| self.module.is_none()) {
            compiler.start(&self.program);
        }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Enqueues a kernel whose longest `km::for_each_index` has so many items.
    pub fn launch(&mut self, entry: &str, items: u64, parameters: &[&[u8]]) -> Result<()> {
        if items == 0 {
            return Ok(());
        }
        let info = self.device.info();
        let units = info.compute_units.max(1);
        let (blocks, threads) = match info.backend.as_str() {
            "cpu" => (items.div_ceil(CPU_ITEMS_PER_THREAD).min(units), 1),
            _ => (items.div_ceil(GPU_THREADS).min(units * GPU_BLOCKS_PER_UNIT), GPU_THREADS),
        };
        self.launch_as(entry, LaunchShape::linear(blocks as u32, threads as u32), parameters)
    }

    pub fn launch_as(&mut self, entry: &str, shape: LaunchShape, parameters: &[&[u8]]) -> Result<()> {
        let module = match &self.module {
            Some(module) => module,
            None => self.module.insert(self.device.compile(&self.program)?),
        };
        module.launch(entry, shape, parameters)
    }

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

    /// Waits for the kernels so far.
    pub fn read<T: Pod>(&self, tallies: Tallies<T>) -> Result<Vec<T>> {
        self.device.read(tallies.address, tallies.count)
    }

    /// A 64-bit digest of each operand's elements and their places, without its gaps.
    ///
    /// Digests are comparable between operands of one layout and alignment.
    pub fn digests<'a>(&mut self, operands: impl Iterator<Item = &'a Operand>) -> Result<Vec<u64>> {
        let all: Vec<_> = operands.map(Words::of).collect();
        let digests = self.tallies(all.len())?;
        for (index, words) in all.iter().enumerate() {
            self.launch("digest", words.walk.count, &[bytes_of(words), bytes_of(&digests.address(index))])?;
        }
        self.read(digests)
    }
}
