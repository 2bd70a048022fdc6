//! The HTTP interface takes one statement in a request, so scripts are split here.

/// The statements of a script, without their semicolons or the comments before them.
pub fn statements(script: &str) -> impl Iterator<Item = &str> {
    let mut rest = script;
    std::iter::from_fn(move || {
        while rest.starts_with(|c: char| c == ';' || c.is_whitespace()) || is_comment(rest) {
            rest = &rest[token_length(rest)..];
        }
        let mut end = 0;
        while end < rest.len() && !rest[end..].starts_with(';') {
            end += token_length(&rest[end..]);
        }
        let statement;
        (statement, rest) = rest.split_at(end);
        Some(statement.trim_end()).filter(|statement| !statement.is_empty())
    })
}

fn is_comment(text: &str) -> bool {
    text.starts_with("--") || text.starts_with("/*")
}

/// The length of the comment, the quoted text or the one character that `text` starts with.
fn token_length(text: &str) -> usize {
    let through = |end: &str| text[2..].find(end).map_or(text.len(), |at| 2 + at + end.len());
    match text.as_bytes() {
        [b'-', b'-', ..] => through("\n"),
        [b'/', b'*', ..] => through("*/"),
        bytes @ [quote @ (b'\'' | b'"' | b'`'), ..] => {
            let mut at = 1;
            while at < bytes.len() && bytes[at] != *quote {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            text.len().min(at + 1)
        }
        _ => text.chars().next().map_or(0, char::len_utf8),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        let script = "-- it's; one\nSELECT 'é;\\';', `;` /* ; */;;\n SELECT \";\" ; -- end";
        let found: Vec<_> = super::statements(script).collect();
        assert_eq!(found, ["SELECT 'é;\\';', `;` /* ; */", "SELECT \";\""]);
    }
}
