//! A child process with captured output, which never outlives its test.

use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process, kill_process_group};

use super::janitor::{Janitor, Scratch};
use super::{PATIENCE, assert_contains, eventually, eventually_within};

/// How a process ended.
#[must_use = "check how it ended, with `success` or `exits`"]
pub struct Output {
    pub command: String,
    /// As a shell reports it: 128 + N after signal N.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert!(self.code == code, "expected exit code {code} of {self:?}");
        self
    }

    #[track_caller]
    pub fn success(&self) -> &Self {
        self.exits(0)
    }

    /// Asserts that stderr has these words.
    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert_contains(&self.stderr, words);
        self
    }

    /// Stdout, parsed.
    /// Asserts that stdout has these words.
    #[track_caller]
    pub fn prints(&self, words: &str) -> &Self {
        assert_contains(&self.stdout, words);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(&self.stdout) {
            Ok(json) => json,
            Err(error) => panic!("stdout is not JSON ({error}): {self:?}"),
        }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            command,
            code,
            stdout,
            stderr,
        } = self;
        write!(
            f,
            "`{command}`, which gave {code}\n--- stdout\n{stdout}--- stderr\n{stderr}"
        )
    }
}

/// Runs a command to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    Process::spawn(command).wait()
}

/// Killed on drop, with its process group. If the test failed, its stderr is shown.
pub struct Process {
    command: String,
    child: Mutex<(Child, Janitor)>,
    pid: Pid,
    captured: Scratch,
}

impl Process {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with_input(command, "")
    }

    #[track_caller]
    pub fn spawn_with_input(command: &mut Command, input: &str) -> Self {
        let captured = Scratch::default();
        let mut stdin = File::create(captured.join("stdin")).unwrap();
        stdin.write_all(input.as_bytes()).unwrap();
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
        let description = words.join(" ");
        let child = command
            .stdin(Stdio::from(File::open(captured.join("stdin")).unwrap()))
            .stdout(File::create(captured.join("stdout")).unwrap())
            .stderr(File::create(captured.join("stderr")).unwrap())
            .process_group(0)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start `{description}`: {error}"));
        let group = format!("-{}", child.id());
        let janitor = Janitor::hire(r#"kill -s KILL -- "$1""#, group);
        Self {
            command: description,
            pid: Pid::from_child(&child),
            child: Mutex::new((child, janitor)),
            captured,
        }
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw_pid()
    }

    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    /// Stderr so far.
    pub fn log(&self) -> String {
        self.read("stderr")
    }

    /// Waits for a whole line of stderr with these words, and returns it.
    #[track_caller]
    pub fn wait_for_log(&self, words: &str) -> String {
        let look = || {
            let running = self.is_running();
            let log = self.log();
            let mut lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            let line = lines.find(|line| line.contains(words)).map(str::to_owned);
            assert!(running || line.is_some(), "it ended without logging {words:?}");
            line
        };
        eventually(&format!("{words:?} in the log"), look, Option::is_some).unwrap()
    }

    pub fn is_running(&self) -> bool {
        self.status().is_none()
    }

    /// Signals the process, and not its children.
    #[track_caller]
    pub fn signal(&self, signal: Signal) {
        assert!(self.is_running(), "`{}` has ended", self.command);
        kill_process(self.pid, signal).unwrap();
    }

    #[track_caller]
    pub fn wait(&self) -> Output {
        self.wait_within(PATIENCE)
    }

    #[track_caller]
    pub fn wait_within(&self, patience: Duration) -> Output {
        let what = format!("`{}` to end", self.command);
        let status = eventually_within(patience, &what, || self.status(), Option::is_some).unwrap();
        Output {
            command: self.command.clone(),
            code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout: self.stdout(),
            stderr: self.log(),
        }
    }

    /// Sends SIGTERM and waits for the end.
    #[track_caller]
    pub fn stop(&self) -> Output {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// Sends SIGKILL and waits for the end.
    #[track_caller]
    pub fn kill(&self) {
        self.signal(Signal::KILL);
        let _ = self.wait();
    }

    fn status(&self) -> Option<ExitStatus> {
        let (child, janitor) = &mut *self.child.lock().unwrap();
        let status = child.try_wait().unwrap();
        if status.is_some() {
            // The id may now be given to someone else.
            janitor.dismiss();
        }
        status
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.captured.join(stream)).unwrap()).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- stderr of `{}`\n{}", self.command, self.log());
        }
        if self.is_running() {
            let _ = kill_process_group(self.pid, Signal::KILL);
            let (child, janitor) = self.child.get_mut().unwrap();
            janitor.dismiss();
            let _ = child.wait();
        }
    }
}
