//! Text as part of a statement, for where a parameter can't stand.

pub(super) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// It means the same whatever `standard_conforming_strings` is.
pub(super) fn literal(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// A `do` statement. Its quotes are ones that `body` does not hold.
pub(super) fn do_block(body: &str) -> String {
    let mut tag = "$fleetrender$".to_owned();
    while body.contains(&tag) {
        tag.insert(1, '_');
    }
    format!("do {tag}\n{body}\n{tag}")
}
