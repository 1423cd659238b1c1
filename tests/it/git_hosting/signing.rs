//! Signed commits, as git itself verifies them.

use std::process::Command;

use super::{SshKey, assert_kept_secret, world_with_a_newcomer};
use crate::support::{Scratch, World, read_folder, require_program, run};

const STOP_AGENT: &str = r#"GNUPGHOME="$1" gpgconf --kill all"#;

/// Git's verdict on each commit, newest first: `G` is a good signature by a trusted key.
fn verdicts(world: &World, variable: &str, value: &str) -> String {
    let mut git = Command::new("git");
    git.current_dir(world.remote.path())
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default());
    git.env("GNUPGHOME", &*world.home)
        .env("SIGNERS", "/dev/null")
        .env(variable, value);
    git.args([
        "--config-env=gpg.ssh.allowedSignersFile=SIGNERS",
        "log",
        "--format=%G?",
        "main",
    ]);
    run(&mut git).success().stdout.replace('\n', "")
}

#[test]
fn git_verifies_a_commit_signed_with_an_ssh_key() {
    let (world, keys) = (world_with_a_newcomer(), Scratch::default());
    let Some(key) = SshKey::create(&keys, "signer") else {
        return;
    };
    world.render();
    world.db.add_tenant("bolt");

    let render = world
        .fleetrender(&["render"])
        .set("git.signing.ssh_key_file", &key.path)
        .run();
    let signers = world.write("signers", &format!("fleetrender@localhost {}", key.public));
    assert_kept_secret(&world, key.private.lines().nth(4).unwrap(), &render.success().stderr);
    assert_eq!(verdicts(&world, "SIGNERS", &signers), "GN");
}

#[test]
fn git_verifies_commits_signed_with_a_gpg_key_or_by_its_id() {
    let Some(program) = require_program("gpg") else { return };
    let (world, keyring, temporary) = (
        world_with_a_newcomer(),
        Scratch::with_clean_up(STOP_AGENT),
        Scratch::default(),
    );
    let gpg = |words: &[&str]| {
        let mut gpg = Command::new(&program);
        run(gpg
            .env("GNUPGHOME", &*keyring)
            .args(["--batch", "--passphrase", ""])
            .args(words))
        .success()
        .stdout
        .clone()
    };
    gpg(&["--quick-generate-key", "fleetrender@localhost", "ed25519", "sign"]);
    let key = gpg(&["--armor", "--export-secret-keys"]);

    let render = world.fleetrender(&["render"]).env("TMPDIR", &*temporary);
    let with_key = render.clone().set("git.signing.gpg_key", &key).run();
    assert_kept_secret(&world, key.lines().nth(3).unwrap(), &with_key.success().stderr);
    assert_eq!(read_folder(&temporary).len(), 0);

    world.db.add_tenant("bolt");
    render
        .env("GNUPGHOME", &*keyring)
        .set("git.signing.gpg_key_id", "fleetrender@localhost")
        .run()
        .success();
    assert_eq!(verdicts(&world, "GNUPGHOME", keyring.to_str().unwrap()), "GG");
}

#[test]
fn a_key_that_cannot_sign_publishes_nothing_unsigned() {
    let (world, keys) = (world_with_a_newcomer(), Scratch::default());
    let Some(key) = SshKey::create(&keys, "signer") else {
        return;
    };
    for setting in ["git.signing.ssh_key", "git.signing.gpg_key"] {
        let render = world.fleetrender(&["render"]).set(setting, &key.public);
        render.run().exits(1).says("cannot sign the commit").says("git.signing");
    }
    assert_eq!(world.remote.tip(), None);
}
