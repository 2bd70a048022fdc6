//! The name and the type that start a column.

use anyhow::{Context, Result, bail, ensure};

use super::source::Source;
use crate::udf::Input;

/// Waiting for a length that was read from junk would be a hang.
const MAX_NAME_BYTES: usize = 255;

/// The tags that stand for types under `output_format_native_encode_types_in_binary_format`.
const NOTHING: u8 = 0x00;
const STRING: u8 = 0x15;
const FIXED_STRING: u8 = 0x16;
const ARRAY: u8 = 0x1e;
const NULLABLE: u8 = 0x23;
const LOW_CARDINALITY: u8 = 0x26;

#[derive(Clone, Copy)]
pub(super) struct ColumnType {
    pub container: Container,
    pub is_nullable: bool,
    pub item: Item,
    /// It came as tags, and not as text.
    pub is_tagged: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Container {
    None,
    Array,
    LowCardinality,
}

#[derive(Clone, Copy)]
pub(super) enum Item {
    String,
    FixedString(usize),
    /// The type of NULL and of the items of `[]`.
    Nothing,
}

impl ColumnType {
    pub fn read_after_name(source: &mut Source<impl Input>) -> Result<Self> {
        let name = read_name(source)?;
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        ensure!(is_word && !name.is_empty(), "a column has the name {name:?}");
        // As text, a type is its length and then a capital letter. None of ours is 0x15 long.
        match source.peek()? {
            [STRING, _] | [ARRAY | NULLABLE | LOW_CARDINALITY, ..b'A'] => Self::from_tags(source),
            _ => {
                let name = read_name(source)?;
                Self::named(&name)
                    .with_context(|| format!("expected a column of strings, found {name:?}"))
            }
        }
    }

    fn named(name: &str) -> Option<Self> {
        let (container, name) =
            [("Array", Container::Array), ("LowCardinality", Container::LowCardinality)]
                .into_iter()
                .find_map(|(wrapper, container)| Some((container, argument_of(wrapper, name)?)))
                .unwrap_or((Container::None, name));
        let inner = argument_of("Nullable", name);
        let item = match inner.unwrap_or(name) {
            "String" => Item::String,
            "Nothing" => Item::Nothing,
            other => Item::FixedString(argument_of("FixedString", other)?.parse().ok()?),
        };
        Some(Self { container, is_nullable: inner.is_some(), item, is_tagged: false })
    }

    fn from_tags(source: &mut Source<impl Input>) -> Result<Self> {
        let (container, tag) = match source.byte()? {
            ARRAY => (Container::Array, source.byte()?),
            LOW_CARDINALITY => (Container::LowCardinality, source.byte()?),
            tag => (Container::None, tag),
        };
        let is_nullable = tag == NULLABLE;
        let item = match if is_nullable { source.byte()? } else { tag } {
            STRING => Item::String,
            NOTHING => Item::Nothing,
            FIXED_STRING => Item::FixedString(source.number()?),
            tag => bail!("expected a column of strings, found the type {tag:#04x}"),
        };
        Ok(Self { container, is_nullable, item, is_tagged: true })
    }
}

fn read_name(source: &mut Source<impl Input>) -> Result<String> {
    let len = source.number()?;
    ensure!(len <= MAX_NAME_BYTES, "a column's name or type has {len} bytes");
    let name = source.take(len)?;
    Ok(String::from_utf8_lossy(&source.bytes()[name]).into())
}

/// `T` of `Wrapper(T)`.
fn argument_of<'a>(wrapper: &str, type_name: &'a str) -> Option<&'a str> {
    type_name.strip_prefix(wrapper)?.strip_prefix('(')?.strip_suffix(')')
}
