//! TLS beside psql: no URL connects for us that psql refuses.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Authority, Postgres, World, require_program, run, write_file};

fn serve_tls(world: &World, certificate: &Path, key: &Path, login: &str) {
    let server = &world.db.server;
    server.write_data_file("server.crt", fs::read(certificate).unwrap());
    server.write_data_file("server.key", fs::read(key).unwrap());
    server.write_data_file("pg_hba.conf", format!("hostssl all all 127.0.0.1/32 {login}\n"));
    server.configure("ssl = on");
    server.restart();
}

/// Whether psql connects, and whether we do. Both take `system` for the system's authorities.
fn connects(world: &World, url: &str, system: &Path) -> [bool; 2] {
    let mut psql = Command::new(Postgres::program("psql"));
    psql.env_clear().env("HOME", &*world.home).env("SSL_CERT_FILE", system);
    let ours = world
        .fleetrender(&["history"])
        .set("database.url", url)
        .env("SSL_CERT_FILE", system);
    [
        run(psql.args(["-X", url, "-c", "select"])).code == 0,
        ours.run().code == 0,
    ]
}

#[test]
fn only_the_named_authority_is_trusted() {
    let (Some(signer), Some(other)) = (Authority::create(), Authority::create()) else {
        return;
    };
    let world = World::migrated_on(&Postgres::start_with(""));
    serve_tls(&world, &signer.server_certificate(), &signer.server_key(), "trust");
    let by_address = world.db.url();
    let by_other_name = by_address.replace("127.0.0.1", "elsewhere") + "?hostaddr=127.0.0.1&";
    let by_address = by_address + "?";
    // The system trusts the signer, as it would trust a public authority that has signed for an impostor.
    let system = signer.certificate();

    for (start, mode, authority, is_taken) in [
        (&by_address, "require", &signer, true),
        (&by_address, "require", &other, false),
        (&by_address, "verify-ca", &other, false),
        (&by_address, "verify-full", &other, false),
        (&by_address, "verify-full", &signer, true),
        (&by_other_name, "verify-ca", &signer, true),
        (&by_other_name, "verify-full", &signer, false),
    ] {
        let url = format!(
            "{start}sslmode={mode}&sslrootcert={}",
            authority.certificate().display()
        );
        assert_eq!(connects(&world, &url, &system), [is_taken; 2], "{url}");
    }
    for (query, is_taken) in [
        ("sslmode=allow", true),
        ("sslmode=require", true),
        ("sslmode=verify-ca", false),
    ] {
        assert_eq!(
            connects(&world, &format!("{by_address}{query}"), &system),
            [is_taken; 2],
            "{query}"
        );
    }
    // Only psql 16 and later know this one.
    let trusting_system = format!("{by_address}sslrootcert=system");
    assert!(connects(&world, &trusting_system, &system)[1]);
    assert!(!connects(&world, &trusting_system, &other.certificate())[1]);

    write_file(
        &world.home.join(".postgresql/root.crt"),
        fs::read(other.certificate()).unwrap(),
    );
    assert_eq!(
        connects(&world, &format!("{by_address}sslmode=require"), &system),
        [false; 2]
    );
}

#[test]
fn a_self_signed_server_and_a_client_certificate_work() {
    let (Some(openssl), Some(clients)) = (require_program("openssl"), Authority::create()) else {
        return;
    };
    let world = World::migrated_on(&Postgres::start_with(""));
    for name in ["own", "other"] {
        let words = format!("req -x509 -newkey rsa:2048 -nodes -subj /CN=db -keyout {name}.key -out {name}.crt");
        run(Command::new(&openssl).current_dir(&*world.home).args(words.split(' '))).success();
    }
    world.db.sql("create role server login superuser");
    world
        .db
        .server
        .write_data_file("clients.crt", fs::read(clients.certificate()).unwrap());
    world.db.server.configure("ssl_ca_file = 'clients.crt'");
    serve_tls(&world, &world.home.join("own.crt"), &world.home.join("own.key"), "cert");

    let connects_trusting = |name: &str| {
        let url = format!(
            "{}?sslmode=verify-ca&sslrootcert={}&sslcert={}&sslkey={}",
            world.db.url_as("server"),
            world.home.join(name).display(),
            clients.server_certificate().display(),
            clients.server_key().display(),
        );
        connects(&world, &url, &clients.certificate())
    };
    assert_eq!(connects_trusting("own.crt"), [true; 2]);
    assert_eq!(connects_trusting("other.crt"), [false; 2]);
}
