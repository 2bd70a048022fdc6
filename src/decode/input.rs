//! Tells hex from raw bytes, and turns either into bytes.

use alloy_primitives::hex;

use super::hex::decode_word;
use super::layout::MAX_DATA_BYTES;
use super::outcome::{Input, RowFailure};
use super::scalar::Word;

const SELECTOR_DIGITS: usize = 8;
const WORD_DIGITS: usize = 64;
const PREFIXED_WORD_DIGITS: usize = WORD_DIGITS + "0x".len();

type Result<T> = std::result::Result<T, RowFailure<'static>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Hex,
    Raw,
}

/// Fills `words` and returns the form of the first topic. Empty topics at the end are absent.
#[inline(always)]
pub(super) fn read_topics<'a>(
    topics: impl Iterator<Item = &'a [u8]>,
    words: &mut Vec<Word>,
) -> Result<Form> {
    words.clear();
    let mut form = Form::Raw;
    let mut has_gap = false;
    for topic in topics {
        let position = words.len();
        let mut word = [0; 32];
        if let Ok(raw) = Word::try_from(topic) {
            word = raw;
        } else if digits(topic).try_into().is_ok_and(|digits| decode_word(digits, &mut word)) {
            form = if position == 0 { Form::Hex } else { form };
        } else if is_absent(topic) {
            has_gap = true;
            continue;
        } else if !has_gap {
            return Err(bad_topic(topic, position));
        }
        if has_gap {
            return Err(RowFailure::TopicMissing { position });
        }
        words.push(word);
    }
    Ok(form)
}

#[cold]
fn bad_topic(topic: &[u8], position: usize) -> RowFailure<'static> {
    match digits(topic).len() {
        WORD_DIGITS => bad_hex(topic, Input::Topic(position)),
        _ => RowFailure::TopicLength { position, len: topic.len() },
    }
}

/// A `FixedString` of hex digits holds an empty topic as NULs.
#[inline(always)]
fn is_absent(topic: &[u8]) -> bool {
    topic.is_empty()
        || matches!(topic.len(), WORD_DIGITS | PREFIXED_WORD_DIGITS)
            && topic.iter().all(|&byte| byte == 0)
}

/// Log data or return data. `lead` is the form of the first topic or of the calldata.
#[inline(always)]
pub(super) fn read_data<'a>(
    text: &'a [u8],
    lead: Form,
    input: Input,
    scratch: &'a mut Vec<u8>,
) -> Result<&'a [u8]> {
    let digits = digits(text);
    let hex_words =
        || digits.len().is_multiple_of(WORD_DIGITS) && digits.iter().all(u8::is_ascii_hexdigit);
    let form = if lead == Form::Hex || hex_words() { Form::Hex } else { Form::Raw };
    read(text, form, input, scratch)
}

/// Calldata or revert data.
#[inline(always)]
pub(super) fn read_calldata<'a>(
    text: &'a [u8],
    input: Input,
    scratch: &'a mut Vec<u8>,
) -> Result<(&'a [u8], Form)> {
    let is_hex = if text.len() < SELECTOR_DIGITS {
        digits(text).len() < text.len() && digits(text).iter().all(u8::is_ascii_hexdigit)
    } else {
        // No early exit inside a chunk, so that the check is vectorised.
        let printable =
            |chunk: &[u8]| chunk.iter().fold(true, |all, b| all & matches!(b, b' '..=b'~'));
        printable(&text[..SELECTOR_DIGITS]) && text.chunks(256).all(printable)
    };
    let form = if is_hex { Form::Hex } else { Form::Raw };
    Ok((read(text, form, input, scratch)?, form))
}

#[inline(always)]
fn read<'a>(
    text: &'a [u8],
    form: Form,
    input: Input,
    scratch: &'a mut Vec<u8>,
) -> Result<&'a [u8]> {
    let len = if form == Form::Hex { digits(text).len() / 2 } else { text.len() };
    if len > MAX_DATA_BYTES {
        return Err(RowFailure::InputTooLong(input));
    }
    if form == Form::Raw {
        return Ok(text);
    }
    if scratch.len() < len {
        scratch.resize(len, 0);
    }
    unhex(text, &mut scratch[..len], input)?;
    Ok(&scratch[..len])
}

#[inline(always)]
fn unhex(text: &[u8], bytes: &mut [u8], input: Input) -> Result<()> {
    if let (Ok(digits), Ok(word)) = (digits(text).try_into(), (&mut *bytes).try_into())
        && decode_word(digits, word)
    {
        return Ok(());
    }
    // A second prefix, which the library would strip, leaves it too few digits for `bytes`.
    hex::decode_to_slice(digits(text), bytes).map_err(|_| bad_hex(text, input))
}

#[cold]
fn bad_hex(text: &[u8], input: Input) -> RowFailure<'static> {
    let digits = digits(text);
    match digits.iter().position(|byte| !byte.is_ascii_hexdigit()) {
        Some(at) => RowFailure::NotHex { input, at: text.len() - digits.len() + at },
        None => RowFailure::OddDigits { input, digits: digits.len() },
    }
}

#[inline(always)]
fn digits(text: &[u8]) -> &[u8] {
    match text {
        [b'0', b'x' | b'X', digits @ ..] => digits,
        _ => text,
    }
}
