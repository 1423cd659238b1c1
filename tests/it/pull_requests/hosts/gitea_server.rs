//! One real Gitea on loopback, which the tests share and which ends with the test process.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

use super::{BOT, MAINTAINER, OWNER, REVIEWER};
use crate::support::{
    Process, Scratch, eventually, find_program, free_port, give_to_server, http_request, require_program, run,
    unprivileged,
};

const SETTINGS: &str = "
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Info
logger.router.MODE =
logger.access.MODE = file
ACCESS_LOG_TEMPLATE = {{.Identity}} {{.Ctx.Req.Method}} {{.Ctx.Req.URL.RequestURI}} {{.ResponseWriter.Status}}
[server]
HTTP_ADDR = 127.0.0.1
DISABLE_SSH = true
OFFLINE_MODE = true
";

pub struct Server {
    pub address: String,
    /// By user. The bot's has only the scope `write:repository`.
    pub tokens: BTreeMap<&'static str, String>,
    /// The bot's too.
    pub read_only_token: String,
    /// The bot's, with `write:issue` as well.
    pub labelling_token: String,
    _process: Process,
    folder: Scratch,
}

impl Server {
    /// None if the test must be skipped.
    #[track_caller]
    pub fn shared() -> Option<&'static Self> {
        static SHARED: OnceLock<Server> = OnceLock::new();
        let program = require_program("gitea")?;
        Some(SHARED.get_or_init(|| Self::start(&program)))
    }

    fn start(program: &Path) -> Self {
        let folder = Scratch::default();
        let port = free_port();
        let address = format!("127.0.0.1:{port}");
        let settings = format!("{SETTINGS}HTTP_PORT = {port}\nROOT_URL = http://{address}/\n");
        fs::write(folder.join("app.ini"), settings).unwrap();
        give_to_server(&folder);
        give_to_server(&folder.join("app.ini"));

        let gitea = |words: &str| run(&mut command(program, &folder, words)).success().stdout.clone();
        let new_token = |user: &str, scope: &str| {
            let name = scope.replace([':', ','], "-");
            let words = format!("admin user generate-access-token --raw -u {user} -t {name} --scopes {scope}");
            gitea(&words).lines().last().unwrap().to_owned()
        };
        gitea("migrate");
        let mut tokens = BTreeMap::new();
        for user in [OWNER, REVIEWER, MAINTAINER, BOT] {
            gitea(&format!(
                "admin user create --username {user} --email {user}@example.com --random-password \
                 --must-change-password=false"
            ));
            tokens.insert(
                user,
                new_token(user, if user == BOT { "write:repository" } else { "all" }),
            );
        }
        let read_only_token = new_token(BOT, "read:repository");
        let labelling_token = new_token(BOT, "write:repository,write:issue");

        let process = Process::spawn(&mut command(program, &folder, "web"));
        let is_listening = || {
            assert!(process.is_running(), "Gitea has ended:\n{}", process.stdout());
            TcpStream::connect(&address).is_ok()
        };
        eventually("Gitea to listen", is_listening, |is_listening| *is_listening);
        Self {
            address,
            tokens,
            read_only_token,
            labelling_token,
            _process: process,
            folder,
        }
    }

    /// `path` is below `/api/v1`. A reply that is not JSON comes back as a string.
    pub fn call(&self, user: &str, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let request = format!(
            "{method} /api/v1{path} HTTP/1.0\r\nHost: {}\r\nAuthorization: token {}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            self.address,
            self.tokens[user],
            body.len()
        );
        let reply = http_request(&self.address, &request);
        if reply.status >= 300 {
            return Err(format!("{method} {path}: {} {}", reply.status, reply.body));
        }
        Ok(serde_json::from_str(&reply.body).unwrap_or(Value::String(reply.body)))
    }

    pub fn bare_repository(&self, name: &str) -> PathBuf {
        self.folder.join(format!("data/gitea-repositories/{OWNER}/{name}.git"))
    }

    /// A line for each request that it has answered: the user, the method, the target and the status.
    pub fn access_log(&self) -> String {
        fs::read_to_string(self.folder.join("log/access.log")).unwrap_or_default()
    }
}

fn command(program: &Path, folder: &Path, words: &str) -> Command {
    let git = find_program("git").unwrap();
    let mut gitea = unprivileged(program);
    gitea.env("PATH", format!("{}:/usr/bin:/bin", git.parent().unwrap().display()));
    gitea.env("HOME", folder).env("GITEA_WORK_DIR", folder);
    gitea.arg("--config").arg(folder.join("app.ini"));
    gitea.args(words.split_whitespace());
    gitea
}
