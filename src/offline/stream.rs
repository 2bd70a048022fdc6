//! Finds the logs and calls in JSON as it arrives, however they are wrapped.
//! Only one record is held at a time, even inside one large reply.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, Read};

use anyhow::Result;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::documents::Documents;
use super::record::{Fields, Record};

/// The keys under which a reply, a subscription's message, a receipt, a block or a trace holds records.
const CONTAINERS: [&str; 6] = ["result", "params", "logs", "transactions", "receipts", "calls"];

const NO_RECORD: &str = "expected a log with `topics` or a transaction with `input`";

/// Takes each record, or the reason why some input is none, with the line where it starts.
pub type Sink<'a> = &'a mut dyn FnMut(usize, Result<Record, String>) -> io::Result<()>;

/// Reads to the end. Fails only if `input` or `sink` does.
pub fn read(input: impl Read, sink: Sink) -> Result<()> {
    let documents = RefCell::new(Documents::new(input)?);
    let stream = Stream { documents, sink: RefCell::new(sink), failure: RefCell::new(None) };
    while stream.read_document()? {}
    Ok(())
}

struct Stream<'a, R> {
    documents: RefCell<Documents<R>>,
    sink: RefCell<Sink<'a>>,
    /// The sink's error, which serde would turn into text.
    failure: RefCell<Option<io::Error>>,
}

impl<R: Read> Stream<'_, R> {
    /// Returns whether there was one.
    fn read_document(&self) -> io::Result<bool> {
        let Some(first) = self.documents.borrow_mut().start()? else { return Ok(false) };
        let line = self.line();
        if !matches!(first, b'{' | b'[') {
            let text = self.documents.borrow_mut().rest_of_line()?;
            self.emit(line, text.map_err(|error| error.to_string()).and_then(calldata))?;
            return Ok(true);
        }
        let Err(error) = self.deserialize(&mut serde_json::Deserializer::from_reader(self)) else {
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

    fn line(&self) -> usize {
        self.documents.borrow().line
    }

    fn emit(&self, line: usize, record: Result<Record, String>) -> io::Result<()> {
        self.documents.borrow_mut().start_record();
        self.sink.borrow_mut()(line, record)
    }

    fn found<E: de::Error>(&self, line: usize, record: Result<Record, String>) -> Result<(), E> {
        self.emit(line, record).map_err(|error| {
            self.failure.replace(Some(error));
            E::custom("the output failed")
        })
    }

    fn unexpected<E: de::Error>(&self, found: impl fmt::Display) -> Result<(), E> {
        self.found(self.line(), Err(format!("{NO_RECORD}, found {found}")))
    }

    /// Returns what it was before.
    fn set_in_list(&self, in_list: bool) -> bool {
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
        *slot = byte;
        Ok(1)
    }
}

impl<'de, R: Read> DeserializeSeed<'de> for &Stream<'_, R> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de, R: Read> Visitor<'de> for &Stream<'_, R> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("logs or transactions")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let outer = self.set_in_list(true);
        while list.next_element_seed(self)?.is_some() {}
        self.set_in_list(outer);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let (line, outer) = (self.line(), self.set_in_list(false));
        let (mut fields, mut is_container) = (Fields::default(), false);
        while let Some(mut key) = object.next_key::<String>()? {
            key.retain(|c| c != '_');
            key.make_ascii_lowercase();
            if CONTAINERS.contains(&key.as_str()) {
                is_container = true;
                object.next_value_seed(self)?;
            } else if let Some(slot) = fields.slot(&key) {
                *slot = Some(object.next_value()?);
            } else {
                object.next_value::<IgnoredAny>()?;
            }
        }
        self.set_in_list(outer);
        self.documents.borrow_mut().start_record();
        match fields.into_record() {
            Some(record) => self.found(line, record),
            None if is_container => Ok(()),
            None => self.found(line, Err(NO_RECORD.into())),
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.unexpected(format_args!("\"{text:.200}\""))
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.unexpected("null")
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.unexpected(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.unexpected(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.unexpected(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.unexpected(value)
    }
}
