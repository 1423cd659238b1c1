//! Regular expressions. The regex crate has the syntax and the linear time of Go's.

use std::cell::RefCell;
use std::collections::HashMap;

use regex::{NoExpand, Regex, RegexBuilder};

use super::{Data, Entry, boolean, string, strings, text, whole, within_limit};
use crate::values::template::instrument::charge;

pub(super) const TABLE: &[Entry] = &[
    ("regexMatch", 2..=2, |a| boolean(pattern(&a[0])?.is_match(text(&a[1])?))),
    ("regexFind", 2..=2, |a| {
        string(pattern(&a[0])?.find(text(&a[1])?).map_or("", |found| found.as_str()))
    }),
    ("regexFindAll", 3..=3, |a| {
        strings(
            pattern(&a[0])?
                .find_iter(text(&a[1])?)
                .take(limit(&a[2])?)
                .map(|found| found.as_str()),
        )
    }),
    ("regexReplaceAll", 3..=3, |a| {
        string(replacing(a)?.replace_all(text(&a[1])?, text(&a[2])?))
    }),
    ("regexReplaceAllLiteral", 3..=3, |a| {
        string(replacing(a)?.replace_all(text(&a[1])?, NoExpand(text(&a[2])?)))
    }),
    ("regexSplit", 3..=3, |a| {
        strings(pattern(&a[0])?.splitn(text(&a[1])?, limit(&a[2])?))
    }),
    ("regexQuoteMeta", 1..=1, |a| {
        string(
            text(&a[0])?
                .chars()
                .flat_map(|c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]))
                .collect::<String>(),
        )
    }),
];

fn pattern(data: &Data) -> Result<Regex, String> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default());
    let source = text(data)?;
    COMPILED.with_borrow_mut(|compiled| {
        if compiled.len() > 100 {
            compiled.clear();
        }
        if !compiled.contains_key(source) {
            charge(256 << 10)?;
            let regex = RegexBuilder::new(&with_ascii_classes(source))
                .size_limit(4 << 20)
                .build();
            compiled.insert(
                source.to_owned(),
                regex.map_err(|_| "the pattern is not a valid regular expression, or is too large")?,
            );
        }
        Ok(compiled[source].clone())
    })
}

/// In Go `\w`, `\d`, `\s` and `\b` know only ASCII. A class may stand inside another here.
fn with_ascii_classes(source: &str) -> String {
    let (mut chars, mut out) = (source.chars(), String::new());
    while let Some(c) = chars.next() {
        match if c == '\\' { chars.next() } else { None } {
            Some('w') => out.push_str("[[:word:]]"),
            Some('W') => out.push_str("[[:^word:]]"),
            Some('d') => out.push_str("[0-9]"),
            Some('D') => out.push_str("[^0-9]"),
            Some('s') => out.push_str(r"[\t\n\f\r ]"),
            Some('S') => out.push_str(r"[^\t\n\f\r ]"),
            Some('b') => out.push_str(r"(?-u:\b)"),
            escaped => out.extend([c].into_iter().chain(escaped)),
        }
    }
    out
}

fn replacing(arguments: &[Data]) -> Result<Regex, String> {
    let (pattern, subject, replacement) = (pattern(&arguments[0])?, text(&arguments[1])?, text(&arguments[2])?);
    within_limit(pattern.find_iter(subject).count(), replacement.len())?;
    within_limit(replacement.matches('$').count(), subject.len())?;
    Ok(pattern)
}

/// Negative is no limit.
fn limit(data: &Data) -> Result<usize, String> {
    Ok(usize::try_from(whole(data)?).unwrap_or(usize::MAX))
}
