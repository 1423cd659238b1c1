//! Where a host's push protection says that it has found a secret. Pure.

use super::GitSettings;
use crate::core::layout::FilePath;

/// GitHub's words, and GitLab's.
const MARKS: [&str; 2] = ["GH013", "Secrets detected"];

#[derive(Debug, PartialEq, Eq)]
pub struct SecretPlace {
    pub file: FilePath,
    /// From 1.
    pub line: usize,
}

/// Both hosts write a place as `FILE:LINE`. Only those in our own files are returned.
pub(super) fn secret_places(said: &str, settings: &GitSettings) -> Vec<SecretPlace> {
    if !MARKS.iter().any(|mark| said.contains(mark)) {
        return Vec::new();
    }
    let root = settings.full_path(FilePath::ROOT);
    let place = |text: &str| {
        let (path, rest) = text[text.find(&root)?..].split_once(".yaml:")?;
        Some(SecretPlace {
            file: settings.own_file(&format!("{path}.yaml"))?,
            line: rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?,
        })
    };
    said.lines().filter_map(place).collect()
}
