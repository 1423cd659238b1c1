//! A real Kubernetes API server and a real Argo CD, from `scripts/lab`.
//!
//! The lab has a network of its own, so a test gets in by running itself again under that script.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::skip::{is_set, skip_unless_set};
use super::{Output, Process, Scratch, assert_contains, repository_root, require_program, run};

const PROGRAMS: [&str; 8] = [
    "unshare",
    "ip",
    "argocd",
    "etcd",
    "helm",
    "kube-apiserver",
    "kubectl",
    "redis-server",
];
/// Includes the wait for every other test's lab.
const PATIENCE: Duration = Duration::from_secs(3600);

/// Its default namespace is `argocd`. No Pod runs.
#[derive(Clone)]
pub struct Lab {
    pub argocd_url: String,
    /// Both, with a comma between them.
    pub webhooks: String,
    pub webhook_secret: String,
    /// A bare repository `NAME` in here is served, read-only, as `{git_url}/NAME`.
    pub git_root: PathBuf,
    pub git_url: String,
    kubeconfig: String,
}

impl Lab {
    /// The first line of a slow test: `let Some(lab) = Lab::enter() else { return };`
    ///
    /// `None` means that the test has passed in a fresh lab, or has said that it is skipped.
    #[track_caller]
    pub fn enter() -> Option<Self> {
        Self::enter_with(&[])
    }

    /// With variables for `scripts/lab`.
    #[track_caller]
    pub fn enter_with(variables: &[(&str, &str)]) -> Option<Self> {
        if is_set("LAB_NAMESPACE") {
            let variable = |name| env::var(name).unwrap();
            return Some(Self {
                argocd_url: variable("ARGOCD_URL"),
                webhooks: variable("ARGOCD_WEBHOOKS"),
                webhook_secret: variable("ARGOCD_WEBHOOK_SECRET"),
                git_root: variable("GIT_ROOT").into(),
                git_url: variable("GIT_URL"),
                kubeconfig: variable("KUBECONFIG"),
            });
        }
        if PROGRAMS.iter().all(|name| require_program(name).is_some()) && has_crds() {
            run_this_test_inside(variables);
        }
        None
    }

    /// The same, but `kubectl` goes to the cluster that `LAB_TWO_CLUSTERS` adds.
    pub fn second_cluster(&self) -> Self {
        Self {
            kubeconfig: env::var("SECOND_KUBECONFIG").unwrap(),
            ..self.clone()
        }
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> Output {
        self.kubectl_with_input(arguments, "")
    }

    #[track_caller]
    pub fn kubectl_with_input(&self, arguments: &[&str], input: &str) -> Output {
        let mut kubectl = Command::new("kubectl");
        Process::spawn_with_input(kubectl.env("KUBECONFIG", &self.kubeconfig).args(arguments), input).wait()
    }

    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        self.kubectl_with_input(&["apply", "--server-side", "--filename=-"], manifests)
            .success();
    }

    /// What `kubectl get` finds, such as for `["deployment", "api", "--namespace=tenant-acme"]`.
    #[track_caller]
    pub fn get(&self, arguments: &[&str]) -> serde_json::Value {
        self.kubectl(&[&["get", "--output=json"], arguments].concat())
            .success()
            .json()
    }

    #[track_caller]
    pub fn helm(&self, arguments: &[&str]) -> Output {
        run(Command::new("helm").args(arguments))
    }
}

#[track_caller]
fn has_crds() -> bool {
    let found = is_set("ARGOCD_CRDS") || repository_root().join("../shared/argo/crds").is_dir();
    if !found {
        skip_unless_set(
            "REQUIRE_CASES",
            "ARGOCD_CRDS names no folder with Argo CD's CRDs; see scripts/lab --help",
        );
    }
    found
}

#[track_caller]
fn run_this_test_inside(variables: &[(&str, &str)]) {
    let (thread, folder) = (std::thread::current(), Scratch::default());
    let test = thread.name().expect("the test runner names each thread for its test");
    let mut lab = Command::new(repository_root().join("scripts/lab"));
    lab.arg(env::current_exe().unwrap())
        .args(["--include-ignored", "--exact", test])
        .env("TMPDIR", &*folder)
        .envs(variables.iter().copied());
    let output = Process::spawn(&mut lab).wait_within(PATIENCE);
    assert_contains(&output.success().stdout, "ok. 1 passed");
}
