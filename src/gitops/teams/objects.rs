//! The shape of each object. All but `team-roots` are Project Syn's.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::ownership::OWNER_PROJECT;

const SERVER: &str = "https://kubernetes.default.svc";
pub const PROJECT_FILE: &str = "00_project.yaml";
pub const ROOT_FILE: &str = "01_rootapp.yaml";

/// Where Argo CD runs, and where it finds the files.
pub struct Site {
    pub namespace: String,
    pub repo_url: String,
    pub revision: String,
    /// The output folder, from the root of the repository.
    pub path: String,
}

/// The folder of a project's Applications.
pub fn folder(project: &str) -> String {
    if project == OWNER_PROJECT {
        "apps".into()
    } else {
        format!("apps-{project}")
    }
}

impl Site {
    fn object(&self, kind: &str, name: &str, spec: Value) -> Value {
        let metadata = json!({"name": name, "namespace": self.namespace});
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
    }

    fn any_kind_project(&self, name: &str, server: &str, repositories: Value) -> Value {
        let spec = json!({
            "sourceRepos": repositories,
            "destinations": [{"namespace": "*", "server": server}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        });
        self.object("AppProject", name, spec)
    }

    pub fn default_project(&self) -> Value {
        self.any_kind_project("default", "*", json!(["*"]))
    }

    pub fn project(&self, name: &str, repositories: &BTreeSet<&str>) -> Value {
        let mut project = self.any_kind_project(name, SERVER, json!(repositories));
        project["spec"]["orphanedResources"] = json!({"warn": false});
        project
    }

    fn application(&self, name: &str, project: &str, path: &str, prunes: bool) -> Value {
        let path = match (self.path.as_str(), path) {
            ("", "") => ".".into(),
            ("", only) | (only, "") => only.into(),
            (above, below) => format!("{above}/{below}"),
        };
        let spec = json!({
            "project": project,
            "source": {"repoURL": self.repo_url, "targetRevision": self.revision, "path": path},
            "destination": {"server": SERVER},
            "syncPolicy": {"automated": {"enabled": true, "prune": prunes, "selfHeal": true}},
        });
        self.object("Application", name, spec)
    }

    /// In a handover, a parent that pruned could delete an Application, and its finalizer the workload.
    fn parent(&self, name: &str, project: &str, path: &str) -> Value {
        let mut parent = self.application(name, project, path, false);
        parent["spec"]["source"]["directory"] = json!({"recurse": true});
        parent["spec"]["destination"]["namespace"] = json!(self.namespace);
        parent["spec"]["syncPolicy"]["syncOptions"] = json!(["ServerSideApply=true"]);
        parent
    }

    pub fn root(&self, project: &str) -> Value {
        let name = if project == OWNER_PROJECT {
            "root".into()
        } else {
            format!("root-{project}")
        };
        self.parent(&name, project, &format!("{}/", folder(project)))
    }

    /// Creates each team's project and root, which then syncs both itself.
    pub fn team_roots(&self, teams: &[String]) -> Value {
        let files = teams
            .iter()
            .flat_map(|team| [PROJECT_FILE, ROOT_FILE].map(|f| format!("{}/{f}", folder(team))));
        // Argo CD marks an object with the Application that last applied it. Heeding that, the two would fight.
        let ignore_tracking = |kind| json!({"group": "argoproj.io", "kind": kind, "jsonPointers": ["/metadata/annotations", "/metadata/labels"]});
        let mut application = self.parent("team-roots", OWNER_PROJECT, "");
        let spec = &mut application["spec"];
        spec["source"]["directory"]["include"] = json!(format!("{{{}}}", Vec::from_iter(files).join(",")));
        spec["ignoreDifferences"] = json!(["AppProject", "Application"].map(ignore_tracking));
        spec["syncPolicy"]["syncOptions"] = json!(["ServerSideApply=true", "ApplyOutOfSyncOnly=true"]);
        application
    }

    pub fn instance(&self, name: &str, project: &str, namespace: Option<&str>, has_secrets: bool) -> Value {
        let mut application = self.application(name, project, name, true);
        application["metadata"]["finalizers"] = json!(["resources-finalizer.argocd.argoproj.io"]);
        let spec = &mut application["spec"];
        if has_secrets {
            spec["source"]["plugin"] = json!({"name": "kapitan"});
        } else {
            spec["source"]["directory"] = json!({"recurse": true});
        }
        if let Some(namespace) = namespace {
            spec["destination"]["namespace"] = json!(namespace);
        }
        application
    }

    /// The Application of Argo CD itself.
    pub fn argo_cd(&self, name: &str) -> Value {
        let mut application = self.instance(name, OWNER_PROJECT, Some(&self.namespace), false);
        application["spec"]["syncPolicy"]["syncOptions"] =
            json!(["ServerSideApply=true", "SkipDryRunOnMissingResource=true"]);
        application
    }
}

/// The list that Steward, Project Syn's agent, reads.
pub fn additional_root_apps(namespace: &str, teams: &[String]) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": "additional-root-apps",
            "namespace": namespace,
            "annotations": {},
            "labels": {"app.kubernetes.io/name": "steward", "app.kubernetes.io/managed-by": "syn"},
        },
        "data": {"teams": json!(teams).to_string()},
    })
}
