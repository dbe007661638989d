//! The entries of `ProblemSizes`.

use super::keys::{Key, Keys};
use super::node::{Diagnostic, Node, Parsed};
use super::range::Range;
use super::remarks::{self, Remarks};
use super::shape::Shape;

/// The most sizes of one file. Each counts once for each of its variants.
pub const MAX_SIZES: usize = 1_000_000;

/// A matrix's steps from element to element, from column to column, and through the batch. `None` is packed.
pub type Strides = [Option<u64>; 3];

/// One problem of a type.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Size {
    pub line: usize,
    /// M, N, the batch and K.
    pub sizes: [u64; 4],
    /// The strides of A, B, C and D.
    pub strides: [Strides; 4],
    pub calls: u64,
    /// Whether an input is padded with zeros, as for a convolution.
    pub is_padded: bool,
}

impl Size {
    /// Takes the shape's sizes, which ldd, ldc, lda and ldb may follow. Those are raised to the smallest that fits.
    pub fn new(line: usize, shape: Shape, numbers: &[u64]) -> Self {
        let (sizes, leading_dimensions) = numbers.split_at(shape.rank());
        let m = sizes[0];
        let n = sizes[1];
        let batch = if shape.batched { sizes[2] } else { 1 };
        let k = sizes[shape.rank() - 1];
        let strides = |position: usize, rows: u64| {
            let ld = leading_dimensions.get(position).copied().unwrap_or(0);
            [None, Some(ld.max(rows)), None]
        };
        let d = strides(0, m);
        let c = strides(1, m);
        let a = strides(2, if shape.trans_a { k } else { m });
        let b = strides(3, if shape.trans_b { n } else { k });
        Self { line, sizes: [m, n, batch, k], strides: [a, b, c, d], calls: 1, is_padded: false }
    }

    /// The leading dimensions in Tensile's order: ldd, ldc, lda, ldb.
    pub fn leading_dimensions(&self) -> [Option<u64>; 4] {
        let [a, b, c, d] = self.strides;
        [d, c, a, b].map(|[_, ld, _]| ld)
    }

    /// Reads a list of sizes, with or without leading dimensions.
    pub fn read(list: &Node, shape: Shape) -> Parsed<Self> {
        let items = list.list()?;
        let rank = shape.rank();
        if items.len() != rank && items.len() != rank + 4 {
            let form = if shape.batched { "[M, N, batch, K] for a batched" } else { "[M, N, K] for an unbatched" };
            return Err(list.unexpected(&format!("{form} type, which ldd, ldc, lda, ldb may follow")));
        }
        let sizes = items[..rank].iter().map(Node::whole);
        let leading = items[rank..].iter().map(|item| Ok(item.whole_or_default()?.unwrap_or(0)));
        let numbers = sizes.chain(leading).collect::<Parsed<Vec<_>>>()?;
        Ok(Self::new(list.line, shape, &numbers))
    }

    /// Reads the strides of matrix 0 to 3, which are A to D. Unlike leading dimensions, they are never raised.
    pub fn read_strides(&mut self, matrix: usize, list: &Node, shape: Shape) -> Parsed<()> {
        let items = list.list()?;
        if items.len() >= shape.rank() {
            return Err(list.unexpected(if shape.batched {
                "[element, leading, batch]"
            } else {
                "[element, leading]"
            }));
        }
        for (stride, item) in self.strides[matrix].iter_mut().zip(items) {
            *stride = item.whole_or_default()?.or(*stride);
        }
        Ok(())
    }

    fn read_exact(entry: &Node, shape: Shape) -> Parsed<Self> {
        if entry.pairs().is_none() {
            return Self::read(entry, shape);
        }
        let mut keys = Keys::of(entry)?;
        let mut size = keys.require("sizes", |list| Self::read(list, shape))?;
        for (matrix, name) in ["stridesA", "stridesB", "stridesC", "stridesD"].into_iter().enumerate() {
            keys.get(&[name], |list| size.read_strides(matrix, list, shape))?;
        }
        size.calls = keys.get(&["count"], Node::whole)?.unwrap_or(1);
        let pads = keys.take_all(&["padStartA", "padEndA", "padStartB", "padEndB"]);
        size.is_padded = pads.iter().any(|pad| !pad.value.items().unwrap_or(&[]).iter().all(Node::is_off));
        match keys.unread.first() {
            Some(key) => Err(key.unexpected("sizes, stridesA to stridesD, or count")),
            None => Ok(size),
        }
    }
}

/// A list's entries, in the order of the file.
pub fn entries(list: &Node) -> Parsed<Vec<Key>> {
    let mut entries = Vec::new();
    for item in list.list()? {
        let keys = Keys::of(item).map_err(|_| item.unexpected("`Exact: [...]` or `Range: [...]`"))?;
        entries.extend(keys.unread);
    }
    Ok(entries)
}

/// Lists the sizes of the entries: all ranges first, and then the exact sizes. More than `room` sizes are an error.
pub fn expand(entries: &[Key], shape: Shape, room: usize, remarks: &mut Remarks) -> Parsed<Vec<Size>> {
    let mut sizes = Vec::new();
    let mut exact = Vec::new();
    for entry in entries {
        let room = room - sizes.len() - exact.len();
        match entry.name.as_str() {
            "Exact" if room == 0 => return Err(too_many(entry)),
            "Exact" => exact.push(entry.read(|value| Size::read_exact(value, shape))?),
            "Range" => {
                let range = read_range(entry, shape, room, remarks)?;
                sizes.extend(range.combinations().map(|numbers| Size::new(entry.line, shape, &numbers)));
            }
            "MinStride" => remarks.add("MinStride", remarks::ALLOCATION),
            _ => return Err(entry.unexpected("Exact or Range")),
        }
    }
    sizes.append(&mut exact);
    Ok(sizes)
}

fn read_range(entry: &Key, shape: Shape, room: usize, remarks: &mut Remarks) -> Parsed<Range> {
    let axes = entry.value.items().unwrap_or_default();
    if axes.is_empty() {
        return Err(entry.value.unexpected("a list with an entry for each index").within("Range"));
    }
    if axes.len() > shape.rank() + 4 {
        remarks.add("a Range's entries after ldb", remarks::UNUSED);
    }
    let range = Range::read(axes, shape.rank(), room).map_err(|diagnostic| within_entry(diagnostic, entry))?;
    range.ok_or_else(|| too_many(entry))
}

fn too_many(entry: &Key) -> Diagnostic {
    within_entry(entry.value.error(format_args!("it takes the file over {MAX_SIZES} sizes; ask for fewer")), entry)
}

/// Puts the whole entry in front of a message.
fn within_entry(diagnostic: Diagnostic, entry: &Key) -> Diagnostic {
    diagnostic.within(format_args!("{} {}", entry.name, entry.value.excerpt(2)))
}
