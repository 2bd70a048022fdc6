//! Reads a stream of JSON documents and lines of calldata, as it arrives.

use std::cell::{Cell, RefCell};
use std::io::{self, Read};

use anyhow::Result;
use serde::de::{self, DeserializeSeed};

use super::documents::Documents;
use super::record::Record;
use super::search::{NO_RECORD, Search};

/// Takes each record, or the reason why some input is none, with the line where it starts.
pub type Sink<'a> = &'a mut dyn FnMut(usize, Result<Record, String>) -> io::Result<()>;

/// Reads to the end. Fails only if `input` or `sink` does.
pub fn read(input: impl Read, sink: Sink) -> Result<()> {
    let documents = RefCell::new(Documents::new(input)?);
    let (failure, is_skimming) = Default::default();
    let stream = Stream { documents, sink: RefCell::new(sink), failure, is_skimming };
    while stream.read_document()? {}
    Ok(())
}

pub(super) struct Stream<'a, R> {
    documents: RefCell<Documents<R>>,
    sink: RefCell<Sink<'a>>,
    /// The sink's error, which serde would turn into text.
    failure: RefCell<Option<io::Error>>,
    /// Set under keys that we only search. Their text may be any bytes, which serde would refuse,
    /// and so all but ASCII is masked.
    pub is_skimming: Cell<bool>,
}

impl<R: Read> Stream<'_, R> {
    /// Returns whether there was one.
    fn read_document(&self) -> io::Result<bool> {
        let Some(first) = self.documents.borrow_mut().start()? else { return Ok(false) };
        let line = self.line();
        self.is_skimming.set(false);
        if !matches!(first, b'{' | b'[') {
            let text = self.documents.borrow_mut().rest_of_line()?;
            self.emit(line, text.map_err(|error| error.to_string()).and_then(calldata))?;
            return Ok(true);
        }
        let mut json = serde_json::Deserializer::from_reader(self);
        let Err(error) = Search::new(self).deserialize(&mut json) else {
            return Ok(true);
        };
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        if error.io_error_kind().is_some_and(|kind| kind != io::ErrorKind::FileTooLarge) {
            return Err(error.into());
        }
        let cause = match error.is_eof() {
            true => "the JSON is cut off".to_owned(),
            false => format!("the JSON that starts on this line is not valid: {error}"),
        };
        self.emit(line, Err(cause))?;
        self.documents.borrow_mut().rest_of_line().map(|_| true)
    }

    pub fn line(&self) -> usize {
        self.documents.borrow().line
    }

    fn emit(&self, line: usize, record: Result<Record, String>) -> io::Result<()> {
        self.start_record();
        self.sink.borrow_mut()(line, record)
    }

    pub fn found<E: de::Error>(
        &self,
        line: usize,
        record: Result<Record, String>,
    ) -> Result<(), E> {
        self.emit(line, record).map_err(|error| {
            self.failure.replace(Some(error));
            E::custom("the output failed")
        })
    }

    pub fn start_record(&self) {
        self.documents.borrow_mut().start_record();
    }

    /// Returns what it was before.
    pub fn set_in_list(&self, in_list: bool) -> bool {
        std::mem::replace(&mut self.documents.borrow_mut().in_list, in_list)
    }
}

fn calldata(line: Vec<u8>) -> Result<Record, String> {
    let line = String::from_utf8_lossy(&line);
    match line.trim() {
        hex if hex.starts_with("0x") && hex.is_ascii() => Ok(Record::call(hex)),
        other => Err(format!("{NO_RECORD}, found `{other:.60}`")),
    }
}

/// serde_json asks for one byte at a time.
impl<R: Read> Read for &Stream<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(slot) = buffer.first_mut() else { return Ok(0) };
        let Some(byte) = self.documents.borrow_mut().next_byte()? else { return Ok(0) };
        *slot = if self.is_skimming.get() && !byte.is_ascii() { b'?' } else { byte };
        Ok(1)
    }
}
