//! A stand-in's HTTP side: tokens, git, the log of calls and the faults.

use serde_json::json;

use super::super::{BOT, Kind, OWNER};
use super::api::{Answer, Call};
use super::openapi::Description;
use super::project::Project;
use super::{github, gitlab};
use crate::support::Scratch;
use crate::support::git_host::{backend, basic_login};
use crate::support::http::{Reply, Request};

#[derive(Clone, Debug)]
pub enum Fault {
    /// The call has its effect, and then the connection closes.
    LostReply,
    /// The call has its effect, and then nothing is said.
    SilenceAfter,
    /// The call has no effect, and nothing is said.
    SilenceBefore,
    /// With this status and message.
    Refusal(u16, String),
    RateLimit {
        status: u16,
        retry_after_seconds: u64,
    },
    /// To the same path at this origin.
    Redirect(String),
}

/// A fault for the calls with this method whose path ends so.
pub struct Trap {
    pub method: &'static str,
    pub path_ending: String,
    pub fault: Fault,
    pub times_left: usize,
}

pub struct Server {
    pub project: Project,
    pub token: String,
    pub read_only_token: String,
    /// Has the repository under the name that its URL has.
    pub git_root: Scratch,
    pub description: Option<&'static Description>,
    pub traps: Vec<Trap>,
    pub calls: Vec<Call>,
    /// Calls that the real host would not know, and answers that it would not give.
    pub complaints: Vec<String>,
}

impl Server {
    pub fn answer(&mut self, request: &Request) -> Reply {
        let call = Call::of(request);
        self.project.follow_branches(OWNER);
        self.calls.push(call.clone());
        let Some(may_write) = self.rights(request, &call) else {
            let refusal = Answer::refusal(401, "Bad credentials");
            return refusal
                .with_header("WWW-Authenticate", "Basic realm=\"git\"")
                .into_reply();
        };
        match self.spring_trap(&call) {
            None => self.serve(request, &call, may_write),
            Some(Fault::LostReply) => {
                self.serve(request, &call, may_write);
                Reply::HangUp
            }
            Some(Fault::SilenceAfter) => {
                self.serve(request, &call, may_write);
                Reply::Silence
            }
            Some(Fault::SilenceBefore) => Reply::Silence,
            Some(Fault::Refusal(status, message)) => Answer::refusal(status, &message).into_reply(),
            Some(Fault::RateLimit {
                status,
                retry_after_seconds,
            }) => Answer::refusal(status, "You have exceeded a secondary rate limit.")
                .with_header("Retry-After", &retry_after_seconds.to_string())
                .into_reply(),
            Some(Fault::Redirect(origin)) => Answer::new(307, json!({}))
                .with_header("Location", &format!("{origin}{}", request.target))
                .into_reply(),
        }
    }

    /// Whether the caller may write. None for a stranger.
    fn rights(&self, request: &Request, call: &Call) -> Option<bool> {
        let has = |token: &str| {
            let expected = if call.is_for_api() {
                format!("Bearer {token}")
            } else {
                format!("Basic {}", basic_login("x-access-token", token))
            };
            request.header("authorization") == expected
        };
        // An App's signature has its own tests, with those of git hosting.
        if has(&self.token) || call.is("POST", "/access_tokens") {
            return Some(true);
        }
        has(&self.read_only_token).then_some(false)
    }

    fn spring_trap(&mut self, call: &Call) -> Option<Fault> {
        let mut armed = self.traps.iter_mut().filter(|trap| trap.times_left > 0);
        let trap = armed.find(|trap| call.is(trap.method, &trap.path_ending))?;
        trap.times_left -= 1;
        Some(trap.fault.clone())
    }

    fn serve(&mut self, request: &Request, call: &Call, may_write: bool) -> Reply {
        if call.is_for_api() {
            return self.serve_api(request, call, may_write).into_reply();
        }
        if !may_write && request.target.ends_with("git-receive-pack") {
            return Answer::refusal(403, "Write access to repository not granted.").into_reply();
        }
        let reply = backend(request, &self.git_root);
        self.project.follow_branches(BOT);
        Reply::Send("200 OK", reply)
    }

    fn serve_api(&mut self, request: &Request, call: &Call, may_write: bool) -> Answer {
        let is_for_token = call.is("POST", "/access_tokens");
        let answer = match self.project.kind {
            Kind::GitHub if is_for_token => Some(github::installation_token(call, &self.token)),
            Kind::GitHub => github::answer(&mut self.project, call, may_write),
            _ => gitlab::answer(&mut self.project, call, may_write),
        };
        let mut complain = |words: &str| {
            let complaint = format!("{} {}: {words}", call.method, request.target);
            self.complaints.push(complaint);
        };
        let Some(answer) = answer else {
            complain("the stand-in does not know this call");
            return Answer::refusal(404, "Not Found");
        };
        if !request.body.is_empty() && !request.header("content-type").starts_with("application/json") {
            complain("the body is not declared as JSON");
        }
        if self.project.kind == Kind::GitHub && !is_for_token {
            if request.header("x-github-api-version") != "2022-11-28" {
                complain("it does not ask for the version that the stand-in speaks");
            }
            if request.header("user-agent").is_empty() {
                complain("GitHub refuses a call with no user agent");
            }
        }
        if let Some(description) = self.description {
            if let Err(error) = description.check_call(call) {
                complain(&format!("the call departs from GitHub's description: {error}"));
            }
            if let Err(error) = description.check_answer(call, &answer) {
                complain(&format!("the answer departs from GitHub's description: {error}"));
            }
        }
        answer
    }
}
