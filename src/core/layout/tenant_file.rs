//! A tenant's own file, written and read.
//!
//! Its values are the chart's and nothing else, so that a strict schema takes them. All that a pass must read back
//! is in the comments at its top. Those also tell our files from a person's, and from a copy of one of ours.

use std::sync::Arc;

use super::format::HEADER;
use super::{FilePath, Listing};
use crate::core::ids::Fingerprint;
use crate::core::tenant::{TenantId, Values};
use crate::support::text::decode;
use crate::values::yaml::{self, Map, Scalars, Value, write};

const COMMENT: &str = "# ";
/// `files.stopped`, as it was merged over the values.
const STOPPED_BY: &str = "stoppedBy";
/// The top-level keys that this merge has changed, as they were before it.
const WHEN_LIVE: &str = "whenLive";

/// A file that fleetrender did not write, where it would put a tenant's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignFile {
    pub fingerprint: Fingerprint,
    /// None if it is no text, or is too large to keep.
    text: Option<Arc<str>>,
}

impl ForeignFile {
    const MAX_BYTES: usize = 1 << 20;

    pub(super) fn new(bytes: &[u8]) -> Self {
        Self {
            fingerprint: Fingerprint::of([&*String::from_utf8_lossy(bytes)]),
            text: decode(bytes)
                .ok()
                .filter(|it| it.len() <= Self::MAX_BYTES)
                .map(Arc::from),
        }
    }

    /// None unless it is a YAML map, or is empty.
    pub fn values(&self) -> Option<Map> {
        read_values(self.text.as_ref()?).ok()
    }
}

pub(super) fn render(tenant: &TenantId, listing: &Listing) -> String {
    let mut notes = String::new();
    for (key, text) in [
        ("tenant", tenant.as_str()),
        ("cluster", listing.file.cluster().as_str()),
        ("namespace", &listing.namespace),
        ("state", &listing.state),
    ] {
        write::member(&mut notes, 0, key, &text.into());
    }
    let mut values = listing.values.for_chart();
    if let Some(stop_values) = listing.stop_values.as_ref().map(Values::to_map) {
        let mut when_live = values.clone();
        when_live.retain(|key, _| stop_values.contains_key(key));
        yaml::merge(&mut values, stop_values.clone());
        write::member(&mut notes, 0, STOPPED_BY, &Value::Map(stop_values));
        write::member(&mut notes, 0, WHEN_LIVE, &Value::Map(when_live));
    }

    let mut out = HEADER.to_owned();
    out.extend(notes.split_inclusive('\n').flat_map(|line| [COMMENT, line]));
    out + &write::document(&Value::Map(values))
}

/// None for a file that fleetrender did not write at this path. The error is why one of ours can't be read.
pub(super) fn parse(path: &FilePath, bytes: &[u8]) -> Option<Result<(TenantId, Listing), String>> {
    let text = decode(bytes).ok()?;
    let notes = read_notes(&text)?;
    let namespace = path.namespace()?;
    let is_other = |key, own: &str| notes.text_at(key).is_some_and(|noted| noted != own);
    if is_other("cluster", path.cluster().as_str()) || is_other("namespace", namespace) {
        return None;
    }
    let tenant = notes
        .text_at("tenant")
        .map(TenantId::bounded)
        .filter(TenantId::is_valid);
    let state = notes.text_at("state").filter(|it| !it.contains(char::is_control));
    let (Some(tenant), Some(state), Some(_), Some(_)) = (tenant, state, notes.at("cluster"), notes.at("namespace"))
    else {
        return Some(Err("the comments at its top are not whole".into()));
    };

    Some(read_values(&text).map(|in_file| {
        let (values, stop_values) = take_stop_apart(&in_file, &notes).unwrap_or((in_file, Map::new()));
        let listing = Listing {
            file: path.clone(),
            namespace: namespace.clone(),
            state: state.into(),
            values: Values::of_chart(&tenant, values, namespace, state),
            stop_values: Values::overlay(stop_values),
            policy: None,
            is_moving_away: false,
        };
        (tenant, listing)
    }))
}

/// None without our first line. A formatter may put `---` or a licence above it, and a person remarks among the notes.
fn read_notes(text: &str) -> Option<Value> {
    let mut lines = text.lines().map(str::trim_end);
    lines.find(|line| *line == HEADER.trim_end())?;
    let comments = lines.take_while(|line| line.is_empty() || line.starts_with('#'));
    let (mut notes, mut is_in_map) = (String::new(), false);
    for line in comments.filter_map(|line| line.strip_prefix(COMMENT)) {
        let key = line.split_once(':').map_or("", |(key, _)| key);
        if !line.starts_with(' ') {
            is_in_map = [STOPPED_BY, WHEN_LIVE].contains(&key);
        }
        if is_in_map || ["tenant", "cluster", "namespace", "state"].contains(&key) {
            notes.extend([line, "\n"]);
        }
    }
    Some(yaml::read(&notes, Scalars::Typed).unwrap_or(Value::Null))
}

fn read_values(text: &str) -> Result<Map, String> {
    match yaml::read(text, Scalars::Typed).map_err(|error| error.to_string())? {
        Value::Null => Ok(Map::new()),
        Value::Map(values) => match Values::reserved_key_in(&values) {
            Some(key) => Err(format!("it has the reserved key `{key}`")),
            None => Ok(values),
        },
        _ => Err("it is not a YAML map".into()),
    }
}

/// The values from before the stop, and what was merged over them. None if that is not what the file now has.
fn take_stop_apart(in_file: &Map, notes: &Value) -> Option<(Map, Map)> {
    let stop_values = notes.get(STOPPED_BY)?.clone().into_map()?;
    let mut values = in_file.clone();
    values.retain(|key, _| !stop_values.contains_key(key));
    values.extend(notes.get(WHEN_LIVE)?.clone().into_map()?);

    let mut merged = values.clone();
    yaml::merge(&mut merged, stop_values.clone());
    (merged == *in_file).then_some((values, stop_values))
}
