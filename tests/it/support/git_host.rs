//! A git host: `git http-backend` behind basic authentication, with faults that a test can switch on.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::http::{Reply, Request, serve};
use super::{Authority, Listener, Remote, eventually};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    NeverAnswers,
    /// A push lands, and then the connection closes.
    HangsUpAfterPush,
    /// A push lands, and then nothing is said.
    SilentAfterPush,
    /// As `HangsUpAfterPush`, and the host is down from then on.
    GoesDownAfterPush,
    Down,
}

#[derive(Default)]
struct State {
    /// The value of `Authorization` that is let in. Anyone is while there is none.
    login: Option<String>,
    /// Nobody is let in before then.
    opens_at: Option<Instant>,
    fault: Fault,
    pushes: usize,
    unanswered: usize,
}

pub struct Host {
    scheme: &'static str,
    listener: Listener,
    state: Arc<Mutex<State>>,
}

pub fn basic_login(username: &str, password: &str) -> String {
    STANDARD.encode(format!("{username}:{password}"))
}

impl Host {
    pub fn serve(remote: &Remote, authority: Option<&Authority>) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let (shared, root) = (Arc::clone(&state), remote.path().parent().unwrap().to_owned());
        let listener = serve(authority, move |request| answer(request, &root, &shared));
        Self {
            scheme: if authority.is_some() { "https" } else { "http" },
            listener,
            state,
        }
    }

    pub fn url(&self) -> String {
        format!("{}://127.0.0.1:{}/remote.git", self.scheme, self.listener.port())
    }

    /// From now on, lets in only this user with this password.
    pub fn admit(&self, username: &str, password: &str) {
        self.state.lock().unwrap().login = Some(format!("Basic {}", basic_login(username, password)));
    }

    pub fn admit_after(&self, lag: Duration, username: &str, password: &str) {
        self.admit(username, password);
        self.state.lock().unwrap().opens_at = Some(Instant::now() + lag);
    }

    pub fn set_fault(&self, fault: Fault) {
        self.state.lock().unwrap().fault = fault;
    }

    /// How many pushes have reached the repository.
    pub fn pushes(&self) -> usize {
        self.state.lock().unwrap().pushes
    }

    #[track_caller]
    pub fn wait_for_unanswered_request(&self) {
        eventually(
            "a request left unanswered",
            || self.state.lock().unwrap().unanswered,
            |count| *count > 0,
        );
    }
}

fn answer(request: &Request, root: &Path, state: &Mutex<State>) -> Reply {
    let mut state = state.lock().unwrap();
    if state
        .login
        .as_ref()
        .is_some_and(|login| login != request.header("authorization"))
    {
        return Reply::Send(
            "401 Unauthorized",
            b"WWW-Authenticate: Basic realm=\"git\"\r\n\r\n".into(),
        );
    }
    if state.opens_at.is_some_and(|at| Instant::now() < at) {
        return Reply::Send(
            "404 Not Found",
            b"Content-Type: text/plain\r\n\r\nRepository not found.".into(),
        );
    }
    match state.fault {
        Fault::Down => return Reply::Send("503 Service Unavailable", b"Content-Type: text/plain\r\n\r\n".into()),
        Fault::NeverAnswers => {
            state.unanswered += 1;
            return Reply::Silence;
        }
        _ => {}
    }
    let reply = Reply::Send("200 OK", backend(request, root));
    if !request.target.ends_with("/git-receive-pack") {
        return reply;
    }
    state.pushes += 1;
    match state.fault {
        Fault::HangsUpAfterPush => Reply::HangUp,
        Fault::SilentAfterPush => Reply::Silence,
        Fault::GoesDownAfterPush => {
            state.fault = Fault::Down;
            Reply::HangUp
        }
        _ => reply,
    }
}

/// What `git http-backend` answers for the repositories under `root`: header lines, an empty line and the body.
pub fn backend(request: &Request, root: &Path) -> Vec<u8> {
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    let mut git = Command::new("git");
    git.arg("http-backend")
        .current_dir(root)
        .env_clear()
        .env("GIT_PROJECT_ROOT", root);
    git.env("PATH", std::env::var_os("PATH").unwrap_or_default()).envs([
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "pusher"),
        ("REQUEST_METHOD", &request.method),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
        ("CONTENT_TYPE", request.header("content-type")),
        ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
        ("HTTP_GIT_PROTOCOL", request.header("git-protocol")),
    ]);
    let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    git.stdin.take().unwrap().write_all(&request.body).unwrap();
    git.wait_with_output().unwrap().stdout
}
