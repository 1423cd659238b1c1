//! The harness keeps its own promises, since other tests would pass in vain if it did not.

use std::net::TcpStream;
use std::process::Command;

use crate::support::{
    Database, GitShim, Lab, Postgres, Process, Remote, Scratch, eventually_eq, repository_root, write_file,
};

#[test]
fn a_private_server_keeps_rows_across_a_restart_and_leaves_nothing_behind() {
    let server = Postgres::start_with("work_mem = '7MB'");
    let (port, data) = (server.port(), server.data_dir());
    let db = Database::create(&server);
    db.sql("create table kept as select 1");

    server.restart();
    assert_eq!(db.count("kept"), 1);
    assert_eq!(db.value("show work_mem"), "7MB");

    drop((db, server));
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
    assert!(!data.parent().unwrap().exists());
}

#[test]
fn gates_stop_git_before_and_after_its_work() {
    let remote = Remote::default();
    let first = remote.push_files(&[("README.md", "first")]);
    let shim = GitShim::default();
    let (before, after) = (shim.before("ls-remote"), shim.after("ls-remote"));
    let mut git = Command::new(shim.folder().join("git"));
    let git = Process::spawn(git.args(["-c", "a.b=push", "ls-remote", &remote.url(), "main"]));

    before.wait_until_reached();
    let second = remote.push_files(&[("README.md", "second")]);
    before.open();
    after.wait_until_reached();
    remote.push_files(&[("README.md", "third")]);
    assert_eq!(git.stdout(), "");
    after.open();

    assert_eq!(git.wait().success().stdout, format!("{second}\trefs/heads/main\n"));
    assert_eq!(shim.calls("ls-remote").len(), 1);
    assert_eq!(remote.files_at(&first)["README.md"], "first");
    assert_eq!(remote.file("README.md"), "third");
    assert_eq!(remote.commits().len(), 3);
}

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn argo_cd_in_the_lab_applies_what_git_has() {
    let Some(lab) = Lab::enter() else { return };
    let remote = Remote::default();
    remote.push_files(&[(
        "note.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {a: b}}",
    )]);
    std::os::unix::fs::symlink(remote.path(), lab.git_root.join("fleet.git")).unwrap();

    lab.apply(&format!(
        "apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {{name: notes}}
spec:
  project: default
  source: {{repoURL: '{}/fleet.git', targetRevision: main, path: .}}
  destination: {{server: 'https://kubernetes.default.svc', namespace: default}}
  syncPolicy: {{automated: {{}}}}",
        lab.git_url
    ));

    let note = || {
        lab.kubectl(&[
            "get",
            "configmap/note",
            "--namespace=default",
            "--output=jsonpath={.data.a}",
        ])
        .stdout
    };
    eventually_eq("the applied value", note, "b");
}

#[test]
fn a_skipped_test_is_not_counted_as_passed() {
    let folder = Scratch::default();
    write_file(
        &folder.join("skips"),
        "SKIPPED a::lacks: no helm\nSKIPPED a::lacks: no nginx\n",
    );
    let runner = "test a::lacks ... ok\ntest a::runs ... ok\n\
                  test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured\n";
    let mut count = Command::new(repository_root().join("scripts/count-tests"));
    let output = Process::spawn_with_input(count.arg(folder.join("skips")), runner).wait();
    assert_eq!(
        output.success().stdout,
        "SKIPPED a::lacks: no helm\ntest a::runs ... ok\n\
         test result: ok. 1 passed; 0 failed; 2 ignored; 0 measured\n1 passed, 0 failed, 2 skipped\n"
    );
}
