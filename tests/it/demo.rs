//! `fleetrender demo`, as a newcomer meets it.

use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Pid, kill_process_group};

use crate::support::{
    Invocation, Postgres, Process, Scratch, Signal, assert_contains, assert_lacks, eventually, eventually_eq,
    find_program, http_get, require_namespaces, run, write_script,
};

/// A home whose `git` notes where the demo's remote is, which tells where the demo keeps everything.
struct Newcomer {
    home: Scratch,
}

impl Newcomer {
    fn new() -> Self {
        let (home, git) = (Scratch::default(), find_program("git").unwrap());
        let note = r#"[ "$1" != init ] || [ -e "$HOME/remote" ] || ln -s "$GIT_DIR" "$HOME/remote""#;
        write_script(
            &home.join("bin/git"),
            &format!("{note}\nexec '{}' \"$@\"", git.display()),
        );
        Self { home }
    }

    fn demo(&self, arguments: &[&str]) -> Invocation {
        let call = Invocation::new(&self.home, &[&["demo"], arguments].concat());
        call.path(&Postgres::program("")).path(&self.home.join("bin"))
    }

    /// Known once Postgres has been started.
    fn folder(&self) -> PathBuf {
        let remote = eventually(
            "the demo's remote",
            || self.home.join("remote").read_link().ok(),
            Option::is_some,
        );
        remote.unwrap().parent().unwrap().to_owned()
    }

    #[track_caller]
    fn assert_nothing_is_left(&self) {
        let folder = self.folder();
        assert!(folder.starts_with("/tmp") && !folder.exists(), "{folder:?} is left");
        let processes = run(Command::new("ps").args(["-A", "-ww", "-o", "args="]));
        assert_lacks(&processes.success().stdout, folder.to_str().unwrap());
    }
}

/// A terminal signals the whole group.
fn press_ctrl_c(demo: &Process) {
    kill_process_group(Pid::from_raw(demo.pid()).unwrap(), Signal::INT).unwrap();
}

fn wait_for_output(demo: &Process, words: &str) -> String {
    eventually(
        &format!("{words:?} on stdout"),
        || demo.stdout(),
        |stdout| stdout.contains(words),
    )
}

#[test]
fn the_tour_shows_each_commit_and_the_guard_and_then_cleans_up() {
    let newcomer = Newcomer::new();

    let tour = newcomer.demo(&["--tenants", "60", "--exit"]).run();

    let mut rest = tour.success().stdout.as_str();
    for words in [
        "=> ",
        "Add 60 tenants",
        "A customer signs up",
        "Add acme",
        "+      tag: \"2.10\"",
        "Stop acme",
        "Start to remove acme",
        "Remove acme",
        "=> no commit, 60 tenants held",
        "=> no commit, 0 tenants held",
        "=> wave 1 of 5: 1 tenant\n",
        "=> wave 5 of 5: 24 tenants\n  => complete",
        "=> wave 1 of 5: 1 tenant\n  => halted: 1 tenant failed",
        "The rows go back",
        "Update ",
    ] {
        rest = rest
            .split_once(words)
            .unwrap_or_else(|| panic!("{words:?} is not next in {tour:?}"))
            .1;
    }
    assert_lacks(&format!("{}{}", tour.stdout, tour.stderr), "\x1b[");
    newcomer.assert_nothing_is_left();
}

#[test]
fn the_users_own_settings_do_not_reach_it() {
    let newcomer = Newcomer::new();
    std::fs::write(newcomer.home.join("fleetrender.yaml"), "git: {branch: theirs}").unwrap();
    let call = newcomer
        .demo(&["--tenants", "1", "--exit"])
        .set("git.url", newcomer.home.join("theirs.git"));
    assert_contains(
        &call.set("source.query", "select 1").run().success().stdout,
        "Remove acme",
    );
}

#[test]
fn it_stays_up_with_lines_that_work_until_ctrl_c() {
    let newcomer = Newcomer::new();
    let demo = newcomer.demo(&["--tenants", "10"]).spawn();
    let stdout = wait_for_output(&demo, "Ctrl-C");
    let offered = stdout.split_once("Your turn").unwrap().1;
    let line = |words: &str| offered.lines().find(|line| line.contains(words)).unwrap().trim();
    let paste = |line: &str, input: &str| {
        let mut shell = Command::new("/bin/sh");
        shell
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", &*newcomer.home);
        Process::spawn_with_input(shell.args(["-c", line]), input)
            .wait()
            .success()
            .stdout
            .clone()
    };

    let stop = "update groudon.honcho_instances set status = 'stopped' where tenant_id = left(md5('0'), 12)";
    assert_contains(&paste(line("psql"), stop), "UPDATE 1");

    wait_for_output(&demo, "Stop cfcd208495d5");
    assert_contains(&paste(line("log --stat"), ""), "Stop cfcd208495d5");
    assert_contains(&paste(line(" status"), ""), "10 tenants");
    let address = line("http://").trim_start_matches("http://").trim_end_matches('/');
    eventually_eq("the status page", || http_get(address, "/").status, 200);

    press_ctrl_c(&demo);
    demo.wait().success();
    newcomer.assert_nothing_is_left();
}

#[test]
fn ctrl_c_while_it_starts_leaves_nothing() {
    let newcomer = Newcomer::new();
    let demo = newcomer.demo(&["--tenants", "23000"]).spawn();
    assert!(newcomer.folder().exists());

    press_ctrl_c(&demo);

    assert_lacks(&demo.wait().success().stdout, "Your turn");
    newcomer.assert_nothing_is_left();
}

#[test]
fn without_postgres_it_says_how_to_get_one() {
    const HIDE_POSTGRES: &str = r#"
        for folder in /usr/lib/postgresql /usr/pgsql-*; do
            [ ! -d "$folder" ] || mount -t tmpfs none "$folder"
        done
        PATH=$HOME exec "$@""#;
    let Some(unshare) = require_namespaces() else { return };
    let home = Scratch::default();
    let wrapper = [&unshare[..], &["sh", "-ec", HIDE_POSTGRES, "sh"]].concat();

    let demo = run(&mut Invocation::new(&home, &["demo", "--exit"]).command(&wrapper));

    demo.exits(1)
        .says("needs the server programs of Postgres")
        .says("apt-get install postgresql");
}
