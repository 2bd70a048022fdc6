//! Lays out SQL that was put together from pieces.

/// A line that starts with one of these starts a clause. Any other goes on with the clause above.
const CLAUSES: [&str; 17] = [
    "WITH", "SELECT", "FROM", "LEFT", "INNER", "ASOF", "ARRAY", "WHERE", "GROUP", "HAVING",
    "WINDOW", "ORDER", "LIMIT", "UNION", "SETTINGS", "INSERT", "--",
];

const INDENT: &str = "  ";

/// Indents by parentheses and clauses, and leaves a blank line only after each named query.
/// No quoted text of ours spans lines, and no comment holds a quote.
pub(super) fn laid_out(sql: &str) -> String {
    let mut out = String::new();
    // For each parenthesis that is open, the indentation of its line.
    let mut open = Vec::<usize>::new();
    for line in sql.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let inner = open.last().map_or(0, |level| level + 1);
        let first_word = line.split_whitespace().next().unwrap_or_default();
        let closes = line.starts_with(')');
        let level = match closes {
            true => inner.saturating_sub(1),
            false if CLAUSES.contains(&first_word) || line.ends_with(" AS (") => inner,
            false => inner + 1,
        };
        out.extend([INDENT.repeat(level).as_str(), line, "\n"]);
        for character in line.split(['\'', '`']).step_by(2).flat_map(str::chars) {
            match character {
                '(' => open.push(level),
                ')' => drop(open.pop()),
                _ => {}
            }
        }
        if open.is_empty() && matches!(line, ")" | "),") {
            out.push('\n');
        }
    }
    out.trim_end().to_owned()
}
