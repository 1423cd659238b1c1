//! `fleetrender apps`. The scenario on a real Argo CD is in `argo_cd`.

mod cases;
mod inventories;
mod output;

use std::fs;

use serde_json::Value;

use crate::support::{Files, Invocation, Output, Scratch, read_folder, write_file};

const URL: &str = "ssh://git@git.example.com/org/repo.git";
/// `ops` owns the cluster, and both components may go to another team.
const BASE: &str = "applications: [db, web]
parameters:
  syn: {owner: ops}
  db: {_metadata: {multi_tenant: true}}
  web: {_metadata: {multi_tenant: true}}
";

/// An inventory file that has only these teams.
fn teams(teams: &str) -> String {
    format!("parameters: {{syn: {{teams: {{{teams}}}}}}}")
}

#[derive(Default)]
struct Repository(Scratch);

impl Repository {
    /// Runs `apps` on these inventory files, which it names `1.yaml`, `2.yaml` and so on.
    fn apps(&self, inventory: &[&str], flags: &[&str]) -> Output {
        let names = Vec::from_iter((1..=inventory.len()).map(|number| format!("{number}.yaml")));
        names
            .iter()
            .zip(inventory)
            .for_each(|(name, text)| write_file(&self.0.join(name), text));
        let mut arguments = vec!["apps", "--repo-url", URL, "--out=manifests"];
        arguments.extend(
            names
                .iter()
                .flat_map(|name| ["--inventory", name])
                .chain(flags.iter().copied()),
        );
        self.run(&arguments)
    }

    fn run(&self, arguments: &[&str]) -> Output {
        Invocation::new(&self.0, arguments).run()
    }

    fn write(&self, path: &str, text: &str) {
        write_file(&self.0.join("manifests").join(path), text);
    }

    fn files(&self) -> Files {
        let out = self.0.join("manifests");
        if out.exists() { read_folder(&out) } else { Files::new() }
    }

    #[track_caller]
    fn object(&self, path: &str) -> Value {
        serde_yaml::from_str(&fs::read_to_string(self.0.join("manifests").join(path)).expect(path)).unwrap()
    }
}
