//! Telling a secret file from a plain one.

use regex::RegexSet;

use super::schema::{Schema, Side};
use crate::support::tree::normalize;
use crate::values::yaml::{self, Value};

/// Stands for a variable while a path is normalised.
const ANY: &str = "\0";

/// Every path that the secret side can name, whatever the variables. One tenant's name could
/// otherwise spell out the secret file of another.
pub struct SecretNames(RegexSet);

impl SecretNames {
    pub fn of(schema: &Schema) -> Result<Self, String> {
        let sections = schema
            .layers
            .iter()
            .flat_map(|layer| layer.sections().map(|section| (layer, section)));
        let paths = sections
            .filter(|(_, section)| !section.file(Side::Secret).name.is_empty())
            .filter_map(|(layer, section)| {
                let steps = [&layer.folder, &section.folder, section.file(Side::Secret)];
                normalize(&steps.map(|step| step.name.fill(|_| ANY)).join("/"))
            });
        let step = |step: &str| {
            // An empty value drops its step.
            let repeat = if step.replace(ANY, "").is_empty() { "?" } else { "" };
            format!(
                "(?:{}/){repeat}",
                step.split(ANY).map(regex::escape).collect::<Vec<_>>().join(".*")
            )
        };
        let patterns = paths.map(|path| format!("(?s)^{}$", path.split('/').map(step).collect::<String>()));
        RegexSet::new(patterns)
            .map(Self)
            .map_err(|_| "the paths of the secret side are too long; shorten them".into())
    }

    pub fn refuse(&self, path: &str) -> Result<(), &'static str> {
        if self.0.is_match(&format!("{path}/")) {
            return Err(
                "the schema names this file on the secret side too, so the configMap side can't read it; \
                        give the two sides names that can't meet",
            );
        }
        Ok(())
    }
}

/// What a YAML map has under its top-level key `sops`.
pub fn sops_metadata(text: &str) -> Option<Value> {
    if !text.contains("sops") {
        return None;
    }
    yaml::read_leniently(text).ok()?.0.get("sops").cloned()
}

/// For a file that is never decrypted. It may well have an ordinary key named `sops`.
pub fn refuse_ciphertext(text: &str) -> Result<(), &'static str> {
    if sops_metadata(text).is_some_and(|metadata| metadata.get("mac").is_some() || text.contains("ENC[")) {
        return Err(
            "it is encrypted with SOPS, but only the secret side's values and templates are decrypted; \
                    move its content there",
        );
    }
    Ok(())
}
