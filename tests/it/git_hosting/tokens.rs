//! HTTPS with a token, which goes to the host and nowhere else.

use super::processes::descendants;
use super::{QUICK, assert_kept_secret, new_token, wait_for_error, world_with_a_newcomer};
use crate::support::git_host::{Fault, Host, basic_login};
use crate::support::http::{Reply, serve};
use crate::support::{Authority, GitShim, Scratch, assert_contains, assert_lacks, write_file};

#[test]
fn https_works_with_a_token_and_only_with_a_trusted_certificate() {
    let Some(authority) = Authority::create() else { return };
    let (world, token) = (world_with_a_newcomer(), new_token());
    let host = Host::serve(&world.remote, Some(&authority));
    host.admit("deploy", &token);
    let render = world
        .fleetrender(&["render"])
        .set("git.url", host.url())
        .set("git.username", "deploy");
    let trusting = render.clone().env("GIT_SSL_CAINFO", authority.certificate());

    render.set("git.token", &token).run().exits(1).says("certificate");
    trusting.run().exits(1).says("credentials");
    trusting
        .clone()
        .set("git.token", new_token())
        .run()
        .exits(1)
        .says("Authentication failed");
    assert_eq!(world.remote.tip(), None);

    trusting.set("git.token", &token).run().success();
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
}

#[test]
fn a_rotated_token_is_read_again_and_neither_is_kept_anywhere() {
    let (world, secrets, old, new) = (world_with_a_newcomer(), Scratch::default(), new_token(), new_token());
    let (host, file) = (Host::serve(&world.remote, None), secrets.join("token"));
    host.admit("x-access-token", &old);
    write_file(&file, format!("{old}\n"));
    // Each of these would write the token down, if it were given the chance.
    world.write(".gitconfig", "[credential]\n\thelper = store\n");
    let call = world
        .fleetrender(&["run"])
        .env("RUST_LOG", "debug")
        .env("GIT_TRACE_REDACT", "0");
    let call = call
        .env("GIT_TRACE_CURL", world.home.join("trace"))
        .env("GIT_CURL_VERBOSE", "1");
    let daemon = call
        .set_all(QUICK)
        .set("git.url", host.url())
        .set("git.token_file", &file)
        .daemon();
    world.wait_until_idle();

    host.admit("x-access-token", &new);
    world.db.add_tenant("bolt");
    assert_contains(&wait_for_error(&world), "Authentication failed");
    write_file(&file, format!("{new}\r\n"));
    world.remote.wait_for_tenants(&["acme", "bolt"]);

    let said = daemon.get("/metrics").body + &daemon.get("/").body + &daemon.stop().success().stderr;
    for token in [old, new] {
        assert_kept_secret(&world, &token, &said);
        assert_kept_secret(&world, &basic_login("x-access-token", &token), &said);
    }
}

#[test]
fn a_token_in_the_url_works_and_is_kept_nowhere() {
    for is_username in [false, true] {
        let (world, shim, token) = (world_with_a_newcomer(), GitShim::default(), new_token());
        let host = Host::serve(&world.remote, None);
        let login = if is_username {
            token.clone()
        } else {
            format!("deploy:{token}")
        };
        let url = host.url().replace("://", &format!("://{login}@"));
        let render = world
            .fleetrender(&["render"])
            .set("git.url", url)
            .shim(&shim)
            .env("RUST_LOG", "debug");

        host.admit("deploy", &new_token());
        let refused = render.run();
        refused.exits(1).says("Authentication failed").says(&host.url());
        host.admit(if is_username { &token } else { "deploy" }, &token);
        let accepted = render.run();
        accepted.success();

        assert_eq!(world.remote.tenant_ids(), ["acme"]);
        assert_kept_secret(
            &world,
            &token,
            &format!("{refused:?} {accepted:?} {:?}", shim.calls("push")),
        );
    }
}

#[test]
fn no_process_has_the_token_among_its_arguments() {
    let (world, token) = (world_with_a_newcomer(), new_token());
    let host = Host::serve(&world.remote, None);
    host.admit("deploy", &token);
    host.set_fault(Fault::NeverAnswers);
    let url = host.url().replace("://", &format!("://deploy:{token}@"));
    let render = world.fleetrender(&["render"]).set("git.url", url).spawn();

    host.wait_for_unanswered_request();
    let commands = format!("{:?}", descendants(&render));
    assert_contains(&commands, "git-remote-http");
    assert_lacks(&commands, &token);
    assert_lacks(&commands, &basic_login("deploy", &token));
    render.stop().exits(1);
}

#[test]
fn a_token_that_the_host_repeats_is_scrubbed_from_the_error() {
    let (world, token) = (world_with_a_newcomer(), new_token());
    let host = Host::serve(&world.remote, None);
    world.remote.refuse_pushes(&format!("{token} may not write here"));

    let render = world
        .fleetrender(&["render"])
        .set("git.url", host.url())
        .set("git.token", &token)
        .run();
    assert_kept_secret(&world, &token, &render.exits(1).says("may not write here").stderr);
}

#[test]
fn a_redirect_does_not_take_the_token_to_another_host() {
    let (world, token) = (world_with_a_newcomer(), new_token());
    let other = Host::serve(&world.remote, None);
    other.admit("x-access-token", &token);
    let moved = format!("Location: {}/info/refs?service=git-upload-pack\r\n\r\n", other.url());
    let first = serve(None, move |_| Reply::Send("302 Found", moved.clone().into()));

    let url = format!("http://127.0.0.1:{}/remote.git", first.port());
    let render = world
        .fleetrender(&["render"])
        .set("git.url", url)
        .set("git.token", &token);
    render.run().exits(1).says("could not read Username");
    assert_eq!(world.remote.tip(), None);
}
