//! Key paths whose values show in the files and nowhere else.

use super::key_paths::quoted;
use super::{KeyPaths, Layout, Values};
use crate::support::text::decode;
use crate::values::yaml::{self, Map, Scalars, Value};

#[derive(Clone, Debug, Default)]
pub struct Redaction(KeyPaths);

impl Redaction {
    pub const MASK: &str = "<redacted>";

    pub fn new(patterns: &[String]) -> Result<Self, String> {
        if let Some(key) = KeyPaths::own_key_in(patterns) {
            return Err(format!("`{key}` is needed to operate the fleet and can't be hidden"));
        }
        KeyPaths::new(patterns).map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// If the value at `path` is hidden, the part of the path that may be shown.
    pub fn hides(&self, path: &str, is_list: bool) -> Option<String> {
        self.0.covering(path, is_list)
    }

    /// The same, for keys as they are and not as they are written.
    pub fn hides_keys(&self, keys: &[String], is_list: bool) -> Option<String> {
        self.0.covering_keys(keys, is_list)
    }

    /// A values file fit to be shown. One that is not in the format of its layout shows as nothing.
    pub fn file(&self, bytes: &[u8], layout: Layout) -> String {
        if self.is_empty() {
            return String::from_utf8_lossy(bytes).into_owned();
        }
        let text = decode(bytes).unwrap_or_default();
        let Ok(Value::Map(mut top)) = yaml::read(&text, Scalars::Typed) else {
            return String::new();
        };
        let shown = match (layout, top.get_mut("tenants")) {
            (Layout::Tenant, _) => self.entry(top, layout),
            (Layout::Batch, Some(Value::Map(tenants))) => {
                tenants.values_mut().for_each(|entry| self.mask("", entry, &mut drop));
                Value::Map(top)
            }
            (Layout::Batch, _) => return String::new(),
        };
        yaml::write::document(&shown)
    }

    /// A tenant's values, fit to be shown.
    pub fn entry(&self, values: Map, layout: Layout) -> Value {
        let mut entry = Value::Map(match layout {
            Layout::Batch => values,
            Layout::Tenant => Values::with_aliases(values),
        });
        self.mask("", &mut entry, &mut drop);
        match (entry, layout) {
            (Value::Map(masked), Layout::Tenant) => Value::Map(Values::without_aliases(masked)),
            (entry, _) => entry,
        }
    }

    /// Somebody else's words about these values, without the hidden texts that they quote.
    pub fn scrub(&self, words: &str, all_values: impl Iterator<Item = Values>) -> String {
        let mut hidden = Vec::new();
        for values in all_values.take_while(|_| !self.is_empty()) {
            let mut entry = values.parse();
            self.mask("", &mut entry, &mut |value| hidden.push(value));
        }
        let mut texts = Vec::new();
        while let Some(value) = hidden.pop() {
            match value {
                Value::String(text) if !text.is_empty() => texts.push(text),
                Value::List(items) => hidden.extend(items),
                Value::Map(map) => hidden.extend(map.into_values()),
                _ => {}
            }
        }
        // The longest first, since one may be part of another.
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        texts
            .iter()
            .fold(words.to_owned(), |words, text| words.replace(text, Self::MASK))
    }

    fn mask(&self, path: &str, value: &mut Value, hidden: &mut impl FnMut(Value)) {
        let Value::Map(map) = value else { return };
        for (key, value) in map {
            let path = if path.is_empty() {
                quoted(key)
            } else {
                format!("{path}.{}", quoted(key))
            };
            match self.hides(&path, matches!(value, Value::List(_))) {
                Some(_) => hidden(std::mem::replace(value, Self::MASK.into())),
                None => self.mask(&path, value, hidden),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redaction() -> Redaction {
        Redaction::new(&["db.password", "keys", "*.token", "env.value", "notes.clé.io/x"].map(str::to_owned)).unwrap()
    }

    #[test]
    fn a_path_hides_everything_below_it_and_lists_that_it_leads_into() {
        let hides = |path, is_list| redaction().hides(path, is_list);
        assert_eq!(hides("db.password", false).as_deref(), Some("db.password"));
        assert_eq!(hides("keys.\"secret name\".a", false).as_deref(), Some("keys"));
        assert_eq!(hides("api.token", false).as_deref(), Some("api.token"));
        assert_eq!(hides("env", true).as_deref(), Some("env"));
        assert_eq!(hides("db.host", false), None);
        assert!(
            Redaction::new(&["routing.key".into()])
                .unwrap()
                .hides("key", false)
                .is_some()
        );
    }

    #[test]
    fn a_file_shows_no_hidden_value() {
        let shown = redaction().file(
            "tenants: {a: {db: {host: h, password: S}, env: [{value: S}], notes: {clé.io/x: S}}}".as_bytes(),
            Layout::Batch,
        );
        assert!(shown.contains("host: \"h\"") && !shown.contains('S'), "{shown}");
        assert_eq!(redaction().file(b"password: S", Layout::Batch), "");
        let own_file = b"# whenLive: S\ndb: {host: h, password: S}";
        let shown = redaction().file(own_file, Layout::Tenant);
        assert_eq!(shown, "db:\n  host: \"h\"\n  password: \"<redacted>\"\n");
    }
}
