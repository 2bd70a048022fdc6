//! Finds the logs and calls in a JSON document, however they are wrapped.
//!
//! Under the keys that nodes use, a record is expected: it is passed on at once, and anything else
//! is an error. Under any other key, only what is plainly a record counts. That is held back until
//! the object around it ends, and dropped if the object is itself a record, as a log may carry its
//! own transaction, or its decoded arguments. Only the logs inside a transaction stay.

use std::fmt;
use std::io::Read;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::record::Fields;
use super::stream::Stream;

pub(super) const NO_RECORD: &str = "expected a log with `topics` or a transaction with `input`";

/// The keys under which a reply, a subscription's message, a receipt, a block or a trace holds records.
const NODES_KEYS: [&str; 6] = ["result", "params", "logs", "transactions", "receipts", "calls"];

/// An empty list under one of these is a page with no rows, and no error.
const PAGES_KEYS: [&str; 7] = ["items", "rows", "results", "data", "records", "events", "txs"];

/// An object with more records than this inside it is taken for a wrapper, which bounds memory.
const MAX_HELD: usize = 1000;

pub(super) struct Search<'s, 'a, R> {
    stream: &'s Stream<'a, R>,
    expects_records: bool,
    is_in_list: bool,
}

/// What a value comes to, apart from the records that were passed on.
#[derive(Default)]
pub(super) struct Found {
    /// Each with its line. `None` is something else in a list of records.
    held: Vec<(usize, Option<Fields>)>,
    has_records: bool,
    /// It is a list with nothing in it, or a wrapper that needs no records to be one.
    may_be_empty: bool,
    scalar: Option<Value>,
}

impl<'s, 'a, R: Read> Search<'s, 'a, R> {
    pub fn new(stream: &'s Stream<'a, R>) -> Self {
        Self { stream, expects_records: true, is_in_list: false }
    }

    fn inner(&self, expects_records: bool, is_in_list: bool) -> Self {
        Self { stream: self.stream, expects_records, is_in_list }
    }

    fn take<E: de::Error>(&self, found: &mut Found, more: Found) -> Result<(), E> {
        found.has_records |= more.has_records;
        found.held.extend(more.held);
        match found.held.len() > MAX_HELD {
            true if found.has_records => self.pass_on(found),
            true => {
                found.held.clear();
                Ok(())
            }
            false => Ok(()),
        }
    }

    fn pass_on<E: de::Error>(&self, found: &mut Found) -> Result<(), E> {
        found.held.drain(..).try_for_each(|(line, fields)| {
            self.stream.found(line, fields.ok_or(NO_RECORD.into()).and_then(Fields::into_record))
        })
    }

    fn scalar<E: de::Error>(self, value: impl Into<Value>) -> Result<Found, E> {
        let value = value.into();
        if self.expects_records {
            let cause = format!("{NO_RECORD}, found {:.200}", value.to_string());
            self.stream.found(self.stream.line(), Err(cause))?;
        }
        Ok(Found { scalar: Some(value), ..Found::default() })
    }
}

impl<'de, R: Read> DeserializeSeed<'de> for Search<'_, '_, R> {
    type Value = Found;

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<Found, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de, R: Read> Visitor<'de> for Search<'_, '_, R> {
    type Value = Found;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("logs or transactions")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Found, A::Error> {
        let outer = self.stream.set_in_list(true);
        let mut found = Found { may_be_empty: true, ..Found::default() };
        while let Some(mut element) =
            list.next_element_seed(self.inner(self.expects_records, true))?
        {
            found.may_be_empty = false;
            if !self.expects_records && !element.has_records && !element.may_be_empty {
                element.held.push((self.stream.line(), None));
            }
            self.take(&mut found, element)?;
        }
        self.stream.set_in_list(outer);
        found.held.retain(|_| found.has_records);
        Ok(found)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Found, A::Error> {
        let (line, outer) = (self.stream.line(), self.stream.set_in_list(false));
        let (mut fields, mut others, mut own) =
            (Fields::default(), Found::default(), Found::default());
        while let Some(mut key) = object.next_key::<String>()? {
            key.retain(|c| c != '_');
            key.make_ascii_lowercase();
            let is_nodes_key = NODES_KEYS.contains(&key.as_str());
            // These two may be a field of a record, or hold records.
            if let Some(slot) = fields.slot(&key).filter(|_| key != "data" && key != "block") {
                *slot = Some(object.next_value()?);
                continue;
            }
            let expects_records = self.expects_records && is_nodes_key;
            let was_skimming = self.stream.is_skimming.replace(!expects_records && key != "data");
            let mut found = object.next_value_seed(self.inner(expects_records, false))?;
            self.stream.is_skimming.set(was_skimming);
            let is_page = is_nodes_key || PAGES_KEYS.contains(&key.as_str());
            own.may_be_empty |= expects_records || is_page && found.may_be_empty;
            if let Some(slot) = fields.slot(&key).filter(|_| !found.has_records) {
                *slot = Some(found.scalar.take().unwrap_or(Value::Array(Vec::new())));
            }
            self.take(if is_nodes_key { &mut own } else { &mut others }, found)?;
        }
        self.stream.set_in_list(outer);
        self.stream.start_record();
        let is_record = match self.expects_records {
            true => fields.is_record(),
            false => fields.is_plainly_a_record(self.is_in_list),
        };
        if is_record {
            let is_its_log = |held: &Fields| held.is_log() && !fields.is_log();
            own.held.extend(
                others.held.into_iter().filter(|(_, held)| held.as_ref().is_some_and(is_its_log)),
            );
            own.held.push((line, Some(fields)));
            own.has_records = true;
        } else {
            others
                .held
                .iter_mut()
                .flat_map(|(_, held)| held)
                .for_each(|held| held.inherit(&fields));
            self.take(&mut own, others)?;
            let is_wrapper = own.has_records || own.may_be_empty;
            let cause = fields.complaint().or_else(|| (!is_wrapper).then(|| NO_RECORD.into()));
            if let Some(cause) = cause.filter(|_| self.expects_records) {
                self.stream.found(line, Err(cause))?;
            }
        }
        if self.expects_records {
            self.pass_on(&mut own)?;
        }
        Ok(own)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Found, E> {
        self.scalar(text)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Found, E> {
        self.scalar(())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Found, E> {
        self.scalar(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Found, E> {
        self.scalar(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Found, E> {
        self.scalar(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Found, E> {
        self.scalar(value)
    }
}
