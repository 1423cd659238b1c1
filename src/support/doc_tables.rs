//! Keeps the tables in `docs/` equal to what the code says. `UPDATE_DOCS=1 cargo test` rewrites them.

/// Compares the rows of the table that starts with `header`.
pub fn check(page: &str, header: &str, rows: &str) {
    let path = format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(&path).unwrap();
    let table = text
        .find(header)
        .unwrap_or_else(|| panic!("{page} has no table {header}"));
    let start = table + text[table..].split_inclusive('\n').take(2).map(str::len).sum::<usize>();
    let end = start
        + text[start..]
            .split_inclusive('\n')
            .take_while(|line| line.starts_with('|'))
            .map(str::len)
            .sum::<usize>();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, [&text[..start], rows, &text[end..]].concat()).unwrap();
    } else {
        assert_eq!(
            &text[start..end],
            rows,
            "docs/{page} is out of date; run the tests with UPDATE_DOCS=1"
        );
    }
}
