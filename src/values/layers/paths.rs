//! From variables to the files that a layer has for them.

use std::borrow::Cow;
use std::sync::Arc;

use super::error::{LayerError, Result};
use super::schema::{Layer, PathStep, Schema, Section, Side, Variable};
use super::{Tree, Variables};
use crate::support::tree::normalize;

/// A folder's or a file's name, with `<< variable >>` tokens in it.
#[derive(Default)]
pub struct Pattern {
    /// Text, and the index of the variable that follows it.
    parts: Vec<(String, usize)>,
    end: String,
    /// The `..` steps that the schema's author wrote.
    climbs: usize,
}

/// What one layer has for one side. None counts as empty.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Files {
    pub values: Option<Arc<str>>,
    pub template: Option<Arc<str>>,
    pub patch: Option<Arc<str>>,
}

fn climbs(path: &str) -> usize {
    if path.contains("..") {
        path.split('/').filter(|step| *step == "..").count()
    } else {
        0
    }
}

impl Pattern {
    pub fn parse(text: &str, variables: &[Variable]) -> Result<Self, String> {
        const SPACING: &str = "a variable is written `<< name >>`, with exactly one space on each side";
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, token)) = rest.split_once("<<") {
            let (inside, after) = token.split_once(">>").ok_or(SPACING)?;
            let name = inside.trim();
            if inside != format!(" {name} ") || before.contains(">>") {
                return Err(SPACING.into());
            }
            let index = variables.iter().position(|variable| variable.name == name);
            let index = index.ok_or_else(|| format!("the variable {name} is not declared; add it to `variables`"))?;
            parts.push((before.to_owned(), index));
            rest = after;
        }
        if rest.contains(">>") {
            return Err(SPACING.into());
        }
        Ok(Self {
            parts,
            end: rest.to_owned(),
            climbs: climbs(text),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty() && self.end.is_empty()
    }

    /// In a single pass, so a token inside a value stays text.
    pub fn fill<'a>(&self, value: impl Fn(usize) -> &'a str) -> Cow<'_, str> {
        if self.parts.is_empty() {
            return Cow::Borrowed(&self.end);
        }
        let mut text = String::with_capacity(64);
        self.parts
            .iter()
            .for_each(|(before, index)| text.extend([before, value(*index)]));
        Cow::Owned(text + &self.end)
    }
}

impl Schema {
    /// The value of each declared variable, in their order.
    pub fn resolve<'a>(&'a self, given: &'a Variables) -> Result<Vec<&'a str>> {
        let refuse = |name: &str, problem: &str| LayerError::new(format!("the variable {name} {problem}"));
        let names = || self.variables.iter().map(|variable| variable.name.as_str());
        if let Some(name) = given.keys().find(|name| !names().any(|declared| declared == *name)) {
            let declared = names().collect::<Vec<_>>().join(", ");
            return Err(refuse(
                name,
                &format!("is not declared in {}, which has [{declared}]", self.name),
            ));
        }
        let resolve = |variable: &'a Variable| match given.get(&variable.name) {
            None if variable.is_required => Err(refuse(&variable.name, "is required; give it a value")),
            None => Ok(variable.default.as_str()),
            Some(value) if value.starts_with('/') || climbs(value) > 0 => Err(refuse(
                &variable.name,
                "could lead out of the root; its value can't start with / or have a `..` step",
            )),
            Some(value) => Ok(value.as_str()),
        };
        self.variables.iter().map(resolve).collect()
    }
}

impl Layer {
    pub fn is_fixed(&self) -> bool {
        let steps = self
            .sections()
            .into_iter()
            .flat_map(|section| [&section.folder, section.file(Side::ConfigMap)]);
        steps.chain([&self.folder]).all(|step| step.name.parts.is_empty())
    }

    /// The first step that is missing decides: an error if it is required, and else the file is empty.
    pub fn find(&self, side: Side, values: &[&str], tree: &Tree) -> Result<Files> {
        let is_named = |section: &Section| !section.file(side).name.is_empty();
        if !self.sections().into_iter().any(is_named) {
            return Ok(Files::default());
        }
        let enter = |from: &str, step: &PathStep, is_there: fn(&Tree, &str) -> bool| {
            step.follow(from, values, tree, is_there)
                .map_err(|error| error.of(self))
        };
        let Some(folder) = enter("", &self.folder, Tree::is_folder)? else {
            return Ok(Files::default());
        };
        let find = |section: &Section| {
            if !is_named(section) {
                return Ok(None);
            }
            let Some(folder) = enter(&folder, &section.folder, Tree::is_folder)? else {
                return Ok(None);
            };
            Ok(enter(&folder, section.file(side), Tree::is_file)?.map(Arc::from))
        };
        Ok(Files {
            values: find(&self.values)?,
            template: find(&self.templates)?,
            patch: find(&self.patches)?,
        })
    }
}

impl PathStep {
    fn follow(
        &self,
        from: &str,
        values: &[&str],
        tree: &Tree,
        is_there: fn(&Tree, &str) -> bool,
    ) -> Result<Option<String>> {
        let name = self.name.fill(|index| values[index]);
        let joined = if from.is_empty() {
            name.to_string()
        } else {
            [from, "/", &name].concat()
        };
        // Harmless values can join into a `..` step.
        let Some(path) = normalize(&joined).filter(|_| climbs(&name) == self.name.climbs) else {
            return Err(LayerError::in_file(
                &joined,
                "the path leads out of the root; keep it inside",
            ));
        };
        if is_there(tree, &path) {
            Ok(Some(path))
        } else if tree.is_link(&path) {
            Err(LayerError::in_file(&path, LINK))
        } else if self.is_required {
            Err(LayerError::new(format!(
                "{path} does not exist under the root; create it, or set `required: false` in the schema"
            )))
        } else {
            Ok(None)
        }
    }
}

pub const LINK: &str = "symbolic links are not followed, since they can leave the root; put a copy in its place";
