//! The Applications of a set-up: those that are written out, and those that its generators would make.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::Finding;
use super::helm::Object;
use super::setup::{Manifest, Setup, values_file};
use crate::values::template::{self, Data, Dialect, Template};
use crate::values::yaml::{self, Map, Scalars, Value};

pub struct Application {
    pub name: String,
    pub environment: String,
    /// The file that defines it, or its ApplicationSet.
    pub file: String,
    /// The file that a generator made it from, from the root of the set-up.
    pub generated_from: Option<String>,
    pub cluster: String,
    pub manifest: Value,
}

impl Application {
    fn new(origin: &Manifest, manifest: Value, generated_from: Option<String>) -> Self {
        let destination = manifest
            .text_at("spec.destination.name")
            .or(manifest.text_at("spec.destination.server"))
            .unwrap_or_default();
        let destination = if destination == "https://kubernetes.default.svc" {
            "in-cluster"
        } else {
            destination
        };
        // One set-up may name a cluster that another addresses by URL.
        let ours = generated_from
            .as_deref()
            .and_then(values_file)
            .filter(|_| destination != "in-cluster");
        let cluster = ours
            .as_ref()
            .map_or(destination, |(_, path)| path.cluster().as_str())
            .to_owned();
        let name = manifest.text_at("metadata.name").unwrap_or_default().to_owned();
        Self {
            name,
            environment: origin.environment.clone(),
            file: origin.file.clone(),
            generated_from,
            cluster,
            manifest,
        }
    }

    /// One that a chart renders for a tenant. None for any other object.
    pub fn of_tenant(parent: &Self, object: &Object, setup: &Setup) -> Option<Self> {
        if object.id.group != "argoproj.io" || object.id.kind != "Application" {
            return None;
        }
        let origin = Manifest {
            file: object.file.clone(),
            environment: parent.environment.clone(),
            value: Value::Null,
        };
        let application = Self::new(&origin, object.manifest.clone(), None);
        let path = application.tenant_file()?;
        let on_disk = setup.find(&parent.environment, path);
        let file = on_disk.map_or(path.to_owned(), |it| setup.relative(&it));
        Some(Self::new(&origin, application.manifest, Some(file)))
    }

    /// The file of one tenant that its chart is given, from the root of its repository.
    pub fn tenant_file(&self) -> Option<&str> {
        let files = self.sources().flat_map(|source| source.items_at("helm.valueFiles"));
        let mut paths = files.filter_map(Value::as_str).map(|file| match file.split_once('/') {
            Some((reference, path)) if reference.starts_with('$') => path,
            _ => file,
        });
        paths.find(|path| is_tenant_file(path))
    }

    /// Whether it is a release for one tenant.
    pub fn is_for_one_tenant(&self) -> bool {
        self.tenant_file().is_some() || self.generated_from.as_deref().is_some_and(is_tenant_file)
    }

    pub fn sources(&self) -> impl Iterator<Item = &Value> {
        self.manifest
            .items_at("spec.sources")
            .iter()
            .chain(self.manifest.at("spec.source"))
    }

    pub fn chart_names(&self) -> (String, Vec<String>) {
        (
            self.environment.clone(),
            self.sources()
                .filter_map(|source| match source.text_at("chart") {
                    Some(chart) => Some(format!("{chart} {}", source.text_at("targetRevision")?)),
                    None => source.text_at("path").map(str::to_owned),
                })
                .collect(),
        )
    }
}

fn is_tenant_file(path: &str) -> bool {
    values_file(path).is_some_and(|(_, file)| file.namespace().is_some())
}

pub fn expand(setup: &Setup, findings: &mut Vec<Finding>, not_checked: &mut BTreeSet<String>) -> Vec<Application> {
    let mut applications = Vec::new();
    for manifest in &setup.manifests {
        if manifest.value.text_at("kind") == Some("Application") {
            applications.push(Application::new(manifest, manifest.value.clone(), None));
            continue;
        }
        let name = manifest.value.text_at("metadata.name").unwrap_or_default();
        if manifest.value.at("spec.templatePatch").is_some() {
            not_checked.insert(format!("the templatePatch of the ApplicationSet {name}"));
        }
        let mut filler = Filler::new(&manifest.value);
        let first = applications.len();
        for generator in manifest.value.items_at("spec.generators") {
            let Some(parameters) = parameters(setup, manifest, generator, findings) else {
                not_checked.insert(format!(
                    "a generator of the ApplicationSet {name} that is neither of git files nor a list"
                ));
                continue;
            };
            for (file, parameters) in parameters {
                match filler.application(manifest, parameters) {
                    Ok(filled) => applications.push(Application::new(manifest, filled, file)),
                    Err(problem) => {
                        let message = format!(
                            "the ApplicationSet {name} fails on {}, and so changes no Application at all: {problem}",
                            file.as_deref().unwrap_or("an element")
                        );
                        findings.push(Finding::new(
                            "render",
                            &manifest.file,
                            message,
                            "correct the template or that file",
                        ));
                    }
                }
            }
        }
        findings.extend(check_size(manifest, &applications[first..]));
    }
    applications
}

fn check_size(set: &Manifest, applications: &[Application]) -> Option<Finding> {
    // Later versions of Argo CD cut the status there, and earlier ones fail once it outgrows a request to Kubernetes.
    const MAX_IN_STATUS: usize = 5000;
    let tenants = applications.iter().filter(|it| it.is_for_one_tenant()).count();
    let message =
        format!("one ApplicationSet makes {tenants} Applications, and its status has room for about {MAX_IN_STATUS}");
    let fix = "use a set for each cluster, or the set-up that `fleetrender init --chart` writes";
    (tenants >= MAX_IN_STATUS / 5 * 4).then(|| Finding::new("set-size", &set.file, message, fix))
}

/// One set of parameters for each Application, with the file that gave it. None for a generator that needs a cluster.
fn parameters(
    setup: &Setup,
    set: &Manifest,
    generator: &Value,
    findings: &mut Vec<Finding>,
) -> Option<Vec<(Option<String>, Map)>> {
    let as_map = |value: &Value| {
        if let Value::Map(map) = value {
            map.clone()
        } else {
            Map::new()
        }
    };
    if generator.at("list").is_some() {
        return Some(
            generator
                .items_at("list.elements")
                .iter()
                .map(|element| (None, as_map(element)))
                .collect(),
        );
    }
    generator.at("git.files")?;
    let matches = |is_excluded: bool| -> BTreeSet<String> {
        let patterns = generator
            .items_at("git.files")
            .iter()
            .filter(|item| (item.at("exclude") == Some(&Value::Bool(true))) == is_excluded);
        patterns
            .filter_map(|item| item.text_at("path"))
            .flat_map(|pattern| setup.glob(&set.environment, pattern))
            .collect()
    };
    let patterns = generator
        .items_at("git.files")
        .iter()
        .filter_map(|item| item.text_at("path"));
    // How often `clusters/` may come before ours. One more, and the file is in a copy of the folder.
    let nesting = |folder: &str| folder.matches("clusters/").count();
    let our_nesting = patterns
        .filter_map(values_file)
        .map(|(folder, _)| nesting(folder))
        .max();
    let mut all = Vec::new();
    for path in matches(false).difference(&matches(true)) {
        let on_disk = setup.find(&set.environment, path)?;
        let shown = setup.relative(&on_disk);
        let is_ours = values_file(path).is_some_and(|(folder, file)| {
            our_nesting.is_none_or(|most| nesting(folder) <= most) && file.is_generated()
        });
        if our_nesting.is_some() && !is_ours {
            let message = "fleetrender did not write it, but the generator's glob matches it, since `*` crosses `/`; it would become an Application";
            findings.push(Finding::new(
                "stray-file",
                &shown,
                message,
                "delete it, or move it out of clusters/",
            ));
            continue;
        }
        let documents = match setup
            .text(&on_disk)
            .and_then(|text| yaml::read(&text, Scalars::Typed).map_err(|error| error.to_string()))
        {
            Ok(Value::List(items)) => items,
            Ok(document) => vec![document],
            // Our own files are reported with the rest of their faults.
            Err(_) if is_ours => continue,
            Err(problem) => {
                findings.push(Finding::new(
                    "values-file",
                    &shown,
                    format!("it does not parse, which stops the whole ApplicationSet: {problem}"),
                    "correct it",
                ));
                continue;
            }
        };
        for document in &documents {
            let mut parameters = as_map(document);
            let place = Map::from([("path".to_owned(), path_parameters(path))]);
            parameters.extend(
                generator
                    .text_at("git.pathParamPrefix")
                    .map_or(place.clone(), |prefix| {
                        Map::from([(prefix.to_owned(), Value::Map(place))])
                    }),
            );
            parameters.extend(
                generator
                    .at("git.values")
                    .map(|values| ("values".to_owned(), values.clone())),
            );
            all.push((Some(shown.clone()), parameters));
        }
    }
    Some(all)
}

fn path_parameters(path: &str) -> Value {
    let (folder, filename) = path.rsplit_once('/').unwrap_or((".", path));
    let basename = folder.rsplit('/').next().unwrap_or_default();
    let texts = [
        ("path", folder),
        ("basename", basename),
        ("filename", filename),
        ("basenameNormalized", &normalize(basename)),
        ("filenameNormalized", &normalize(filename)),
    ];
    let segments = (
        "segments".to_owned(),
        Value::List(folder.split('/').map(Value::from).collect()),
    );
    Value::Map(
        texts
            .into_iter()
            .map(|(key, text)| (key.to_owned(), text.into()))
            .chain([segments])
            .collect(),
    )
}

fn normalize(name: &str) -> String {
    name.to_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.', "-")
        .trim_matches(['-', '.'])
        .to_owned()
}

/// Fills in each string of an ApplicationSet's template by itself, as Argo CD does.
struct Filler {
    /// None for the older syntax, which has only `{{name}}`.
    dialect: Option<Dialect>,
    parsed: HashMap<String, Template>,
}

impl Filler {
    fn new(set: &Value) -> Self {
        let normalize: template::Function = Arc::new(|arguments| {
            Ok(Data::String(
                normalize(&arguments.first().map(Data::to_string).unwrap_or_default()).into(),
            ))
        });
        let is_strict = set
            .items_at("spec.goTemplateOptions")
            .contains(&"missingkey=error".into());
        let dialect = Dialect {
            is_strict,
            functions: vec![("normalize".into(), normalize)],
        };
        Self {
            dialect: (set.at("spec.goTemplate") == Some(&Value::Bool(true))).then_some(dialect),
            parsed: HashMap::new(),
        }
    }

    fn application(&mut self, set: &Manifest, parameters: Map) -> Result<Value, String> {
        let mut parameters = Value::Map(parameters);
        // The generator's own values are templates over the other parameters.
        if let Some(values) = parameters.at("values") {
            let values = self.fill(values, &parameters, &template::data(&parameters))?;
            if let Value::Map(map) = &mut parameters {
                map.insert("values".into(), values);
            }
        }
        self.fill(
            set.value.at("spec.template").ok_or("it has no template")?,
            &parameters,
            &template::data(&parameters),
        )
    }

    fn fill(&mut self, value: &Value, parameters: &Value, data: &Data) -> Result<Value, String> {
        Ok(match value {
            Value::String(text) => Value::String(self.text(text, parameters, data)?),
            Value::List(items) => Value::List(
                items
                    .iter()
                    .map(|item| self.fill(item, parameters, data))
                    .collect::<Result<_, _>>()?,
            ),
            Value::Map(map) => {
                let members = map
                    .iter()
                    .map(|(key, item)| Ok((self.text(key, parameters, data)?, self.fill(item, parameters, data)?)));
                Value::Map(members.collect::<Result<_, String>>()?)
            }
            other => other.clone(),
        })
    }

    fn text(&mut self, text: &str, parameters: &Value, data: &Data) -> Result<String, String> {
        let Some(dialect) = self.dialect.as_ref().filter(|_| text.contains("{{")) else {
            return Ok(substitute(text, parameters));
        };
        if !self.parsed.contains_key(text) {
            self.parsed.insert(
                text.to_owned(),
                Template::parse(text, dialect).map_err(|error| error.problem)?,
            );
        }
        self.parsed[text]
            .render(data)
            .map_err(|error| error.own_words.unwrap_or(error.problem))
    }
}

fn substitute(text: &str, parameters: &Value) -> String {
    let lookup = |name: &str| match name.strip_prefix("path[").and_then(|rest| rest.strip_suffix(']')) {
        Some(index) => parameters.items_at("path.segments").get(index.parse::<usize>().ok()?),
        None => parameters.at(if name == "path" { "path.path" } else { name }),
    };
    let mut parts = text.split("{{");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |filled, part| {
        match part
            .split_once("}}")
            .and_then(|(name, rest)| Some((lookup(name.trim())?, rest)))
        {
            Some((value, rest)) => format!("{filled}{}{rest}", template::data(value)),
            None => format!("{filled}{{{{{part}"),
        }
    })
}
