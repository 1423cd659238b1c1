//! Being PID 1. Orphans of killed programs become its children, and stay zombies unless it waits for them.

use std::process::{Command, ExitCode};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use tokio::signal::unix::{SignalKind, signal};

use crate::support::error::{Context, Result};

pub fn is_pid_one() -> bool {
    std::process::id() == 1
}

/// Runs this same command as a child, passes signals on to it, and reaps whatever ends.
/// Reaping inside the working process instead would steal the exit codes of its own children.
pub async fn supervise() -> Result<ExitCode> {
    let listen = |kind| signal(kind).context("cannot listen for signals");
    let (mut ended, mut terminate, mut interrupt) = (
        listen(SignalKind::child())?,
        listen(SignalKind::terminate())?,
        listen(SignalKind::interrupt())?,
    );
    let program = std::env::current_exe().context("cannot find this program")?;
    let worker = Pid::from_child(
        &Command::new(program)
            .args(std::env::args_os().skip(1))
            .spawn()
            .context("cannot start the worker")?,
    );
    loop {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == worker {
                let code = status
                    .exit_status()
                    .or(status.terminating_signal().map(|signal| 128 + signal));
                return Ok(ExitCode::from(
                    code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1),
                ));
            }
        }
        let _ = tokio::select! {
            _ = ended.recv() => Ok(()),
            _ = terminate.recv() => kill_process(worker, Signal::TERM),
            _ = interrupt.recv() => kill_process(worker, Signal::INT),
        };
    }
}
