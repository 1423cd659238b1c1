//! A host that accepts and never answers costs a deadline, and leaves no process behind.

use std::process::Command;

use super::{QUICK, wait_for_error, world_with_a_newcomer};
use crate::support::git_host::{Fault, Host};
use crate::support::{Daemon, Process, assert_contains, eventually_eq, require_namespaces, run};

#[derive(Clone, Debug, PartialEq)]
pub struct Running {
    pub pid: i32,
    parent: i32,
    pub command: String,
}

/// Zombies too.
fn processes() -> Vec<Running> {
    let listing = run(Command::new("ps").args(["-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args="]));
    let parse = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        Running {
            pid: words[0].parse().unwrap(),
            parent: words[1].parse().unwrap(),
            command: words[2..].join(" "),
        }
    };
    listing.success().stdout.lines().map(parse).collect()
}

/// Its children, then theirs, and so on.
pub fn descendants(process: &Process) -> Vec<Running> {
    let (all, mut found, mut parents) = (processes(), Vec::new(), vec![process.pid()]);
    while !parents.is_empty() {
        let children: Vec<_> = all
            .iter()
            .filter(|other| parents.contains(&other.parent))
            .cloned()
            .collect();
        parents = children.iter().map(|child| child.pid).collect();
        found.extend(children);
    }
    found
}

/// By address and not by parent, which an orphan no longer has.
fn clients_of(host: &Host) -> Vec<Running> {
    processes()
        .into_iter()
        .filter(|process| process.command.contains(&host.url()))
        .collect()
}

#[test]
fn a_host_that_never_answers_fails_the_pass_and_leaves_no_process() {
    let mut world = world_with_a_newcomer();
    let host = Host::serve(&world.remote, None);
    world.set("git.url", &host.url());
    host.set_fault(Fault::NeverAnswers);

    world
        .fleetrender(&["render"])
        .set("git.timeout", "1s")
        .run()
        .exits(1)
        .says("timed out after 1s");
    host.wait_for_unanswered_request();
    eventually_eq("git's processes", || clients_of(&host), []);
    assert_eq!(world.db.slot().status, "pending");
}

#[test]
fn interrupting_a_command_ends_the_git_that_it_waits_for() {
    let mut world = world_with_a_newcomer();
    let host = Host::serve(&world.remote, None);
    world.set("git.url", &host.url());
    host.set_fault(Fault::NeverAnswers);
    let render = world.fleetrender(&["render"]).spawn();
    host.wait_for_unanswered_request();
    assert_ne!(clients_of(&host), []);

    render.stop().exits(1).says("interrupted");
    eventually_eq("git's processes", || clients_of(&host), []);
}

#[test]
fn as_pid_one_it_leaves_no_zombie_and_recovers() {
    let Some(unshare) = require_namespaces() else { return };
    let world = world_with_a_newcomer();
    let host = Host::serve(&world.remote, None);
    host.set_fault(Fault::NeverAnswers);
    let call = world
        .fleetrender(&["run"])
        .set_all(QUICK)
        .set("git.url", host.url())
        .set("git.timeout", "2s");
    let daemon = Daemon::from(Process::spawn(&mut call.command(&unshare)));
    assert_contains(&wait_for_error(&world), "timed out");

    host.set_fault(Fault::None);
    world.remote.wait_for_tenant("acme");
    world.run(&["pause"]).success();
    let is_git = |process: &Running| !process.command.starts_with(env!("CARGO_BIN_EXE_fleetrender"));
    eventually_eq(
        "git's processes",
        || Vec::from_iter(descendants(&daemon).into_iter().filter(is_git)),
        [],
    );

    // A container's runtime signals PID 1 alone.
    let init = rustix::process::Pid::from_raw(descendants(&daemon)[0].pid).unwrap();
    rustix::process::kill_process(init, rustix::process::Signal::TERM).unwrap();
    daemon.wait().success().says("stopped");
}
