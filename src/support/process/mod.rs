//! The one way to run another program: with a deadline, in a process group of its own that is
//! killed if the call is cut short, and with secrets scrubbed from what it says.

pub mod init;
pub mod memory;
pub mod sops;

use std::ffi::OsStr;
use std::fs::File;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::support::error::{Context, Error, Kind, Result};
use crate::support::text;

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// A program that prints more than this is not doing what it was asked to.
const MAX_OUTPUT: usize = 256 << 20;

pub struct Program {
    name: String,
    command: Command,
    timeout: Duration,
    input: Option<Vec<u8>>,
    secrets: Vec<SecretString>,
}

pub struct Output {
    pub is_success: bool,
    /// As it was printed, to be parsed. `scrub` whatever is shown of it.
    pub stdout: String,
    pub stderr: String,
    secrets: Vec<SecretString>,
}

impl Program {
    pub fn new(program: impl AsRef<OsStr>, timeout: Duration) -> Self {
        let mut command = Command::new(&program);
        command
            .env("LC_ALL", "C")
            .process_group(0)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Self {
            name: program.as_ref().to_string_lossy().into_owned(),
            command,
            timeout,
            input: None,
            secrets: Vec::new(),
        }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// For the environment, the working folder and the like.
    pub fn with(mut self, configure: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        configure(&mut self.command);
        self
    }

    /// Hands over a secret in the environment, where other users can't read it as they can arguments.
    pub fn secret_env(mut self, name: &str, secret: SecretString) -> Self {
        self.command.env(name, secret.expose_secret());
        self.secrets.push(secret);
        self
    }

    /// For a secret that the program may learn some other way.
    pub fn scrubbing(mut self, secret: SecretString) -> Self {
        self.secrets.push(secret);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self {
            input: Some(input.into()),
            ..self
        }
    }

    /// Runs to the end. An exit code other than 0 is not an error here.
    pub fn output(self) -> BoxFuture<'static, Result<Output>> {
        // Boxed, or every caller's future would hold a copy of this large one.
        Box::pin(self.collect_output())
    }

    async fn collect_output(mut self) -> Result<Output> {
        self.command.stdin(if self.input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        let mut group = self.spawn()?;
        let (stdin, out_pipe, err_pipe) = (group.0.stdin.take(), group.0.stdout.take(), group.0.stderr.take());
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let feed = async {
            if let (Some(mut stdin), Some(input)) = (stdin, &self.input) {
                // A program that stops reading says why in its exit code.
                let _ = stdin.write_all(input).await;
            }
        };
        let run = async {
            let mut pipes = std::pin::pin!(async {
                tokio::join!(feed, drain(out_pipe, &mut stdout), drain(err_pipe, &mut stderr))
            });
            tokio::select! {
                _ = &mut pipes => group.0.wait().await,
                status = group.0.wait() => {
                    // What it left running, such as a shared SSH connection, may keep the pipes open.
                    let _ = tokio::time::timeout(Duration::from_secs(1), pipes).await;
                    status
                }
            }
        };
        let Ok(status) = tokio::time::timeout(self.timeout, run).await else {
            return Err(Error::new(
                Kind::Timeout,
                format!("{} timed out after {}", self.name, text::duration(self.timeout)),
            ));
        };
        let is_success = status.context(format!("cannot wait for {}", self.name))?.success();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let output = Output {
            is_success,
            stdout,
            stderr: String::new(),
            secrets: self.secrets,
        };
        Ok(Output {
            stderr: output.scrub(&stderr),
            ..output
        })
    }

    /// Runs to the end and returns the standard output. Any exit code but 0 is an error.
    pub async fn run(self) -> Result<String> {
        let name = self.name.clone();
        let output = self.output().await?;
        if output.is_success {
            Ok(output.stdout)
        } else {
            Err(Error::failed(format!("{name} failed: {}", output.complaint())))
        }
    }

    /// Starts a server that writes to `log`. Here the timeout is how long it gets to stop.
    pub fn serve(mut self, log: &Path) -> Result<Service> {
        let activity = format!("cannot write {}", log.display());
        let log = File::create(log).context(&activity)?;
        self.command
            .stdin(Stdio::null())
            .stdout(log.try_clone().context(&activity)?)
            .stderr(log);
        Ok(Service {
            group: self.spawn()?,
            timeout: self.timeout,
        })
    }

    fn spawn(&mut self) -> Result<Group> {
        self.command.spawn().map(Group).map_err(|cause| {
            Error::failed(format!("cannot run {}: {cause}", self.name))
                .hint(format!("install {} and put it on PATH", self.name))
        })
    }
}

pub struct Service {
    group: Group,
    timeout: Duration,
}

impl Service {
    pub fn has_ended(&mut self) -> bool {
        !matches!(self.group.0.try_wait(), Ok(None))
    }

    /// Asks it to stop with SIGINT, and ends it if it does not.
    pub async fn stop(mut self) {
        if let Some(pid) = self.group.id() {
            let _ = rustix::process::kill_process(pid, Signal::INT);
            let _ = tokio::time::timeout(self.timeout, self.group.0.wait()).await;
        }
    }
}

impl Output {
    pub fn scrub(&self, text: &str) -> String {
        let secrets = self
            .secrets
            .iter()
            .map(ExposeSecret::expose_secret)
            .filter(|secret| !secret.is_empty());
        let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "<secret>"));
        text::without_logins(&text)
    }

    /// The standard error as one line.
    pub fn complaint(&self) -> String {
        let lines: Vec<_> = self
            .stderr
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && *line != "remote:")
            .collect();
        text::one_line(&lines.join("; "), 1500)
    }
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    while into.len() < MAX_OUTPUT && pipe.read_buf(into).await.is_ok_and(|read| read > 0) {}
}

/// Ends a program and all that it started when the call is given up.
struct Group(Child);

impl Group {
    /// None once the program has ended and been waited for.
    fn id(&self) -> Option<Pid> {
        self.0.id().and_then(|id| Pid::from_raw(id.cast_signed()))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let Some(group) = self.id() else { return };
        // TERM first, so that git takes its lock files away. CONT, or a stopped process would not see it.
        let _ = kill_process_group(group, Signal::TERM);
        let _ = kill_process_group(group, Signal::CONT);
        let mut await_exit = |limit: Duration| {
            let deadline = Instant::now() + limit;
            while Instant::now() < deadline
                && (matches!(self.0.try_wait(), Ok(None)) || rustix::process::test_kill_process_group(group).is_ok())
            {
                std::thread::sleep(Duration::from_millis(5));
            }
        };
        await_exit(Duration::from_millis(300));
        let _ = kill_process_group(group, Signal::KILL);
        await_exit(Duration::from_millis(100));
    }
}
