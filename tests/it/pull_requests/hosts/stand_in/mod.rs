//! GitHub or GitLab on loopback: git over HTTP and the API, both over a real bare repository.
//!
//! When it is dropped, it fails the test if it got a call or gave an answer that the real host would not.

mod api;
mod github;
mod github_objects;
mod gitlab;
mod merges;
mod openapi;
mod project;
mod server;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

pub use api::Call;
pub use server::Fault;

use super::{Check, Host, Kind, MAINTAINER, Method, OWNER, Pull, REVIEWER, Rules};
use crate::support::http::serve;
use crate::support::{Listener, Remote, Scratch, eventually, write_script};
use openapi::Description;
use project::{Messages, Project, Review};
use server::{Server, Trap};

const NAME: &str = "fleet";

pub struct StandIn {
    kind: Kind,
    repository: PathBuf,
    server: Arc<Mutex<Server>>,
    listener: Listener,
}

impl StandIn {
    pub(super) fn start(kind: Kind, remote: &Remote) -> Self {
        let git_root = Scratch::default();
        fs::create_dir(git_root.join(OWNER)).unwrap();
        std::os::unix::fs::symlink(remote.path(), git_root.join(format!("{OWNER}/{NAME}.git"))).unwrap();
        let server = Arc::new(Mutex::new(Server {
            project: Project::new(kind, remote.path()),
            token: format!("token{:x}", fastrand::u128(..)),
            read_only_token: format!("token{:x}", fastrand::u128(..)),
            git_root,
            description: if kind == Kind::GitHub {
                Description::shared()
            } else {
                None
            },
            traps: Vec::new(),
            calls: Vec::new(),
            complaints: Vec::new(),
        }));
        let shared = Arc::clone(&server);
        let stand_in = Self {
            kind,
            repository: remote.path(),
            server,
            listener: serve(None, move |request| shared.lock().unwrap().answer(request)),
        };
        stand_in.server().project.origin = stand_in.origin();
        stand_in
    }

    /// Up to date with what the owner has pushed, which does not go through HTTP.
    fn server(&self) -> MutexGuard<'_, Server> {
        let mut server = self.server.lock().unwrap();
        server.project.follow_branches(OWNER);
        server
    }

    fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.listener.port())
    }

    /// Every call so far, git's too.
    pub fn calls(&self) -> Vec<Call> {
        self.server().calls.clone()
    }

    /// The next `times` calls with this method, whose path ends so, meet the fault.
    pub fn fail(&self, method: &'static str, path_ending: &str, times: usize, fault: Fault) {
        self.server().traps.push(Trap {
            method,
            path_ending: path_ending.to_owned(),
            fault,
            times_left: times,
        });
    }

    #[track_caller]
    pub fn wait_until_faults_are_met(&self) {
        let unmet = || {
            let server = self.server();
            let armed = server.traps.iter().filter(|trap| trap.times_left > 0);
            Vec::from_iter(armed.map(|trap| format!("{} {}", trap.method, trap.path_ending)))
        };
        eventually("the calls that are to fail", unmet, Vec::is_empty);
    }

    pub fn mend(&self) {
        self.server().traps.clear();
    }

    /// How the path of the call that lists or creates requests ends.
    pub fn requests_path(&self) -> &'static str {
        if self.kind == Kind::GitHub {
            "/pulls"
        } else {
            "/merge_requests"
        }
    }

    /// The method of the call that edits or closes a request.
    pub fn edit_method(&self) -> &'static str {
        if self.kind == Kind::GitHub { "PATCH" } else { "PUT" }
    }

    pub fn limit_pages_to(&self, items: usize) {
        self.server().project.page_limit = items;
    }

    /// All at once, so that the daemon sees either none of the approvals or all.
    pub fn approve_as(&self, users: &[&str], pull: &Pull) {
        let reviews = users.iter().map(|&user| Review {
            user: user.to_owned(),
            commit: pull.head.clone(),
            is_dismissed: false,
        });
        self.server().project.record_mut(pull.number).reviews.extend(reviews);
    }

    /// A stranger opens a request from a fork, whose branch has this name and this tip.
    pub fn open_from_fork(&self, branch: &str, head: &str) -> Pull {
        let project = &mut self.server().project;
        let number = project.open("stranger", branch, head, "From a fork", "");
        project.record_mut(number).is_from_fork = true;
        project.record(number).pull.clone()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let Ok(server) = self.server.lock() else { return };
        if std::thread::panicking() {
            eprintln!("--- the stand-in's complaints\n{:#?}", server.complaints);
        } else {
            assert!(server.complaints.is_empty(), "{:#?}", server.complaints);
        }
    }
}

impl Host for StandIn {
    fn api_url(&self) -> String {
        let version = if self.kind == Kind::GitHub { "v3" } else { "v4" };
        format!("{}/api/{version}", self.origin())
    }

    fn git_url(&self) -> String {
        format!("{}/{OWNER}/{NAME}.git", self.origin())
    }

    fn owners_git_url(&self) -> String {
        self.repository.display().to_string()
    }

    fn token(&self) -> String {
        self.server().token.clone()
    }

    fn read_only_token(&self) -> String {
        self.server().read_only_token.clone()
    }

    fn protect(&self, rules: Rules) {
        self.server().project.rules = Some(rules);
        let words = if self.kind == Kind::GitHub {
            "error: GH006: Protected branch update failed for refs/heads/main.\n\
             error: Changes must be made through a pull request."
        } else {
            "GitLab: You are not allowed to push code to protected branches on this project."
        };
        // Only a push over HTTP has a REMOTE_USER.
        let is_allowed = r#"[ -z "$REMOTE_USER" ] || ! grep -q ' refs/heads/main$'"#;
        let script = format!("{is_allowed} || {{ echo '{words}' >&2; exit 1; }}");
        write_script(&self.repository.join("hooks/pre-receive"), &script);
    }

    fn allow_only(&self, method: Method) {
        self.server().project.only_method = Some(method);
    }

    /// Both hosts make a label when it is first used.
    fn create_label(&self, _name: &str) {}

    fn pulls(&self) -> Vec<Pull> {
        let server = self.server();
        server.project.records.iter().map(|it| it.pull.clone()).collect()
    }

    fn pull(&self, number: u64) -> Pull {
        self.server().project.record(number).pull.clone()
    }

    fn approvals(&self, number: u64) -> usize {
        self.server().project.record(number).approvers().count()
    }

    fn reads(&self, number: u64) -> usize {
        let ending = format!("{}/{number}", self.requests_path());
        self.server().calls.iter().filter(|it| it.is("GET", &ending)).count()
    }

    fn open(&self, branch: &str, description: &str) -> Pull {
        let project = &mut self.server().project;
        let head = project.git().tip(branch).unwrap();
        let number = project.open(MAINTAINER, branch, &head, "By hand", description);
        project.record(number).pull.clone()
    }

    fn try_approve(&self, pull: &Pull) -> Result<(), String> {
        let project = &mut self.server().project;
        let record = project.record_mut(pull.number);
        // GitHub takes a review of an older commit. GitLab does not.
        if !record.is_open() || (self.kind == Kind::GitLab && record.pull.head != pull.head) {
            return Err("it has ended or moved".into());
        }
        record.reviews.push(Review {
            user: REVIEWER.to_owned(),
            commit: pull.head.clone(),
            is_dismissed: false,
        });
        Ok(())
    }

    fn set_check(&self, commit: &str, name: &str, check: Check) {
        let checks = &mut self.server().project.checks;
        checks
            .entry(commit.to_owned())
            .or_default()
            .insert(name.to_owned(), check);
    }

    fn try_merge(&self, pull: &Pull, method: Method, message: Option<&str>) -> Result<(), String> {
        let project = &mut self.server().project;
        if let Some(obstacle) = project.obstacle(pull.number) {
            return Err(format!("{obstacle:?}"));
        }
        if project.record(pull.number).pull.head != pull.head || !project.allows(method) {
            return Err("the head has moved, or the method is not allowed".into());
        }
        let messages = Messages {
            squash: message.map(str::to_owned),
            merge: message.map(str::to_owned),
        };
        project.merge(pull.number, MAINTAINER, method, &messages);
        Ok(())
    }

    fn try_close(&self, number: u64) -> Result<(), String> {
        let project = &mut self.server().project;
        let record = project.record_mut(number);
        if !record.is_open() {
            return Err("it has ended".into());
        }
        record.close(MAINTAINER);
        Ok(())
    }

    fn reopen(&self, number: u64) {
        let is_open = self.server().project.reopen(number);
        assert!(is_open, "the branch of request {number} is gone");
    }
}
