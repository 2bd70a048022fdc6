//! Cuts a stream into JSON documents, so that one which is cut off cannot swallow the next.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Result, ensure};

/// The most text that is read for one record: twice what the decoder's 16 MiB take as hex.
const MAX_RECORD_BYTES: usize = 64 << 20;

const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Documents<R> {
    input: BufReader<R>,
    /// Counted from 1.
    pub line: usize,
    /// The blanks at the start of this line, until something else is read.
    indent: usize,
    at_line_start: bool,
    /// The last byte that was no blank.
    previous: u8,
    document_indent: usize,
    record_bytes: usize,
    /// Whether the parser is between the elements of a list of records.
    pub in_list: bool,
}

impl<R: Read> Documents<R> {
    pub fn new(input: R) -> Result<Self> {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
        let start = input.fill_buf()?;
        if let Some((encoding, len)) = encoding_rs::Encoding::for_bom(start) {
            ensure!(encoding == encoding_rs::UTF_8, "it is {}; save it as UTF-8", encoding.name());
            input.consume(len);
        }
        Ok(Self {
            input,
            line: 1,
            indent: 0,
            at_line_start: true,
            previous: 0,
            document_indent: 0,
            record_bytes: 0,
            in_list: false,
        })
    }

    /// Moves to the next document, and returns its first byte. Commas may separate documents,
    /// and the byte order marks of files that were joined.
    pub fn start(&mut self) -> io::Result<Option<u8>> {
        let separates = |byte: u8| ",\u{feff}".as_bytes().contains(&byte);
        while self.peek()?.is_some_and(|byte| byte.is_ascii_whitespace() || separates(byte)) {
            self.advance();
        }
        (self.document_indent, self.at_line_start, self.in_list) = (self.indent, false, false);
        self.start_record();
        self.peek()
    }

    pub fn start_record(&mut self) {
        self.record_bytes = 0;
    }

    /// The next byte of this document. It ends before a line that looks like the start of
    /// another: one that is indented no further, and that does not go on with an object or a list.
    pub fn next_byte(&mut self) -> io::Result<Option<u8>> {
        let Some(byte) = self.peek()? else { return Ok(None) };
        if self.at_line_start && self.indent <= self.document_indent {
            let is_element = self.in_list && matches!(self.previous, b'[' | b',');
            if !is_element && !byte.is_ascii_whitespace() && !b"}]\",:".contains(&byte) {
                return Ok(None);
            }
        }
        self.record_bytes += 1;
        if self.record_bytes > MAX_RECORD_BYTES {
            return Err(too_long());
        }
        self.advance();
        Ok(Some(byte))
    }

    /// Reads to the end of the line, unless the line has only just begun.
    pub fn rest_of_line(&mut self) -> io::Result<io::Result<Vec<u8>>> {
        let (mut rest, mut len) = (Vec::new(), 0);
        while !self.at_line_start
            && let Some(byte) = self.peek()?
        {
            len += 1;
            rest.extend((len <= MAX_RECORD_BYTES).then_some(byte));
            self.advance();
        }
        Ok(if len <= MAX_RECORD_BYTES { Ok(rest) } else { Err(too_long()) })
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.input.fill_buf()?.first().copied())
    }

    /// Only after `peek` has found a byte.
    fn advance(&mut self) {
        match self.input.buffer()[0] {
            end @ (b'\n' | b'\r') => {
                self.line += usize::from(end == b'\n');
                (self.indent, self.at_line_start) = (0, true);
            }
            b' ' | b'\t' => self.indent += usize::from(self.at_line_start),
            byte => (self.previous, self.at_line_start) = (byte, false),
        }
        self.input.consume(1);
    }
}

fn too_long() -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, "a record is over 64 MiB")
}
