use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::output::say;
use crate::gitops::init::{PLACEHOLDER_URL, Scaffold};
use crate::gitops::init_teams::SINGLETONS;
use crate::support::error::Result;
use crate::support::text::count;

/// Write the Argo CD side: ApplicationSets, charts and settings. Never overwrites a file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fleetrender init . --repo-url git@github.com:example/fleet.git --staging")]
pub struct Args {
    /// The root of the repository that Argo CD syncs
    dir: PathBuf,
    /// That repository's URL
    #[arg(long, value_name = "URL", default_value = PLACEHOLDER_URL)]
    repo_url: String,
    /// The URL of another repository, to which you will move argo-source/
    #[arg(long, value_name = "URL")]
    source_url: Option<String>,
    /// The branch that Argo CD syncs, in both
    #[arg(long, default_value = "main")]
    branch: String,
    /// Also write argo-staging/
    #[arg(long)]
    staging: bool,
    /// Also write an example of layered values, and switch them on
    #[arg(long)]
    layers: bool,
    /// Put production's daemon and agent in an inventory of teams, for `fleetrender apps`
    #[arg(long)]
    teams: bool,
    /// Also write an example of inherited namespace policy, and switch it on
    #[arg(long)]
    hierarchy: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let source_url = self.source_url.as_ref().unwrap_or(&self.repo_url);
        let scaffold = Scaffold {
            repo_url: &self.repo_url,
            source_url,
            branch: &self.branch,
            has_staging: self.staging,
            has_layers: self.layers,
            has_teams: self.teams,
            has_hierarchy: self.hierarchy,
        };
        let written = scaffold.write(&self.dir)?;
        for path in &written.kept {
            say!("Kept {}, which differs from the template.", path.display());
        }
        let present = written.identical + written.kept.len();
        let others = if present == 0 {
            String::new()
        } else {
            format!(", beside {present} already there")
        };
        let place = if self.dir == Path::new(".") {
            "this folder".into()
        } else {
            self.dir.display().to_string()
        };
        say!("Wrote {} in {place}{others}.", count(written.created, "file"));
        if written.has_placeholder {
            say!("Replace {PLACEHOLDER_URL} in the new files with your repository's URL.");
        }
        let settings = written.kept.iter().filter(|path| path.ends_with("fleetrender.yaml"));
        let settings = Vec::from_iter(settings.map(|path| path.display().to_string()));
        for (key, is_asked) in [("layers", self.layers), ("hierarchy", self.hierarchy)] {
            if is_asked && !settings.is_empty() {
                say!(
                    "--{key} is on only once `{key}.dir` is set in the daemon's settings: {}.",
                    settings.join(", ")
                );
            }
        }
        for path in SINGLETONS
            .iter()
            .filter(|path| self.teams && self.dir.join(path).exists())
        {
            say!("Delete {path} in the same commit: inventory/components.yaml now defines it, without your edits.");
        }
        if present == 0 {
            self.say_next_steps(source_url);
        }
        Ok(ExitCode::SUCCESS)
    }

    fn say_next_steps(&self, source_url: &str) {
        say!("\nNext:");
        if source_url != self.repo_url {
            say!("  Move argo-source/ to the root of {source_url}.");
        }
        say!("  Declare the repository to Argo CD with `type: git`, or each commit renders every Application.");
        say!("  Name your image and Secrets in argo-production/values/fleetrender.yaml.");
        say!("  Commit, push, and run: kubectl apply -f argo-production/app-of-apps.yaml");
    }
}
