use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;

use super::{Source, invalid, read_folder};
use crate::cli::attention;
use crate::cli::output::{self, BAD, STRONG, say};
use crate::outside::git;
use crate::support::error::Result;
use crate::support::text::{count, one_line};
use crate::values::hierarchy::{Deletions, Gone, Hierarchy, Options};

/// List what going from one revision to another would delete, Namespaces first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fleetrender hierarchy diff --path config origin/main HEAD
  fleetrender hierarchy diff --path config HEAD      Against the files as they are now
  fleetrender hierarchy diff old/ new/ --json

Exits with 3 if anything would be deleted, and with 1 if either side is invalid or the sync would be refused.")]
pub struct Args {
    /// A folder, or else a git revision of --path
    old: String,
    /// The same [default: the folder --path]
    new: Option<String>,
    #[command(flatten)]
    source: Source,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let new_name = self
            .new
            .clone()
            .unwrap_or_else(|| self.source.path.display().to_string());
        let (old, new) = (self.read(&self.old)?, self.read(&new_name)?);
        // A cluster that one side does not declare is still there, with no labels.
        let known: BTreeSet<_> = old.clusters().iter().chain(new.clusters()).cloned().collect();
        let clusters = self.source.choose(&Vec::from_iter(known))?;
        let options = Options {
            has_tenants: false,
            max_objects: None,
        };
        let before = old
            .hydrate(&clusters, options)
            .map_err(|report| invalid(&self.old, &report))?;
        let after = new
            .hydrate(&clusters, options)
            .map_err(|report| invalid(&new_name, &report))?;
        let changes: Vec<_> = (clusters.iter().zip(before.iter().zip(&after)))
            .map(|(cluster, (before, after))| Deletions::between(cluster, before, after))
            .collect();

        let deletes = changes.iter().any(|change| !change.deleted.is_empty());
        if self.json {
            output::json(&serde_json::json!({ "clusters": changes }))?;
        } else {
            changes.iter().for_each(print);
            if !deletes {
                say!("Nothing would be deleted.");
            }
        }
        Ok(if changes.iter().any(|change| change.refused.is_some()) {
            ExitCode::FAILURE
        } else {
            attention(deletes)
        })
    }

    fn read(&self, side: &str) -> Result<Hierarchy> {
        let tree = match Path::new(side) {
            folder if folder.is_dir() => read_folder(folder)?,
            _ => git::files_at(&self.source.path, side)
                .map_err(|error| error.during(format_args!("\"{side}\" is no folder, and can't be read from git")))?,
        };
        Hierarchy::read(&tree).map_err(|report| invalid(side, &report))
    }
}

fn print(
    Deletions {
        cluster,
        deleted,
        left_in_place,
        refused,
    }: &Deletions,
) {
    if deleted.is_empty() && left_in_place.is_empty() {
        return;
    }
    let namespaces = deleted.iter().filter(|gone| gone.is_namespace()).count();
    let others = count(deleted.len() - namespaces, "other object");
    say!(
        "{STRONG}{cluster}:{STRONG:#} {} and {others} would be deleted",
        count(namespaces, "Namespace")
    );
    if let Some(reason) = refused {
        say!("  {BAD}refused{BAD:#} {reason}");
    }
    for gone in deleted {
        let extent = match (gone.is_namespace(), gone.with_namespace) {
            (true, _) => ", and everything in it",
            (_, true) => ", with its Namespace",
            _ => "",
        };
        say!("  {BAD}delete{BAD:#}  {}", describe(gone, extent));
    }
    for gone in left_in_place {
        say!("  leave   {}", describe(gone, ", which is detached or unmanaged"));
    }
}

fn describe(
    Gone {
        kind,
        namespace,
        name,
        source,
        ..
    }: &Gone,
    remark: &str,
) -> String {
    let namespace = namespace.map(|namespace| format!("{namespace}/")).unwrap_or_default();
    one_line(&format!("{kind} {namespace}{name}{remark} ({source})"), usize::MAX)
}
