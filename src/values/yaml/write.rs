//! The fleet's style: block YAML in printable ASCII, with every string value in double quotes.
//!
//! Golden files freeze these bytes. Changing them would rewrite every user's repository.

use std::fmt::Write;

use super::Value;

/// YAML parsers give up on a plain `key: value` whose key is longer than 1024 characters.
const MAX_SIMPLE_KEY: usize = 1000;

pub fn document(value: &Value) -> String {
    let mut out = String::new();
    value_here(&mut out, 0, value);
    out
}

/// Appends `key: value`, with the key `indent` spaces in.
pub fn member(out: &mut String, indent: usize, name: &str, value: &Value) {
    pad(out, indent);
    member_here(out, indent, name, value);
}

fn member_here(out: &mut String, indent: usize, name: &str, value: &Value) {
    let start = out.len();
    key(out, name);
    if out.len() - start > MAX_SIMPLE_KEY {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
    out.push(':');
    if is_block(value) {
        out.push('\n');
        pad(out, indent + 2);
    } else {
        out.push(' ');
    }
    value_here(out, indent + 2, value);
}

/// Writes a value whose first line is already indented.
fn value_here(out: &mut String, indent: usize, value: &Value) {
    match value {
        Value::Map(map) if !map.is_empty() => {
            for (index, (name, value)) in map.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                member_here(out, indent, name, value);
            }
            return;
        }
        Value::List(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                value_here(out, indent + 2, item);
            }
            return;
        }
        Value::Map(_) => out.push_str("{}"),
        Value::List(_) => out.push_str("[]"),
        Value::Null => out.push_str("null"),
        Value::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
        Value::Number(number) => out.push_str(number.as_str()),
        Value::String(text) => quoted(out, text),
    }
    out.push('\n');
}

fn is_block(value: &Value) -> bool {
    match value {
        Value::Map(map) => !map.is_empty(),
        Value::List(items) => !items.is_empty(),
        _ => false,
    }
}

fn pad(out: &mut String, indent: usize) {
    out.extend(std::iter::repeat_n(' ', indent));
}

/// A key is bare only if no YAML version can take it for anything but a string.
fn key(out: &mut String, name: &str) {
    const WORDS: [&str; 12] = [
        "y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity",
    ];
    let is_bare = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || matches!(b, b'_' | b'-' | b'.' | b'/'))
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(name));
    if is_bare { out.push_str(name) } else { quoted(out, name) }
}

/// JSON's escaping is not enough: Helm refuses a raw U+007F and folds a raw U+0085 into a space.
pub fn quoted(out: &mut String, text: &str) {
    out.push('"');
    if text
        .bytes()
        .all(|b| matches!(b, b' '..=b'~') && b != b'"' && b != b'\\')
    {
        out.push_str(text);
    } else {
        for c in text.chars() {
            let _ = match c {
                '"' | '\\' => write!(out, "\\{c}"),
                '\n' => out.write_str("\\n"),
                '\t' => out.write_str("\\t"),
                '\r' => out.write_str("\\r"),
                ' '..='~' => out.write_char(c),
                '\0'..='\u{ffff}' => write!(out, "\\u{:04X}", u32::from(c)),
                _ => write!(out, "\\U{:08X}", u32::from(c)),
            };
        }
    }
    out.push('"');
}

/// A scalar, an empty collection or a whole list, inside text that this module wrote.
#[derive(Debug, PartialEq, Eq)]
pub struct Leaf<'a> {
    /// The keys that lead to it as they are written, quotes included, joined by dots.
    pub path: String,
    pub text: &'a str,
    pub is_list: bool,
}

/// Lists the leaves of written text by its indentation, which is many times faster than parsing it.
pub fn leaves(text: &str) -> Vec<Leaf<'_>> {
    let mut leaves: Vec<Leaf<'_>> = Vec::new();
    let mut path = String::new();
    // For each open key: its indent, and the length of the path before it.
    let mut open: Vec<(usize, usize)> = Vec::new();
    let mut list: Option<(usize, usize)> = None;
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let start = end;
        end += line.len();
        let content = line.trim_ascii();
        let indent = line.len() - line.trim_ascii_start().len();
        match (list, leaves.last_mut()) {
            (Some((list_indent, from)), Some(leaf)) if indent >= list_indent => {
                leaf.text = &text[from..end];
                continue;
            }
            _ => list = None,
        }
        if content.starts_with("- ") {
            list = Some((indent, start));
            leaves.push(Leaf {
                path: path.clone(),
                text: line,
                is_list: true,
            });
            continue;
        }
        let (name, rest) = split_key(content.strip_prefix("? ").unwrap_or(content));
        if !name.is_empty() {
            while let Some((_, length)) = open.pop_if(|(open_indent, _)| *open_indent >= indent) {
                path.truncate(length);
            }
            open.push((indent, path.len()));
            path.extend([if path.is_empty() { "" } else { "." }, name]);
        }
        if let Some(text) = rest.strip_prefix(": ") {
            leaves.push(Leaf {
                path: path.clone(),
                text,
                is_list: false,
            });
        }
    }
    leaves
}

/// Each key of a map that this module wrote `indent` spaces in, with all its lines.
pub fn members_in(mut text: &str, indent: usize) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let mut lines = text.split_inclusive('\n');
        let first = lines.next()?;
        // A very long key has its colon on a line of its own.
        let is_inside = |line: &&str| matches!(line.as_bytes().get(indent), Some(b' ' | b':'));
        let length = first.len() + lines.take_while(is_inside).map(str::len).sum::<usize>();
        let (member, rest) = text.split_at(length);
        text = rest;
        let first = first.trim_ascii();
        Some((split_key(first.strip_prefix("? ").unwrap_or(first)).0, member))
    })
}

fn split_key(line: &str) -> (&str, &str) {
    let (mut in_quotes, mut escaped) = (false, false);
    let colon = line.bytes().position(|b| {
        in_quotes ^= b == b'"' && !escaped;
        escaped = b == b'\\' && !escaped;
        b == b':' && !in_quotes
    });
    line.split_at(colon.unwrap_or(line.len()))
}
