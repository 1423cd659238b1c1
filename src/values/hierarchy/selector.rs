//! Kubernetes label selectors, as ClusterSelectors and NamespaceSelectors carry them.

use super::Problem;
use super::object::{DEPTH_SUFFIX, Object, Role};
use super::shape::{self, Shape, TEXT, members};
use crate::values::yaml::Value;

const SELECTOR: &Shape = &[
    ("spec.mode", TEXT),
    ("spec.selector.matchLabels.*", TEXT),
    ("spec.selector.matchExpressions.[].key", TEXT),
    ("spec.selector.matchExpressions.[].operator", TEXT),
    ("spec.selector.matchExpressions.[].values.[]", TEXT),
];

#[derive(Clone)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone)]
struct Requirement {
    key: String,
    /// With none, any value will do.
    values: Vec<String>,
    is_negated: bool,
}

impl Selector {
    pub fn of(object: &Object) -> Result<Self, Problem> {
        shape::check(object, 1006, SELECTOR)?;
        let mode = object.value.text_at("spec.mode").unwrap_or_default();
        if object.role == Role::NamespaceSelector && !matches!(mode, "" | "static") {
            return Err(object.problem(1014, format!("has the mode {mode}; a hierarchy allows only static")));
        }
        let labels = members(&object.value, "spec.selector.matchLabels")
            .map(|(key, value)| Requirement::new(key, "In", std::slice::from_ref(value)));
        let expressions = object
            .value
            .items_at("spec.selector.matchExpressions")
            .iter()
            .map(|expression| {
                let [key, operator] = ["key", "operator"].map(|field| expression.text_at(field).unwrap_or_default());
                Requirement::new(key, operator, expression.items_at("values"))
            });
        match labels.chain(expressions).collect::<Result<Vec<_>, _>>() {
            Ok(requirements) if !requirements.is_empty() => Ok(Self(requirements)),
            Ok(_) => Err(object.problem(1014, "is empty; give spec.selector matchLabels or matchExpressions")),
            Err(cause) => Err(object.problem(1014, format!("is invalid: {cause}"))),
        }
    }

    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0
            .iter()
            .all(|requirement| requirement.holds(label(&requirement.key)))
    }

    /// `above` is the path from `namespaces/` to the directory that holds the namespace's own.
    pub fn matches_namespace<'a>(&self, above: &str, name: &str, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0
            .iter()
            .all(|requirement| match requirement.key.strip_suffix(DEPTH_SUFFIX) {
                Some(directory) => {
                    let depth = std::iter::once(name)
                        .chain(above.rsplit('/'))
                        .position(|step| step == directory);
                    requirement.holds(depth.map(|depth| depth.to_string()).as_deref())
                }
                None => requirement.holds(label(&requirement.key)),
            })
    }
}

impl Requirement {
    fn new(key: &str, operator: &str, values: &[Value]) -> Result<Self, String> {
        let values: Vec<_> = values
            .iter()
            .map(|value| value.as_str().unwrap_or_default().to_owned())
            .collect();
        let (prefix, name) = key
            .split_once('/')
            .map_or((None, key), |(prefix, name)| (Some(prefix), name));
        if !is_label_word(name) || !prefix.is_none_or(is_dns_subdomain) {
            return Err(format!("\"{key}\" can't be a label's key; write NAME or DOMAIN/NAME"));
        }
        if let Some(value) = values.iter().find(|value| !value.is_empty() && !is_label_word(value)) {
            return Err(format!(
                "\"{value}\" can't be a label's value; use up to 63 letters, digits and inner - _ ."
            ));
        }
        match (operator, values.is_empty()) {
            ("In" | "NotIn", true) => Err(format!("{operator} needs values; list some for {key}")),
            ("Exists" | "DoesNotExist", false) => Err(format!("{operator} takes no values; remove those for {key}")),
            ("In" | "Exists", _) => Ok(Self {
                key: key.to_owned(),
                values,
                is_negated: false,
            }),
            ("NotIn" | "DoesNotExist", _) => Ok(Self {
                key: key.to_owned(),
                values,
                is_negated: true,
            }),
            _ => Err(format!(
                "\"{operator}\" is no operator; use In, NotIn, Exists or DoesNotExist"
            )),
        }
    }

    fn holds(&self, label: Option<&str>) -> bool {
        let is_listed = |label| self.values.is_empty() || self.values.iter().any(|value| value == label);
        label.is_some_and(is_listed) != self.is_negated
    }
}

fn is_label_word(word: &str) -> bool {
    word.len() <= 63 && is_word(word, |c| c.is_ascii_alphanumeric(), "-_.")
}

pub fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253
        && name
            .split('.')
            .all(|part| is_word(part, |c| matches!(c, 'a'..='z' | '0'..='9'), "-"))
}

fn is_word(word: &str, is_letter: fn(char) -> bool, inner: &str) -> bool {
    word.starts_with(is_letter) && word.ends_with(is_letter) && word.chars().all(|c| is_letter(c) || inner.contains(c))
}
