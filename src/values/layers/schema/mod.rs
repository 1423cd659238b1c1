//! The schema file. Every field may be left out, and an unknown one is refused.

mod node;

use std::collections::BTreeMap;

use node::Node;

use super::error::{LayerError, Result};
use super::paths::Pattern;
use crate::support::tree::normalize;
use crate::values::patch::strategic::MergeKeys;
use crate::values::yaml::{self, Scalars};

/// It indexes every pair in this room.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    ConfigMap,
    Secret,
}

pub struct Schema {
    pub name: String,
    pub variables: Vec<Variable>,
    pub layers: Vec<Layer>,
    pub includes: Vec<Include>,
    pub merge_keys: MergeKeys,
}

pub struct Variable {
    pub name: String,
    pub is_required: bool,
    pub default: String,
}

pub struct Layer {
    pub id: String,
    pub folder: PathStep,
    pub values: Section,
    pub templates: Section,
    pub patches: Section,
    /// What each side's template sees.
    pub selections: [Selection; 2],
    pub has_strategic_patches: bool,
}

/// Value files, by their layer's index, in the order in which they merge.
pub type Selection = Vec<(usize, Side)>;

pub struct Section {
    pub folder: PathStep,
    files: [PathStep; 2],
}

pub struct PathStep {
    pub name: Pattern,
    pub is_required: bool,
}

#[derive(Clone)]
pub struct Include {
    pub function: String,
    pub folder: String,
    pub extension: String,
}

impl Layer {
    pub fn sections(&self) -> [&Section; 3] {
        [&self.values, &self.templates, &self.patches]
    }
}

impl Section {
    pub fn file(&self, side: Side) -> &PathStep {
        &self.files[side as usize]
    }
}

impl Schema {
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let value = yaml::read(text, Scalars::Text)
            .map_err(|error| LayerError::in_file(name, error.problem).line(error.line))?;
        let [variables, layers, includes, merge_keys] =
            Node::root(name, text, &value).fields(["variables", "layers", "includes", "mergeKeys"])?;
        let variables = parse_variables(&variables)?;
        Ok(Self {
            name: name.to_owned(),
            layers: parse_layers(&layers, &variables)?,
            variables,
            includes: includes.items()?.iter().map(parse_include).collect::<Result<_>>()?,
            merge_keys: parse_merge_keys(&merge_keys)?,
        })
    }
}

fn parse_variables(list: &Node<'_>) -> Result<Vec<Variable>> {
    let mut variables: Vec<Variable> = Vec::new();
    for item in list.items()? {
        let [name, required, default] = item.fields(["name", "required", "default"])?;
        let text = name.text()?;
        if variables.iter().any(|variable| variable.name == text) {
            return Err(name.error(format!("the variable {text} is declared twice; keep one")));
        }
        variables.push(Variable {
            name: text.into(),
            is_required: required.flag()?,
            default: default.text()?.into(),
        });
    }
    Ok(variables)
}

fn parse_layers(list: &Node<'_>, variables: &[Variable]) -> Result<Vec<Layer>> {
    let (mut ids, mut layers) = (Vec::new(), Vec::new());
    for item in list.items()? {
        let [id, rest @ ..] = item.fields(["id", "path", "values", "templates", "patches"])?;
        let text = id.text()?;
        if ids.contains(&text) {
            return Err(id.error(format!("two layers have the id {text:?}; give each its own")));
        }
        ids.push(text);
        layers.push(rest);
    }
    let parse = |(index, fields)| {
        LayerParser {
            variables,
            ids: &ids,
            index,
        }
        .layer(fields)
    };
    layers.iter().enumerate().map(parse).collect()
}

struct LayerParser<'a> {
    variables: &'a [Variable],
    ids: &'a [&'a str],
    index: usize,
}

impl LayerParser<'_> {
    fn layer(&self, [path, values, templates, patches]: &[Node<'_>; 4]) -> Result<Layer> {
        let [folder, config_map, secret] = templates.fields(["path", "configMap", "secret"])?;
        let template = |node: &Node<'_>, side| {
            let [name, required, values] = node.fields(["name", "required", "values"])?;
            Ok((self.step([name, required])?, self.selection(&values, side)?))
        };
        let (config_map, secret) = (
            template(&config_map, Side::ConfigMap)?,
            template(&secret, Side::Secret)?,
        );
        let [kind, patches @ ..] = patches.fields(["type", "path", "configMap", "secret"])?;
        Ok(Layer {
            id: self.ids[self.index].to_owned(),
            folder: self.folder(path)?,
            values: self.section(values.fields(["path", "configMap", "secret"])?)?,
            templates: Section {
                folder: self.folder(&folder)?,
                files: [config_map.0, secret.0],
            },
            patches: self.section(patches)?,
            selections: [config_map.1, secret.1],
            has_strategic_patches: kind.choice(Some(false), &[("json", false), ("strategic", true)])?,
        })
    }

    fn section(&self, [folder, config_map, secret]: [Node<'_>; 3]) -> Result<Section> {
        let file = |node: Node<'_>| self.step(node.fields(["name", "required"])?);
        Ok(Section {
            folder: self.folder(&folder)?,
            files: [file(config_map)?, file(secret)?],
        })
    }

    fn folder(&self, node: &Node<'_>) -> Result<PathStep> {
        self.step(node.fields(["directory", "required"])?)
    }

    fn step(&self, [name, required]: [Node<'_>; 2]) -> Result<PathStep> {
        let pattern = Pattern::parse(name.text()?, self.variables).map_err(|problem| name.error(problem))?;
        Ok(PathStep {
            name: pattern,
            is_required: required.flag()?,
        })
    }

    fn selection(&self, values: &Node<'_>, own: Side) -> Result<Selection> {
        let [merge] = values.fields(["merge"])?;
        let [strategy, options] = merge.fields(["strategy", "options"])?;
        let [order] = options.fields(["order"])?;
        let every = |side| (0..self.ids.len()).map(move |layer| (layer, side));
        let default = Some(vec![(self.index, own)]);
        let strategies = [
            ("SameTypeFromCurrentLayer", default.clone()),
            (
                "ConfigMapAndSecretFromCurrentLayer",
                Some(vec![(self.index, Side::ConfigMap), (self.index, Side::Secret)]),
            ),
            ("ConfigMapsInLayerOrder", Some(every(Side::ConfigMap).collect())),
            ("SecretsInLayerOrder", Some(every(Side::Secret).collect())),
            ("SameTypeInLayerOrder", Some(every(own).collect())),
            (
                "ConfigMapsAndSecretsInLayerOrder",
                Some(every(Side::ConfigMap).chain(every(Side::Secret)).collect()),
            ),
            ("CustomOrder", None),
        ];
        match strategy.choice(Some(default), &strategies)? {
            Some(selection) => Ok(selection),
            None if options.members()?.is_empty() => {
                Err(strategy.error("CustomOrder needs `options.order`, a list of {layerId, type}"))
            }
            None => order.items()?.iter().map(|item| self.selected(item)).collect(),
        }
    }

    fn selected(&self, item: &Node<'_>) -> Result<(usize, Side)> {
        let [id, side] = item.fields(["layerId", "type"])?;
        let text = id.text()?;
        let unknown = || {
            id.error(format!(
                "no layer has the id {text:?}; choose from {}",
                self.ids.join(", ")
            ))
        };
        let layer = self.ids.iter().position(|known| *known == text).ok_or_else(unknown)?;
        Ok((
            layer,
            side.choice(None, &[("ConfigMap", Side::ConfigMap), ("Secret", Side::Secret)])?,
        ))
    }
}

fn parse_include(item: &Node<'_>) -> Result<Include> {
    let [_, function, path, extension] = item.fields(["id", "function", "path", "extension"])?;
    let ([name], [directory, _]) = (function.fields(["name"])?, path.fields(["directory", "required"])?);
    let function = name.text()?;
    let is_word = function.chars().all(|c| c.is_alphanumeric() || c == '_');
    if !is_word || function.starts_with("__") || !function.starts_with(|c: char| !c.is_numeric()) {
        return Err(name.error("a function needs a name of letters, digits and _, such as `include`"));
    }
    let folder = normalize(directory.text()?);
    let folder = folder.ok_or_else(|| directory.error("the path leads out of the root; keep it inside"))?;
    Ok(Include {
        function: function.to_owned(),
        folder,
        extension: extension.text()?.to_owned(),
    })
}

fn parse_merge_keys(map: &Node<'_>) -> Result<MergeKeys> {
    let mut keys = BTreeMap::new();
    for (path, names) in map.members()? {
        let names = names
            .items()?
            .iter()
            .map(|name| name.text().map(str::to_owned))
            .collect::<Result<_>>()?;
        keys.insert(path.to_owned(), names);
    }
    MergeKeys::new(&keys).map_err(|problem| map.error(problem))
}
