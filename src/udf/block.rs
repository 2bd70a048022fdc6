//! A block of arguments, in the one shape that both wires are read into.

use std::ops::Range;

use crate::decode::Labelled;

/// An input buffer that grew past this for one block is given back afterwards.
pub const MAX_KEPT_BYTES: usize = 96 << 20;

pub struct Block<'a> {
    pub rows: usize,
    /// ClickHouse reads the answer as a new stream, which starts with a schema if the wire has one.
    pub begins_stream: bool,
    pub columns: Vec<Column<'a>>,
}

/// Where a column's strings lie. A NULL is an empty range.
#[derive(Default)]
pub struct Cells {
    pub strings: Vec<Range<usize>>,
    /// For a column of arrays: each row's part of `strings`.
    pub lists: Vec<Range<usize>>,
    pub is_list: bool,
    /// For a column that came as a dictionary: each row's place in it.
    pub labels: Vec<usize>,
}

impl Cells {
    pub fn reset(&mut self, is_list: bool) {
        self.strings.clear();
        self.lists.clear();
        self.labels.clear();
        self.is_list = is_list;
    }
}

#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub bytes: &'a [u8],
    pub cells: &'a Cells,
}

impl<'a> Column<'a> {
    #[inline(always)]
    pub fn string(self, row: usize) -> &'a [u8] {
        &self.bytes[self.cells.strings[row].clone()]
    }

    #[inline(always)]
    pub fn labelled(self, row: usize) -> Labelled<'a> {
        Labelled { text: self.string(row), label: self.cells.labels.get(row).copied() }
    }

    #[inline(always)]
    pub fn list(self, row: usize) -> impl Iterator<Item = &'a [u8]> {
        let strings = &self.cells.strings[self.cells.lists[row].clone()];
        strings.iter().map(move |string| &self.bytes[string.clone()])
    }
}
