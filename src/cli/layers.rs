//! Stands in for `konfigure render`, so its errors and exit codes are that program's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::output::{note, say};
use crate::support::error::{Context, Error, Result};
use crate::support::folder::{read_text, read_tree};
use crate::support::process::sops;
use crate::support::text::one_line;
use crate::values::layers::{Document, Layers, Secrets, explain};
use crate::values::yaml::go_style::{self, Dashes};
use crate::values::yaml::{Map, Value};

/// Work with layered configuration
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  fleetrender layers render --schema schema.yaml --variable stage=production --raw")]
pub enum Command {
    Render(Args),
}

/// Render the layers as a ConfigMap and a Secret, as `konfigure render` does
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "\
Examples:
  fleetrender layers render --schema schema.yaml --variable stage=dev --raw
  fleetrender layers render --schema schema.yaml --variable stage=dev --name app
  fleetrender layers render --schema schema.yaml --variable stage=dev --explain image.tag

Exits with 1 for any error."
)]
pub struct Args {
    /// The schema, relative to the working directory
    #[arg(long, value_name = "FILE")]
    schema: PathBuf,
    /// The root that the schema's paths start from
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// A value for one of the schema's variables. Repeat it for each
    #[arg(long, value_name = "NAME=VALUE")]
    variable: Vec<String>,
    /// Print the two documents without a ConfigMap and a Secret around them
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    raw: Option<bool>,
    /// Instead, say which layer set this dotted key and each below it. `.` is every key
    #[arg(long, value_name = "KEY")]
    explain: Option<String>,
    /// The name of the ConfigMap and the Secret
    #[arg(long, default_value = "", hide_default_value = true)]
    name: String,
    /// Their namespace
    #[arg(long, default_value = "default")]
    namespace: String,
    /// The key in the ConfigMap's data
    #[arg(long, value_name = "KEY", default_value = "configmap-values.yaml")]
    config_map_data_key: String,
    /// The key in the Secret's data
    #[arg(long, value_name = "KEY", default_value = "secret-values.yaml")]
    secret_data_key: String,
    /// Let configMap templates read secret values, and so print them in clear
    #[arg(long)]
    allow_secrets_in_config_map: bool,
    /// A folder with the age keys in keys.txt, which is also GnuPG's home [default: where sops looks]
    #[arg(long, value_name = "DIR")]
    sops_keys_dir: Option<String>,
    /// Where the keys come from
    #[arg(long, value_name = "SOURCE", default_value = "local", value_parser = ["local"])]
    sops_keys_source: String,
    /// Does nothing, as in konfigure
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    verbose: Option<bool>,
}

impl Command {
    pub fn run(self) -> ExitCode {
        let Self::Render(args) = self;
        match args.output() {
            Ok(text) => {
                say!("{}", text.strip_suffix('\n').unwrap_or(&text));
                ExitCode::SUCCESS
            }
            Err(error) => fail(&error.to_string()),
        }
    }
}

pub fn fail(message: &str) -> ExitCode {
    note(format_args!("Error: {message}"));
    ExitCode::FAILURE
}

impl Args {
    fn output(&self) -> Result<String> {
        let is_raw = self.raw == Some(true);
        let wrapping = [
            ("name", &self.name),
            ("namespace", &self.namespace),
            ("config-map-data-key", &self.config_map_data_key),
            ("secret-data-key", &self.secret_data_key),
        ];
        if !is_raw
            && self.explain.is_none()
            && let Some((flag, _)) = wrapping.iter().find(|(_, value)| value.is_empty())
        {
            return Err(Error::failed(format!(
                "--{flag} must not be empty; give it a value, or pass --raw"
            )));
        }
        let documents = self.render()?;
        if let Some(key) = &self.explain {
            return explain(key, &documents).map_err(Error::failed);
        }
        let [config_map, secret] = documents.map(|document| match document.values {
            values if values.is_empty() => String::new(),
            values => go_style::document(&Value::Map(values), Dashes::Indented),
        });
        let [config_map, secret] = match is_raw {
            true => [config_map, secret],
            false => [
                self.object("ConfigMap", &self.config_map_data_key, &config_map),
                self.object("Secret", &self.secret_data_key, &STANDARD.encode(secret)),
            ],
        };
        Ok(format!("---\n{config_map}\n---\n{secret}\n"))
    }

    fn render(&self) -> Result<[Document; 2]> {
        let variables = self.variables()?;
        let name = self.schema.display().to_string();
        let schema = read_text(&self.schema).map_err(|error| error.during("--schema"))?;
        let tree = read_tree(&self.dir, |_| true).context(format!("cannot read {}", self.dir.display()))?;
        let keys = self
            .sops_keys_dir
            .as_deref()
            .filter(|folder| !folder.is_empty())
            .map(Path::new);
        let decrypt = |text: &str| {
            let runtime = tokio::runtime::Handle::current();
            tokio::task::block_in_place(|| runtime.block_on(sops::decrypt(text, keys)))
                .map_err(|error| error.to_string())
        };
        let secrets = Secrets {
            decrypt: &decrypt,
            may_reach_config_map: self.allow_secrets_in_config_map,
        };
        let rendered = Layers::new(&name, &schema, Arc::new(tree)).and_then(|layers| {
            let documents = layers.render(&variables, &secrets);
            layers
                .take_warnings()
                .iter()
                .for_each(|warning| note(format_args!("Warning: {warning}")));
            documents
        });
        rendered.map_err(|error| Error::failed(error.to_string()))
    }

    fn variables(&self) -> Result<BTreeMap<String, String>> {
        let split = |given: &String| match given.split_once('=') {
            Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
            None => Err(Error::failed(format!(
                "--variable {} has no `=`; write NAME=VALUE",
                one_line(given, 200)
            ))),
        };
        self.variable.iter().map(split).collect()
    }

    fn object(&self, kind: &str, key: &str, content: &str) -> String {
        let map = |members: &[(&str, Value)]| {
            Value::Map(
                members
                    .iter()
                    .map(|(key, value)| ((*key).to_owned(), value.clone()))
                    .collect::<Map>(),
            )
        };
        let object = map(&[
            ("apiVersion", "v1".into()),
            ("kind", kind.into()),
            (
                "metadata",
                map(&[
                    ("name", self.name.as_str().into()),
                    ("namespace", self.namespace.as_str().into()),
                ]),
            ),
            ("data", map(&[(key, content.into())])),
        ]);
        go_style::document(&object, Dashes::Level)
    }
}
