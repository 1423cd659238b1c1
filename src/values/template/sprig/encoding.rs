use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::digest;

use super::{Data, Entry, Outcome, string, text};
use crate::support::text::hex;
use crate::values::template::{data, value};
use crate::values::yaml::{self, Scalars, Value};

pub(super) const TABLE: &[Entry] = &[
    ("b64enc", 1..=1, |a| string(STANDARD.encode(text(&a[0])?))),
    ("b64dec", 1..=1, |a| {
        string(String::from_utf8_lossy(
            &STANDARD
                .decode(text(&a[0])?.replace(['\r', '\n'], ""))
                .map_err(|_| "the text is not base64")?,
        ))
    }),
    ("sha1sum", 1..=1, |a| sum(&digest::SHA1_FOR_LEGACY_USE_ONLY, &a[0])),
    ("sha256sum", 1..=1, |a| sum(&digest::SHA256, &a[0])),
    ("sha512sum", 1..=1, |a| sum(&digest::SHA512, &a[0])),
    ("toJson", 1..=1, |a| {
        string(as_go_writes(value(&a[0]).to_json().to_string()))
    }),
    ("toPrettyJson", 1..=1, |a| {
        string(as_go_writes(format!("{:#}", value(&a[0]).to_json())))
    }),
    ("toRawJson", 1..=1, |a| string(value(&a[0]).to_json().to_string())),
    ("fromJson", 1..=1, |a| {
        let json = serde_json::from_str(text(&a[0])?).map_err(|_| "the text is not JSON")?;
        Ok(data(
            &Value::from_json(json, 100).map_err(|problem| format!("the JSON {problem}"))?,
        ))
    }),
    ("toYaml", 1..=1, |a| {
        string(yaml::write::document(&value(&a[0])).trim_end())
    }),
    ("fromYaml", 1..=1, |a| {
        Ok(data(&yaml::read(text(&a[0])?, Scalars::Typed).map_err(|error| {
            format!("line {} of the text is not YAML", error.line)
        })?))
    }),
];

fn sum(algorithm: &'static digest::Algorithm, input: &Data) -> Outcome {
    string(hex(digest::digest(algorithm, text(input)?.as_bytes()).as_ref()))
}

/// Go leaves DEL and the C1 controls raw, but YAML would refuse or fold them.
fn as_go_writes(json: String) -> String {
    ['<', '>', '&', '\u{2028}', '\u{2029}']
        .into_iter()
        .chain('\u{7f}'..='\u{9f}')
        .fold(json, |json, c| json.replace(c, &format!("\\u{:04x}", u32::from(c))))
}
