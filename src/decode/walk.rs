//! Walks a layout over a row's bytes and appends the text. All bounds checks are here.

use super::Texts;
use super::layout::{Encoding, Field, Layout, Member, Node};
use super::outcome::{ValueFault, Warnings};
use super::scalar::{Word, limbs, write_hex, write_scalar};
use super::string::write_string;

/// A row's values may take this much, and `TEXT_PER_INPUT_BYTE` more for each byte of its input.
/// Shared offsets and elements of no width could otherwise make any amount of text.
const TEXT_ALLOWANCE: usize = 4096;
pub const TEXT_PER_INPUT_BYTE: usize = 32;

/// The bytes of one row, as a layout sees them.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    /// One for each indexed parameter.
    pub topics: &'a [Word],
    pub data: &'a [u8],
    /// The input that picked the entry and is in neither of the others.
    selector_len: usize,
}

impl<'a> Row<'a> {
    pub fn new(topics: &'a [Word], data: &'a [u8], selector_len: usize) -> Self {
        Self { topics, data, selector_len }
    }

    /// The most text that the row may become.
    fn text_limit(&self) -> usize {
        TEXT_ALLOWANCE
            + TEXT_PER_INPUT_BYTE * (self.selector_len + 32 * self.topics.len() + self.data.len())
    }
}

/// Appends one value for each field. After a fault, which comes with the field's position,
/// the caller truncates `out`.
#[inline(never)]
pub(super) fn write_values(
    layout: &Layout,
    row: Row,
    out: &mut Texts,
) -> Result<Warnings, (usize, ValueFault)> {
    if let Some((position, why)) = layout.impossible {
        return Err((position, ValueFault::Impossible(why)));
    }
    let text_end = out.byte_len() + row.text_limit();
    let mut walk = Walk { row, out, text_end, used: 0, dirty: false };
    let mut topics = row.topics.iter();
    let mut head = 0;
    for (position, field) in layout.fields.iter().enumerate() {
        let (scalar, word) = match field {
            Field::Topic(scalar) => (*scalar, topics.next().expect("the topics were counted")),
            Field::Data(Node { encoding: Encoding::Scalar(scalar), .. }) => {
                head += 32;
                (*scalar, walk.word(head - 32).map_err(|fault| (position, fault))?)
            }
            Field::Data(node) => {
                walk.parameter(node, head).map_err(|fault| (position, fault))?;
                head += node.head;
                continue;
            }
        };
        walk.dirty |= write_scalar(walk.out, scalar, word);
        walk.out.finish();
    }
    walk.reserve(0).map_err(|fault| (layout.fields.len() - 1, fault))?;
    let used = walk.used.max(head);
    Ok(Warnings {
        dirty_padding: walk.dirty,
        trailing_bytes: used < row.data.len(),
        unpadded_tail: used > row.data.len(),
    })
}

struct Walk<'a> {
    row: Row<'a>,
    out: &'a mut Texts,
    /// The length that `out` may reach.
    text_end: usize,
    /// The end of the furthest dynamic value, padding included.
    used: usize,
    dirty: bool,
}

impl<'a> Walk<'a> {
    /// At the top level, bytes and strings are not quoted.
    fn parameter(&mut self, node: &Node, head: usize) -> Result<(), ValueFault> {
        match node.encoding {
            Encoding::Bytes => self.offset(0, head).and_then(|at| self.bytes(at))?,
            Encoding::String => self.offset(0, head).and_then(|at| self.string(at, false))?,
            _ => self.json(node, 0, head)?,
        }
        self.out.finish();
        self.reserve(0)
    }

    /// Writes the value whose head is at `head`. Offsets count from `base`.
    #[inline(always)]
    fn json(&mut self, node: &Node, base: usize, head: usize) -> Result<(), ValueFault> {
        if let Encoding::Scalar(scalar) = node.encoding {
            let word = self.word(head)?;
            self.out.write(b"\"");
            self.dirty |= write_scalar(self.out, scalar, word);
            self.out.write(b"\"");
        } else {
            let at = if node.dynamic { self.offset(base, head)? } else { head };
            self.compound(&node.encoding, at)?;
        }
        self.reserve(0)
    }

    fn compound(&mut self, encoding: &Encoding, at: usize) -> Result<(), ValueFault> {
        match encoding {
            Encoding::Array { element, len: Some(len) } => self.array(element, *len, at),
            Encoding::Array { element, len: None } => {
                let len = self.number(at)?;
                self.array(element, len, at + 32)
            }
            Encoding::Tuple { members, head } => self.tuple(members, *head, at),
            _ => {
                self.out.write(b"\"");
                match encoding {
                    Encoding::Bytes => self.bytes(at)?,
                    _ => self.string(at, true)?,
                }
                self.out.write(b"\"");
                Ok(())
            }
        }
    }

    fn array(&mut self, element: &Node, len: usize, at: usize) -> Result<(), ValueFault> {
        let heads = self.span(at, len.saturating_mul(element.head), "the elements")?;
        self.used = self.used.max(at + heads.len());
        self.reserve(element.least_text_of(len))?;
        self.out.write(b"[");
        if element.dynamic {
            self.dynamic_elements(element, heads.as_chunks().0, at)?;
        } else {
            for index in 0..len {
                if index > 0 {
                    self.out.write(b",");
                }
                self.json(element, at, at + index * element.head)?;
            }
        }
        self.out.write(b"]");
        Ok(())
    }

    /// Equal offsets give equal text, so the first of a run shows whether all of it fits the limit.
    fn dynamic_elements(
        &mut self,
        node: &Node,
        offsets: &[Word],
        at: usize,
    ) -> Result<(), ValueFault> {
        let mut head = at;
        for repeats in offsets.chunk_by(Word::eq).flat_map(|run| (0..run.len()).rev()) {
            if head > at {
                self.out.write(b",");
            }
            let room = self.room();
            self.json(node, at, head)?;
            self.reserve(repeats.saturating_mul(room - self.room()))?;
            head += 32;
        }
        Ok(())
    }

    fn tuple(&mut self, members: &[Member], heads: usize, at: usize) -> Result<(), ValueFault> {
        self.span(at, heads, "the components")?;
        self.used = self.used.max(at + heads);
        self.out.write(b"{");
        let mut head = at;
        for Member { label, node } in members {
            self.out.write(label);
            self.json(node, at, head)?;
            head += node.head;
        }
        self.out.write(b"}");
        Ok(())
    }

    fn bytes(&mut self, at: usize) -> Result<(), ValueFault> {
        let bytes = self.payload(at)?;
        self.reserve(2 * bytes.len())?;
        write_hex(self.out, bytes);
        Ok(())
    }

    fn string(&mut self, at: usize, escape: bool) -> Result<(), ValueFault> {
        let bytes = self.payload(at)?;
        // Dropped NULs count as text, or many offsets to one run of them would be unbounded work.
        let dropped = write_string(self.out, bytes, escape);
        self.text_end = self.text_end.saturating_sub(dropped);
        Ok(())
    }

    fn payload(&mut self, at: usize) -> Result<&'a [u8], ValueFault> {
        let len = self.number(at)?;
        let bytes = self.span(at + 32, len, "the content")?;
        self.used = self.used.max(at + 32 + len.next_multiple_of(32));
        Ok(bytes)
    }

    #[inline(always)]
    fn offset(&self, base: usize, head: usize) -> Result<usize, ValueFault> {
        let at = base.saturating_add(self.number(head)?);
        let found = self.row.data.len();
        if at > found { Err(ValueFault::Offset { at, found }) } else { Ok(at) }
    }

    /// An offset or a length. One too wide for `usize` is as far out of range as `usize::MAX`.
    #[inline(always)]
    fn number(&self, at: usize) -> Result<usize, ValueFault> {
        Ok(match limbs(self.word(at)?) {
            [low, 0, 0, 0] => low.try_into().unwrap_or(usize::MAX),
            _ => usize::MAX,
        })
    }

    #[inline(always)]
    fn word(&self, at: usize) -> Result<&'a Word, ValueFault> {
        Ok(self.span(at, 32, "a word")?.try_into().expect("32 bytes"))
    }

    #[inline(always)]
    fn span(&self, at: usize, len: usize, what: &'static str) -> Result<&'a [u8], ValueFault> {
        let span = self.row.data.get(at..).and_then(|rest| rest.get(..len));
        span.ok_or(ValueFault::Short { what, at, len, found: self.row.data.len() })
    }

    fn room(&self) -> usize {
        self.text_end.saturating_sub(self.out.byte_len())
    }

    /// Fails unless `len` more bytes of text are within the row's limit.
    #[inline(always)]
    fn reserve(&self, len: usize) -> Result<(), ValueFault> {
        if self.out.byte_len().saturating_add(len) > self.text_end {
            return Err(ValueFault::TooMuchText { limit: self.row.text_limit() });
        }
        Ok(())
    }
}
