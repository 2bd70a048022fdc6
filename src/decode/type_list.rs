//! The types of bytes that have no selector, as people write them for `abi.decode`.

use crate::abi::Abi;

/// Reads them as the inputs of one function, so that they are spelt as in any ABI.
/// Blank text gives an empty ABI.
pub(super) fn as_abi(types: &[u8]) -> Abi {
    let text = String::from_utf8_lossy(types);
    let text = text.trim_start_matches('\u{feff}').trim();
    let function = if text.is_empty() {
        String::new()
    } else if let Ok(list) = serde_json::from_str::<Vec<String>>(text) {
        format!("function types({})", list.join(","))
    } else if text.starts_with('[') {
        format!(r#"[{{"type":"function","name":"types","inputs":{text}}}]"#)
    } else if is_enclosed(text) {
        format!("function types{text}")
    } else {
        format!("function types({text}\n)")
    };
    Abi::parse(function.as_bytes())
}

/// Whether one pair of parentheses holds all of it, as in Solidity's `abi.decode(data, (a, b))`.
fn is_enclosed(text: &str) -> bool {
    let mut depth = 0;
    let first_outside = text.bytes().position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    });
    text.starts_with('(') && first_outside == Some(text.len() - 1)
}
