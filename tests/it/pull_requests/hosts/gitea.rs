//! A repository on the real Gitea.

use serde_json::{Value, json};

use super::gitea_server::Server;
use super::{BOT, CI, Check, Host, MAINTAINER, Method, OWNER, Pull, REVIEWER, Rules, State};
use crate::support::{Remote, World};

pub struct Gitea {
    server: &'static Server,
    name: String,
}

impl Gitea {
    pub(super) fn start(world: &mut World) -> Option<Self> {
        let server = Server::shared()?;
        let name = format!("fleet-{:x}", fastrand::u64(..));
        let options = json!({"name": name, "private": true, "default_branch": "main"});
        server.call(OWNER, "POST", "/user/repos", &options).unwrap();
        let gitea = Self { server, name };
        for user in [BOT, REVIEWER, MAINTAINER] {
            let path = format!("/collaborators/{user}");
            gitea.call(OWNER, "PUT", &path, json!({"permission": "write"})).unwrap();
        }
        world.remote = Remote::kept_at(&server.bare_repository(&gitea.name));
        Some(gitea)
    }

    /// The usual token may not set labels.
    pub fn labelling_token(&self) -> String {
        self.server.labelling_token.clone()
    }

    /// The requests in which Gitea has found a mention of this user.
    pub fn mentioning(&self, user: &str) -> Vec<u64> {
        let found = self.list(&format!("/issues?state=all&type=pulls&mentioned_by={user}"));
        found.iter().map(|pull| pull["number"].as_u64().unwrap()).collect()
    }

    /// As Gitea shows a description in this repository.
    pub fn html(&self, markdown: &str) -> String {
        let options = json!({"Mode": "comment", "Text": markdown, "Context": format!("/{OWNER}/{}", self.name)});
        text(&self.call(OWNER, "POST", "/markup", options).unwrap())
    }

    fn path(&self) -> String {
        format!("/repos/{OWNER}/{}", self.name)
    }

    fn call(&self, user: &str, method: &str, path: &str, body: Value) -> Result<Value, String> {
        self.server.call(user, method, &(self.path() + path), &body)
    }

    /// Every page. `path` has a query already.
    fn list(&self, path: &str) -> Vec<Value> {
        const LIMIT: usize = 50;
        let mut items = Vec::new();
        for page in 1.. {
            let path = format!("{path}&limit={LIMIT}&page={page}");
            let found = self.call(OWNER, "GET", &path, Value::Null).unwrap();
            let found = found.as_array().unwrap();
            items.extend_from_slice(found);
            if found.len() < LIMIT {
                break;
            }
        }
        items
    }

    fn set_state(&self, number: u64, state: &str) -> Result<(), String> {
        let path = format!("/pulls/{number}");
        self.call(MAINTAINER, "PATCH", &path, json!({"state": state})).map(drop)
    }
}

impl Host for Gitea {
    fn api_url(&self) -> String {
        format!("http://{}/api/v1", self.server.address)
    }

    fn git_url(&self) -> String {
        format!("http://{}/{OWNER}/{}.git", self.server.address, self.name)
    }

    fn owners_git_url(&self) -> String {
        let login = format!("//{OWNER}:{}@", self.server.tokens[OWNER]);
        self.git_url().replacen("//", &login, 1)
    }

    fn token(&self) -> String {
        self.server.tokens[BOT].clone()
    }

    fn read_only_token(&self) -> String {
        self.server.read_only_token.clone()
    }

    fn protect(&self, rules: Rules) {
        let options = json!({
            "rule_name": "main",
            "enable_push": true,
            "enable_push_whitelist": true,
            "push_whitelist_usernames": [OWNER],
            "required_approvals": u8::from(rules.needs_approval),
            "enable_status_check": rules.needs_check,
            "status_check_contexts": [CI],
            "block_on_outdated_branch": rules.needs_newest_base,
            "dismiss_stale_approvals": rules.dismisses_approvals,
        });
        self.call(OWNER, "PATCH", "/branch_protections/main", options.clone())
            .or_else(|_| self.call(OWNER, "POST", "/branch_protections", options))
            .unwrap();
    }

    fn allow_only(&self, method: Method) {
        let options = json!({
            "has_pull_requests": true,
            "allow_squash_merge": method == Method::Squash,
            "allow_merge_commits": method == Method::Merge,
            "allow_rebase": method == Method::Rebase,
            "default_merge_style": method.name(),
        });
        self.call(OWNER, "PATCH", "", options).unwrap();
    }

    fn create_label(&self, name: &str) {
        let label = json!({"name": name, "color": "#00aabb"});
        self.call(OWNER, "POST", "/labels", label).unwrap();
    }

    fn pulls(&self) -> Vec<Pull> {
        let mut pulls: Vec<_> = self.list("/pulls?state=all").iter().map(parse_pull).collect();
        pulls.sort_by_key(|pull| pull.number);
        pulls
    }

    fn pull(&self, number: u64) -> Pull {
        parse_pull(
            &self
                .call(OWNER, "GET", &format!("/pulls/{number}"), Value::Null)
                .unwrap(),
        )
    }

    fn approvals(&self, number: u64) -> usize {
        let reviews = self.list(&format!("/pulls/{number}/reviews?"));
        let stands = |review: &&Value| review["state"] == "APPROVED" && review["dismissed"] == false;
        reviews.iter().filter(stands).count()
    }

    fn reads(&self, number: u64) -> usize {
        let line = format!("{BOT} GET /api/v1{}/pulls/{number} ", self.path());
        self.server.access_log().matches(&line).count()
    }

    fn open(&self, branch: &str, description: &str) -> Pull {
        let options = json!({"head": branch, "base": "main", "title": "By hand", "body": description});
        parse_pull(&self.call(MAINTAINER, "POST", "/pulls", options).unwrap())
    }

    fn try_approve(&self, pull: &Pull) -> Result<(), String> {
        let review = json!({"event": "APPROVED", "commit_id": pull.head});
        let path = format!("/pulls/{}/reviews", pull.number);
        self.call(REVIEWER, "POST", &path, review).map(drop)
    }

    fn set_check(&self, commit: &str, name: &str, check: Check) {
        let state = match check {
            Check::Running => "pending",
            Check::Passed => "success",
            Check::Failed => "failure",
        };
        let status = json!({"context": name, "state": state});
        self.call(OWNER, "POST", &format!("/statuses/{commit}"), status)
            .unwrap();
    }

    fn try_merge(&self, pull: &Pull, method: Method, message: Option<&str>) -> Result<(), String> {
        let options = json!({
            "Do": method.name(),
            "head_commit_id": pull.head,
            "MergeTitleField": message.unwrap_or_default(),
        });
        let path = format!("/pulls/{}/merge", pull.number);
        self.call(MAINTAINER, "POST", &path, options).map(drop)
    }

    fn try_close(&self, number: u64) -> Result<(), String> {
        self.set_state(number, "closed")
    }

    fn reopen(&self, number: u64) {
        self.set_state(number, "open").unwrap();
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn parse_pull(pull: &Value) -> Pull {
    let state = if pull["merged"] == true {
        State::Merged
    } else if pull["state"] == "open" {
        State::Open
    } else {
        State::Closed
    };
    let labels = pull["labels"].as_array().into_iter().flatten();
    Pull {
        number: pull["number"].as_u64().unwrap(),
        url: text(&pull["html_url"]),
        state,
        // Once the branch is deleted, `ref` no longer names it.
        branch: text(&pull["head"]["label"]),
        head: text(&pull["head"]["sha"]),
        title: text(&pull["title"]),
        description: text(&pull["body"]),
        labels: labels.map(|label| text(&label["name"])).collect(),
        merged_by: pull["merged_by"]["login"].as_str().map(str::to_owned),
    }
}
