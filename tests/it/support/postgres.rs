//! A private Postgres server on loopback, which ends with the test process.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use super::{Scratch, find_program, give_to_server, run, unprivileged};

const FAST_AND_LOCAL: &str = "
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
fsync = off
full_page_writes = off
max_connections = 300
shared_buffers = 32MB
jit = off
";

const STOP_AT_ONCE: &str = r#"
if read -r pid <"$1/data/postmaster.pid"; then
    kill -s QUIT "$pid"
    while [ -e "$1/data/postmaster.pid" ] && kill -s CONT "$pid"; do sleep 0.05; done
fi"#;

/// Its superuser is `postgres`, and it trusts every connection.
pub struct Postgres {
    port: u16,
    folder: Scratch,
}

impl Postgres {
    /// The server that tests share, each in a database of its own.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Postgres>> = LazyLock::new(|| Postgres::start_with(""));
        Arc::clone(&SHARED)
    }

    /// A server for one test, with more lines for `postgresql.conf`.
    pub fn start_with(config: &str) -> Arc<Self> {
        let server = Self::empty();
        let mut initdb = server.command("initdb");
        initdb.args(["--username=postgres", "--auth=trust", "--no-sync"]);
        run(initdb.args(["--encoding=UTF8", "--locale=C"])).success();
        server.configure_and_start(config)
    }

    /// A streaming standby of this server.
    pub fn start_standby(&self) -> Arc<Self> {
        let standby = Self::empty();
        let mut backup = standby.command("pg_basebackup");
        backup.args(["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]);
        backup.args(["--dbname", &self.url("postgres"), "--pgdata"]);
        run(backup.arg(standby.data_dir())).success();
        standby.configure_and_start("")
    }

    fn empty() -> Self {
        let folder = Scratch::with_clean_up(STOP_AT_ONCE);
        give_to_server(&folder);
        Self {
            port: free_port(),
            folder,
        }
    }

    fn configure_and_start(self, config: &str) -> Arc<Self> {
        self.configure(&format!("{FAST_AND_LOCAL}port = {}\n{config}", self.port));
        self.start();
        Arc::new(self)
    }

    /// A program of this installation, such as `psql` or `pg_dump`.
    pub fn program(name: &str) -> PathBuf {
        let initdb = find_program("initdb").expect("the tests need Postgres: install it, or let scripts/tools do so");
        initdb.canonicalize().unwrap().with_file_name(name)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self, database: &str) -> String {
        self.url_as("postgres", database)
    }

    pub fn url_as(&self, role: &str, database: &str) -> String {
        format!("postgres://{role}@127.0.0.1:{}/{database}", self.port)
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.join("data")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap_or_default()
    }

    /// Appends to `postgresql.conf`. It counts from the next start.
    pub fn configure(&self, lines: &str) {
        let path = self.data_dir().join("postgresql.conf");
        let mut file = OpenOptions::new().append(true).open(path).unwrap();
        writeln!(file, "{lines}").unwrap();
    }

    /// Writes a file that only the server may read, such as `server.key` or `pg_hba.conf`.
    pub fn write_data_file(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.data_dir().join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        give_to_server(&path);
    }

    pub fn start(&self) {
        let started = run(self.command("pg_ctl").args(["start", "--log=log"]));
        assert!(started.code == 0, "{started:?}\n{}", self.log());
    }

    pub fn stop(&self) {
        self.pg_ctl(&["stop", "--mode=fast"]);
    }

    /// Stops without a checkpoint, so that the next start recovers.
    pub fn crash(&self) {
        self.pg_ctl(&["stop", "--mode=immediate"]);
    }

    pub fn restart(&self) {
        self.stop();
        self.start();
    }

    pub fn pg_ctl(&self, arguments: &[&str]) {
        run(self.command("pg_ctl").args(arguments)).success();
    }

    fn command(&self, program: &str) -> Command {
        let mut command = unprivileged(Self::program(program));
        command.current_dir(&*self.folder).env("PGDATA", self.data_dir());
        command
    }
}

/// A loopback port below the range that the kernel hands out, so it stays free across a restart.
pub fn free_port() -> u16 {
    std::iter::repeat_with(|| fastrand::u16(10_000..32_000))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}
