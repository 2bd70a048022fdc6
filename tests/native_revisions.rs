//! Native blocks in the form of each client revision, written from ClickHouse's own description of
//! the format. The embedded engine has no way to send them.

use std::io::{self, Read};
use std::time::Duration;

use evm_decode::internals::{Input, Wire};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

type Text = Option<Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Plain,
    Nullable,
    Array,
    Dictionary,
    Sparse,
    Replicated,
}

#[derive(Clone, Debug)]
struct Block {
    revision: u32,
    tagged_types: bool,
    forms: Vec<Form>,
    /// A column that is no array has the first text of each row, or NULL.
    rows: Vec<Vec<Text>>,
}

fn number(out: &mut Vec<u8>, n: usize) {
    out.push(n as u8 & 0x7f | if n > 0x7f { 0x80 } else { 0 });
    if n > 0x7f {
        number(out, n >> 7);
    }
}

fn with_length(out: &mut Vec<u8>, text: &[u8]) {
    number(out, text.len());
    out.extend(text);
}

fn ends(out: &mut Vec<u8>, lens: impl Iterator<Item = usize>) {
    let mut end = 0;
    for len in lens {
        end += len as u64;
        out.extend(end.to_le_bytes());
    }
}

fn bytes(text: &Text) -> &[u8] {
    text.as_deref().unwrap_or_default()
}

impl Block {
    fn firsts(&self) -> Vec<Text> {
        self.rows.iter().map(|row| row.first().cloned().flatten()).collect()
    }

    fn write(&self) -> Vec<u8> {
        let mut out = match self.revision {
            0 => vec![],
            1..54480 => vec![1, 0, 2, 0xff, 0xff, 0xff, 0xff, 0],
            _ => vec![1, 0, 2, 0xff, 0xff, 0xff, 0xff, 3, 0, 0],
        };
        number(&mut out, self.forms.len());
        number(&mut out, self.rows.len());
        self.forms.iter().for_each(|&form| self.column(&mut out, form));
        out
    }

    fn column(&self, out: &mut Vec<u8>, form: Form) {
        let form = match form {
            Form::Sparse if self.revision < 54483 => Form::Nullable,
            Form::Replicated if self.revision < 54482 => Form::Nullable,
            _ => form,
        };
        let (name, tags): (_, &[u8]) = match form {
            Form::Plain => ("String", &[0x15]),
            Form::Array => ("Array(Nullable(String))", &[0x1e, 0x23, 0x15]),
            Form::Dictionary => ("LowCardinality(Nullable(String))", &[0x26, 0x23, 0x15]),
            _ => ("Nullable(String)", &[0x23, 0x15]),
        };
        with_length(out, b"data");
        if self.tagged_types {
            out.extend(tags)
        } else {
            with_length(out, name.as_bytes())
        }
        match form {
            Form::Sparse => out.extend([1, 1]),
            Form::Replicated => out.extend([1, 4]),
            _ => out.extend((self.revision >= 54454).then_some(0)),
        }
        let (texts, rows) = (self.firsts(), self.rows.len());
        let backwards: Vec<_> = texts.iter().rev().cloned().collect();
        let indexes = (0..rows as u8).rev();
        match form {
            Form::Plain => self.strings(out, &texts),
            Form::Nullable => self.nullable(out, &texts),
            Form::Array => {
                ends(out, self.rows.iter().map(Vec::len));
                self.nullable(out, &self.rows.concat());
            }
            Form::Dictionary => {
                out.extend([1, 0x600, rows as u64].map(u64::to_le_bytes).concat());
                backwards.iter().for_each(|text| with_length(out, bytes(text)));
                out.extend((rows as u64).to_le_bytes().into_iter().chain(indexes));
            }
            Form::Replicated => {
                out.extend([rows as u8, 1].into_iter().chain(indexes).chain([rows as u8]));
                self.nullable(out, &backwards);
            }
            Form::Sparse => {
                let mut gaps: Vec<_> = texts.split(Option::is_some).map(<[_]>::len).collect();
                *gaps.last_mut().unwrap() |= 1 << 62;
                gaps.into_iter().for_each(|gap| number(out, gap));
                self.strings(out, &texts.into_iter().filter(Option::is_some).collect::<Vec<_>>());
            }
        }
    }

    fn nullable(&self, out: &mut Vec<u8>, texts: &[Text]) {
        out.extend(texts.iter().map(|text| u8::from(text.is_none())));
        self.strings(out, texts);
    }

    fn strings(&self, out: &mut Vec<u8>, texts: &[Text]) {
        if self.revision >= 54492 {
            ends(out, texts.iter().map(|text| bytes(text).len()));
            out.extend(texts.iter().flat_map(bytes));
        } else {
            texts.iter().for_each(|text| with_length(out, bytes(text)));
        }
    }
}

/// Like ClickHouse, it sends a block in pieces and then waits for the answer.
struct Sender {
    blocks: Vec<io::Cursor<Vec<u8>>>,
    piece: usize,
    answered: std::rc::Rc<std::cell::Cell<usize>>,
}

impl Read for Sender {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.piece.min(buffer.len());
        let read = self.blocks[self.answered.get()].read(&mut buffer[..len])?;
        assert!(read > 0, "the reader would hang");
        Ok(read)
    }
}

impl Input for Sender {
    fn stays_silent(&mut self, _: Duration) -> bool {
        let block = &self.blocks[self.answered.get()];
        block.position() == block.get_ref().len() as u64 || block.position().is_multiple_of(3)
    }
}

fn blocks() -> impl Strategy<Value = Block> {
    use Form::*;
    use proptest::sample::select;
    // Zeros and ones are what markers, NULL flags and offsets are made of.
    let byte = prop_oneof![0..2u8, any::<u8>()];
    let text = prop_oneof![vec(0..2u8, 0..3), vec(byte, 0..300)];
    let revision = select(&[0, 54405, 54454, 54460, 54465, 54480, 54483, 54492][..]);
    let forms = vec(select(&[Plain, Nullable, Array, Sparse, Replicated, Dictionary][..]), 2..4);
    // If every column starts with one zero byte, the ABI too, a block can be that of two revisions.
    let rows = vec(vec(proptest::option::of(text), 0..3), 1..12)
        .prop_filter("ambiguous", |rows| rows[0].first() != Some(&Some(vec![0])));
    (revision, proptest::bool::weighted(0.1), forms, rows).prop_map(
        |(revision, tagged_types, forms, rows)| Block { revision, tagged_types, forms, rows },
    )
}

fn assert_is_read(blocks: &[Block], piece: usize) {
    let answered = std::rc::Rc::<std::cell::Cell<usize>>::default();
    let written = blocks.iter().map(|block| io::Cursor::new(block.write())).collect();
    let mut reader =
        Wire::Native.reader(Sender { blocks: written, piece, answered: answered.clone() });
    for sent in blocks {
        let mut idled = false;
        let block = reader.next_block(&mut || idled = true).unwrap().unwrap();
        assert_eq!(
            (block.rows, block.columns.len(), idled),
            (sent.rows.len(), sent.forms.len(), true)
        );
        for (column, &form) in block.columns.iter().zip(&sent.forms) {
            for (row, (texts, first)) in sent.rows.iter().zip(sent.firsts()).enumerate() {
                match form {
                    Form::Array => assert!(column.list(row).eq(texts.iter().map(bytes))),
                    _ => assert_eq!(column.string(row), bytes(&first)),
                }
            }
        }
        answered.set(answered.get() + 1);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn one_process_reads_any_client_without_hanging(blocks in vec(blocks(), 1..3), piece in 20..3000usize) {
        assert_is_read(&blocks, piece);
    }
}

#[test]
fn the_one_column_of_the_version_function() {
    for revision in [0, 54405, 54460, 54480, 54492] {
        let rows = vec![vec![Some(b"-".to_vec())]];
        assert_is_read(
            &[Block { revision, tagged_types: false, forms: vec![Form::Plain], rows }],
            4096,
        );
    }
}

#[test]
fn a_first_column_that_reads_in_two_revisions() {
    let (forms, rows) = (vec![Form::Nullable, Form::Plain], vec![vec![Some(vec![0])]]);
    assert_is_read(&[Block { revision: 54405, tagged_types: false, forms, rows }], 4096);
}
