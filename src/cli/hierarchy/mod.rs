//! Stands in for `nomos hydrate` and `nomos vet`, so their flags and exit codes are that program's.

mod diff;
mod store;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::output::note;
use crate::support::error::{Context, Error, Result};
use crate::support::text::{count, one_line};
use crate::support::tree::Tree;
use crate::values::hierarchy::{Format, Hierarchy, Options, Report, TenantTree, is_read};

/// Work with a Config Sync hierarchical repository
#[derive(clap::Subcommand)]
#[command(
    after_help = "Examples:\n  fleetrender hierarchy vet --path config\n  fleetrender hierarchy diff origin/main"
)]
pub enum Command {
    /// Write each cluster's objects, with what they inherit, as `nomos hydrate` does
    #[command(
        args_override_self = true,
        after_help = "\
Examples:
  fleetrender hierarchy hydrate --path config --output compiled
  fleetrender hierarchy hydrate --clusters prod --flat --output prod.yaml

Exits with 1 for any error, and then writes nothing."
    )]
    Hydrate {
        #[command(flatten)]
        args: Args,
        /// Write one file at --output, for one cluster
        #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        flat: Option<bool>,
    },
    /// Check the repository, as `nomos vet` does
    #[command(
        args_override_self = true,
        after_help = "\
Examples:
  fleetrender hierarchy vet --path config
  fleetrender hierarchy vet --path policy --tenants

Exits with 1 for any error."
    )]
    Vet {
        #[command(flatten)]
        args: Args,
        /// The most objects that a cluster may get: 1000 if no number is given, and no limit for 0
        #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "1000")]
        threshold: Option<usize>,
        /// Also write what hydrate would
        #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        keep_output: Option<bool>,
    },
    Diff(diff::Args),
}

#[derive(clap::Args)]
pub struct Source {
    /// The root of the hierarchy
    #[arg(long, value_name = "DIR", default_value = ".")]
    path: PathBuf,
    /// Only these clusters [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    clusters: Vec<String>,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Judge it as the daemon does: an abstract directory needs no namespace below it
    #[arg(long)]
    tenants: bool,
    /// Where to write
    #[arg(long, value_name = "PATH", default_value = "compiled")]
    output: PathBuf,
    /// The encoding of the files
    #[arg(long, default_value = "yaml")]
    format: Format,
    /// Unstructured repositories are not supported
    #[arg(long, value_name = "FORMAT", default_value = "hierarchy", value_parser = ["hierarchy"])]
    source_format: String,
    /// Does nothing: no API server is ever asked
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    no_api_server_check: Option<bool>,
    /// Does nothing, for the same reason
    #[arg(long, value_name = "DURATION")]
    api_server_timeout: Option<String>,
}

#[derive(PartialEq)]
enum Writes {
    Nothing,
    Folder,
    OneFile,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Hydrate { args, flat: Some(true) } => args.run(Writes::OneFile, None),
            Self::Hydrate { args, .. } => args.run(Writes::Folder, None),
            Self::Vet {
                args,
                threshold,
                keep_output: Some(true),
            } => args.run(Writes::Folder, threshold),
            Self::Vet { args, threshold, .. } => args.run(Writes::Nothing, threshold),
            Self::Diff(args) => args.run(),
        }
    }
}

impl Args {
    fn run(&self, writes: Writes, threshold: Option<usize>) -> Result<ExitCode> {
        let name = self.source.path.display().to_string();
        let tree = read_folder(&self.source.path)?;
        let hierarchy = Hierarchy::read(&tree).map_err(|report| invalid(&name, &report))?;
        if self.tenants {
            TenantTree::check_layout(&tree).context(&name)?;
        }
        let clusters = self.source.choose(hierarchy.clusters())?;
        if writes == Writes::OneFile && clusters.len() > 1 {
            return Err(Error::failed("--flat would mix several clusters in one file")
                .hint(format!("choose one with --clusters: {}", clusters.join(", "))));
        }
        let options = Options {
            has_tenants: self.tenants,
            max_objects: threshold.filter(|limit| *limit > 0),
        };
        let results = hierarchy
            .hydrate(&clusters, options)
            .map_err(|report| invalid(&name, &report))?;

        let objects = count(results.iter().map(Vec::len).sum::<usize>(), "object");
        let total = format!("{objects} for {}", count(clusters.len(), "cluster"));
        if writes == Writes::Nothing {
            // What only tenants inherit is in no cluster's objects.
            if self.tenants {
                note("No errors.")
            } else {
                note(format_args!("No errors in {total}."))
            }
            return Ok(ExitCode::SUCCESS);
        }
        let output = store::destination(&self.output, &self.source.path)?;
        let stale = if writes == Writes::OneFile {
            store::file(&output, self.format.encode(&results.concat())).map(|()| 0)
        } else {
            let only = (clusters.len() < hierarchy.clusters().len()).then_some(&clusters[..]);
            store::folder(
                &output,
                &store::Layout {
                    files: self.format.lay_out(&clusters, &results),
                    format: self.format,
                    only,
                },
            )
        };
        let removed = match stale? {
            0 => String::new(),
            stale => format!(", and removed {}", count(stale, "stale file")),
        };
        note(format_args!("Wrote {total} to {}{removed}.", self.output.display()));
        Ok(ExitCode::SUCCESS)
    }
}

impl Source {
    /// Those of the known clusters that `--clusters` names.
    fn choose(&self, known: &[String]) -> Result<Vec<String>> {
        let wanted: Vec<_> = self
            .clusters
            .iter()
            .map(|name| name.trim())
            .filter(|name| !name.is_empty())
            .collect();
        if let Some(unknown) = wanted.iter().find(|name| !known.iter().any(|known| known == *name)) {
            return Err(
                Error::failed(format!("the hierarchy has no cluster \"{}\"", one_line(unknown, 200))).hint(format!(
                    "it has {}; declare others as Clusters in clusterregistry/",
                    one_line(&known.join(", "), 600)
                )),
            );
        }
        Ok(known
            .iter()
            .filter(|name| wanted.is_empty() || wanted.contains(&name.as_str()))
            .cloned()
            .collect())
    }
}

fn read_folder(folder: &Path) -> Result<Tree> {
    crate::support::folder::read_tree(folder, is_read).context(format!("KNV2001: cannot read {}", folder.display()))
}

fn invalid(name: &str, report: &Report) -> Error {
    Error::failed(format!(
        "the hierarchy at \"{name}\" is not valid\n{}",
        report.to_string().trim_end()
    ))
}
