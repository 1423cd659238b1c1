//! A real sshd, with a key and pinned host keys.

use std::fs;
use std::process::Command;

use super::{QUICK, SshKey, assert_kept_secret, wait_for_error, world_with_a_newcomer};
use crate::support::{
    Process, Scratch, World, assert_contains, free_port, read_folder, require_namespaces, require_program, write_file,
};

/// In its namespaces sshd is the plain user `git`, whoever runs the tests, and needs nothing of the system's.
const AS_GIT: &str = r#"mount --bind passwd /etc/passwd && exec unshare --user --map-user=1000 --map-group=1000 "$@""#;

struct Sshd {
    _process: Process,
    folder: Scratch,
    port: u16,
    client: SshKey,
    stranger: SshKey,
}

impl Sshd {
    /// Points the world at it, with the right key and the right host key. None if the test must be skipped.
    fn start(world: &mut World) -> Option<Self> {
        let (sshd, unshare) = (require_program("sshd")?, require_namespaces()?);
        let (folder, port) = (Scratch::default(), free_port());
        let key = |name| SshKey::create(&folder, name);
        let (host, client, stranger) = (key("host")?, key("client")?, key("stranger")?);
        let home = folder.display();
        write_file(&folder.join("passwd"), format!("git:*:1000:1000::{home}:/bin/sh\n"));
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/client.pub\n\
             AuthenticationMethods publickey\nStrictModes no\nPidFile none\nDisableForwarding yes\n\
             ForceCommand git shell -c \"$SSH_ORIGINAL_COMMAND\"\n"
        );
        write_file(&folder.join("config"), config);
        let mut command = Command::new(unshare[0]);
        command
            .current_dir(&*folder)
            .args(&unshare[1..])
            .args(["sh", "-c", AS_GIT, "sh"])
            .arg(sshd);
        let process = Process::spawn(command.args(["-D", "-e", "-f"]).arg(folder.join("config")));
        process.wait_for_log("Server listening");

        world.set("git.url", &format!("ssh://git@127.0.0.1:{port}{}", world.remote.url()));
        world.set("git.ssh.key_file", &format!("{home}/mounted key"));
        world.set("git.ssh.known_hosts_file", &format!("{home}/known hosts"));
        let sshd = Self {
            _process: process,
            folder,
            port,
            client,
            stranger,
        };
        sshd.mount(&sshd.client);
        sshd.pin(&host);
        Some(sshd)
    }

    /// Readable by all and with no last newline, as secrets often arrive. OpenSSH refuses both.
    fn mount(&self, key: &SshKey) {
        write_file(&self.folder.join("mounted key"), key.private.trim_end());
    }

    fn pin(&self, key: &SshKey) {
        write_file(
            &self.folder.join("known hosts"),
            format!("[127.0.0.1]:{} {}", self.port, key.public),
        );
    }
}

#[test]
fn a_key_and_host_keys_from_the_environment_work_and_no_copy_is_left() {
    let mut world = world_with_a_newcomer();
    let Some(sshd) = Sshd::start(&mut world) else { return };
    world.remote.push_files(&[("README.md", "To be fetched")]);
    let temporary = world.home.join("temporary files");
    fs::create_dir(&temporary).unwrap();

    let render = world
        .fleetrender(&["render"])
        .env("TMPDIR", &temporary)
        .env("RUST_LOG", "debug");
    let render = render
        .unset("git.ssh.key_file")
        .set("git.ssh.key", &sshd.client.private);
    let known_hosts = fs::read_to_string(sshd.folder.join("known hosts")).unwrap();
    let render = render
        .unset("git.ssh.known_hosts_file")
        .set("git.ssh.known_hosts", known_hosts)
        .run();

    render.success();
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
    assert_eq!(read_folder(&temporary).len(), 0);
    assert_kept_secret(&world, sshd.client.private.lines().nth(4).unwrap(), &render.stderr);
}

#[test]
fn a_host_with_another_key_or_none_pinned_is_refused() {
    let mut world = world_with_a_newcomer();
    let Some(sshd) = Sshd::start(&mut world) else { return };

    sshd.pin(&sshd.stranger);
    world.run(&["render"]).exits(1).says("Host key verification failed");
    write_file(&sshd.folder.join("known hosts"), "# No host yet\n");
    world.run(&["render"]).exits(1).says("Host key verification failed");
    assert_eq!(world.remote.tip(), None);
}

#[test]
fn a_rotated_key_is_read_again() {
    let mut world = world_with_a_newcomer();
    let Some(sshd) = Sshd::start(&mut world) else { return };
    sshd.mount(&sshd.stranger);
    let _daemon = world.daemon_with(QUICK);
    assert_contains(&wait_for_error(&world), "Permission denied (publickey)");

    sshd.mount(&sshd.client);
    world.remote.wait_for_tenant("acme");
}
