//! The entries of `ProblemSizes`.

use super::keys::{Key, Keys};
use super::node::{Flaw, Node, Read};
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
    /// Of A, B, C and D.
    pub strides: [Strides; 4],
    pub calls: u64,
    /// Whether an input is padded with zeros, as for a convolution.
    pub is_padded: bool,
}

impl Size {
    /// From the shape's sizes, which ldd, ldc, lda and ldb may follow. Those are raised to the least that fits.
    pub fn new(line: usize, shape: Shape, numbers: &[u64]) -> Self {
        let (m, n, k) = (numbers[0], numbers[1], numbers[shape.rank() - 1]);
        let least = [(2, if shape.trans_a { k } else { m }), (3, if shape.trans_b { n } else { k }), (1, m), (0, m)];
        let strides = least.map(|(place, least)| {
            [None, Some(numbers.get(shape.rank() + place).map_or(least, |&given| given.max(least))), None]
        });
        Self { line, sizes: [m, n, if shape.batched { numbers[2] } else { 1 }, k], strides, calls: 1, is_padded: false }
    }

    /// Reads a list of sizes, with or without leading dimensions.
    pub fn read(list: &Node, shape: Shape) -> Read<Self> {
        let (items, rank) = (list.list()?, shape.rank());
        if items.len() != rank && items.len() != rank + 4 {
            let (kind, sizes) =
                if shape.batched { ("a batched", "M, N, batch, K") } else { ("an unbatched", "M, N, K") };
            return Err(list.is_not(&format!("[{sizes}] for {kind} type, which ldd, ldc, lda, ldb may follow")));
        }
        let sizes = items[..rank].iter().map(Node::whole);
        let leading = items[rank..].iter().map(|item| Ok(item.whole_or_default()?.unwrap_or(0)));
        Ok(Self::new(list.line, shape, &sizes.chain(leading).collect::<Read<Vec<_>>>()?))
    }

    /// Reads a matrix's strides, which are taken as they are.
    pub fn read_strides(&mut self, matrix: usize, list: &Node, shape: Shape) -> Read<()> {
        let items = list.list()?;
        if items.len() >= shape.rank() {
            return Err(list.is_not(if shape.batched { "[element, leading, batch]" } else { "[element, leading]" }));
        }
        for (stride, item) in self.strides[matrix].iter_mut().zip(items) {
            *stride = item.whole_or_default()?.or(*stride);
        }
        Ok(())
    }

    fn read_exact(entry: &Node, shape: Shape) -> Read<Self> {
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
        match keys.left.first() {
            Some(key) => Err(unknown(key, "sizes, stridesA to stridesD, or count")),
            None => Ok(size),
        }
    }
}

fn unknown(key: &Key, known: &str) -> Flaw {
    Node::of_text(key.line, &key.name).is_not(known)
}

/// A list's entries, in the order of the file.
pub fn entries(list: &Node) -> Read<Vec<Key>> {
    let maps =
        list.list()?.iter().map(|item| Keys::of(item).map_err(|_| item.is_not("`Exact: [...]` or `Range: [...]`")));
    Ok(maps.collect::<Read<Vec<_>>>()?.into_iter().flat_map(|keys| keys.left).collect())
}

/// What the entries stand for, if that is `room` sizes at most: all ranges first, and then the exact sizes.
pub fn expand(entries: &[Key], shape: Shape, room: usize, remarks: &mut Remarks) -> Read<Vec<Size>> {
    let (mut sizes, mut exact) = (Vec::new(), Vec::new());
    for entry in entries {
        let (room, value) = (room - sizes.len() - exact.len(), &entry.value);
        let named = |flaw: Flaw| flaw.within(format_args!("{} {}", entry.name, value.sketch(2)));
        let too_many = || named(value.flaw(format_args!("it takes the file over {MAX_SIZES} sizes; ask for fewer")));
        match entry.name.as_str() {
            "Exact" if room == 0 => return Err(too_many()),
            "Exact" => exact.push(entry.read(|value| Size::read_exact(value, shape))?),
            "Range" => {
                let axes = value.items().filter(|axes| !axes.is_empty());
                let axes = axes.ok_or_else(|| value.is_not("a list with an entry for each index").within("Range"))?;
                if axes.len() > shape.rank() + 4 {
                    remarks.add("a Range's entries after ldb", remarks::UNUSED);
                }
                let range = Range::read(axes, shape.rank(), room).map_err(named)?.ok_or_else(too_many)?;
                sizes.extend(range.combinations().map(|numbers| Size::new(entry.line, shape, &numbers)));
            }
            "MinStride" => remarks.add("MinStride", remarks::ALLOCATION),
            _ => return Err(unknown(entry, "Exact or Range")),
        }
    }
    sizes.append(&mut exact);
    Ok(sizes)
}
