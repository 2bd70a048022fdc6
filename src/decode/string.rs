//! An ABI `string` to text.

use alloy_primitives::hex::HEX_CHARS_LOWER;

use super::Texts;

/// Writes valid UTF-8 without NULs, escaped for JSON if asked. Returns how many NULs it dropped.
pub(super) fn write_string(out: &mut Texts, bytes: &[u8], escape: bool) -> usize {
    let special = |&byte: &u8| byte == 0 || escape && matches!(byte, ..0x20 | b'"' | b'\\');
    let mut dropped = 0;
    for chunk in bytes.utf8_chunks() {
        let mut rest = chunk.valid().as_bytes();
        while let Some(at) = rest.iter().position(special) {
            out.write(&rest[..at]);
            match rest[at] {
                0 => dropped += 1,
                byte => write_escape(out, byte),
            }
            rest = &rest[at + 1..];
        }
        out.write(rest);
        if !chunk.invalid().is_empty() {
            out.write("\u{fffd}".as_bytes());
        }
    }
    dropped
}

fn write_escape(out: &mut Texts, byte: u8) {
    let letter = match byte {
        0x08 => b'b',
        0x0c => b'f',
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        b'"' | b'\\' => byte,
        _ => {
            out.write(b"\\u00");
            return out.write(&[byte >> 4, byte & 15].map(|n| HEX_CHARS_LOWER[usize::from(n)]));
        }
    };
    out.write(&[b'\\', letter]);
}
