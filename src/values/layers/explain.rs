//! Which layer set a key.

use super::Document;
use crate::support::text::{nearest, one_line};

/// Gives no values, so that it is safe for the secret side too.
pub fn explain(key: &str, documents: &[Document; 2]) -> Result<String, String> {
    let leaves: Vec<_> = (["configMap", "secret"].iter().zip(documents))
        .flat_map(|(side, document)| {
            document
                .origins
                .iter()
                .map(move |(keys, origin)| (side, keys.join("."), origin))
        })
        .collect();
    let key = key.trim_start_matches('.');
    let is_within = |inner: &str, outer: &str| {
        inner
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let is_in_list = |path: &str| {
        is_within(key, path)
            && key[path.len()..]
                .trim_start_matches(['.', '['])
                .starts_with(|c: char| c.is_ascii_digit())
    };
    let lines: String = (leaves.iter())
        .filter(|(_, path, _)| key.is_empty() || is_within(path, key) || is_in_list(path))
        .map(|(side, path, origin)| one_line(&format!("{side} {path}: {origin}"), usize::MAX) + "\n")
        .collect();
    if lines.is_empty() {
        let plain = leaves
            .iter()
            .filter(|(side, ..)| **side == "configMap")
            .map(|(_, path, _)| path.as_str());
        let guess = nearest(key, plain)
            .map(|path| format!("; did you mean {path}?"))
            .unwrap_or_default();
        return Err(one_line(&format!("neither side has the key {key}{guess}"), 500));
    }
    Ok(lines)
}
