use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;

use super::output::{self, STRONG, say, warn};
use crate::gitops::init::check_url;
use crate::gitops::teams::{Catalog, Changes, Inventory, Leftover, Ownership, is_in_scope};
use crate::support::error::{Context, Error, Result};
use crate::support::folder;
use crate::support::text::count;
use crate::support::tree::Tree;

/// Write an Argo CD project, a root and Applications for each team, from a Project Syn inventory
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fleetrender apps --inventory global.yaml cluster.yaml --repo-url git@github.com:example/fleet.git --out manifests
  fleetrender apps --inventory cluster.yaml --json")]
pub struct Args {
    /// The inventory. Each file is merged over those before it
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    inventory: Vec<PathBuf>,
    /// The repository that Argo CD reads the files from
    #[arg(long, value_name = "URL")]
    repo_url: Option<String>,
    /// The folder for apps/ and apps-TEAM/: manifests/ in that repository, unless the inventory says otherwise
    #[arg(long, value_name = "DIR", required_unless_present = "json", requires = "repo_url")]
    out: Option<PathBuf>,
    /// Write nothing, and fail if the files are out of date
    #[arg(long, requires = "out")]
    check: bool,
    /// Print who has what, and the changes, as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        self.repo_url
            .as_deref()
            .map_or(Ok(()), check_url)
            .map_err(|error| error.during("--repo-url"))?;
        let inventory = read_inventory(&self.inventory)?;
        let ownership = Ownership::resolve(&inventory)?;
        ownership.warnings.iter().for_each(|warning| warn(warning));
        let (Some(out), Some(repo_url)) = (&self.out, &self.repo_url) else {
            return output::json(&ownership).map(|()| ExitCode::SUCCESS);
        };
        let catalog = Catalog::build(&inventory, &ownership, repo_url)?;
        if std::path::absolute(out).is_ok_and(|out| !out.ends_with(&catalog.path)) {
            warn(&format!(
                "Argo CD will look for these files in {}/; if --out is elsewhere, set parameters._apps.path",
                catalog.path
            ));
        }
        let changes = Changes::between(&read_output(out)?, &catalog).map_err(|error| error.during(out.display()))?;
        if !self.check {
            // Half a handover would leave an instance with two teams, or with none.
            folder::replace(out, changes.writes.clone(), &changes.removals)?;
        }
        let replaced = if self.check { "would replace" } else { "replaced" };
        changes
            .taken_over
            .iter()
            .for_each(|path| warn(&format!("{replaced} {path}, which `apps` had not written")));

        if self.json {
            let mut report = json!(ownership);
            report["changed"] = json!(Vec::from_iter(changes.writes.keys()));
            report["removed"] = json!(changes.removals);
            report["leftovers"] = json!(changes.leftovers);
            output::json(&report)?;
        } else {
            self.say_changes(out, &changes);
        }
        if self.check && !changes.is_empty() {
            return Err(Error::failed(format!("{} is out of date", out.display()))
                .hint("run the same command without --check, and commit the result"));
        }
        Ok(ExitCode::SUCCESS)
    }

    fn say_changes(&self, out: &Path, changes: &Changes) {
        if changes.is_empty() {
            return say!("{} is up to date.", out.display());
        }
        let (wrote, removed) = if self.check {
            ("Would write", "Would remove")
        } else {
            ("Wrote", "Removed")
        };
        changes
            .writes
            .keys()
            .for_each(|path| say!("{wrote} {}", out.join(path).display()));
        changes
            .removals
            .iter()
            .for_each(|path| say!("{removed} {}", out.join(path).display()));
        if changes.leftovers.is_empty() {
            return;
        }
        let objects = count(changes.leftovers.len(), "object");
        say!("\n{STRONG}{objects} left over{STRONG:#} in the cluster, since roots never prune.");
        say!("Once this is pushed, delete what you no longer want. An instance's workload goes with its Application.");
        // Applications first: one whose project is gone cannot finish its deletion.
        let mut leftovers = Vec::from_iter(&changes.leftovers);
        leftovers.sort_by_key(|leftover| leftover.kind != "Application");
        for Leftover { kind, name, namespace } in leftovers {
            say!(
                "  kubectl delete --namespace={namespace} {}.argoproj.io {name}",
                kind.to_lowercase()
            );
        }
    }
}

fn read_inventory(files: &[PathBuf]) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    for file in files {
        let text = folder::read_text(file).map_err(|error| Error::usage(error.message))?;
        inventory.add(&file.display().to_string(), &text)?;
    }
    Ok(inventory)
}

fn read_output(out: &Path) -> Result<Tree> {
    if !out.exists() {
        return Ok(Tree::default());
    }
    folder::read_tree(out, is_in_scope).context(format!("cannot read {}", out.display()))
}
