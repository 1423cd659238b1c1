//! Credentials that are set win over whatever else the machine has.

use std::sync::{Arc, Mutex};

use super::{assert_kept_secret, new_token, world_with_a_newcomer};
use crate::support::git_host::{Host, basic_login};
use crate::support::http::{Reply, serve};
use crate::support::{GitShim, assert_lacks};

#[test]
fn the_token_wins_over_another_login_in_the_git_config() {
    let other = format!("AUTHORIZATION: Basic {}", basic_login("other", "other"));
    for config in [
        format!("[http]\nextraHeader = {other}"),
        format!("[http \"http://HOST/\"]\nextraHeader = {other}"),
        format!("[http \"http://HOST/remote.git\"]\nextraHeader = {other}"),
        "[url \"http://other:other@HOST/\"]\ninsteadOf = http://HOST/".to_owned(),
        "[url \"http://other:other@HOST/\"]\npushInsteadOf = http://HOST/".to_owned(),
    ] {
        let (world, token) = (world_with_a_newcomer(), new_token());
        let host = Host::serve(&world.remote, None);
        host.admit("x-access-token", &token);
        world.write(
            ".gitconfig",
            &config.replace("HOST", host.url().split('/').nth(2).unwrap()),
        );

        let render = world.fleetrender(&["render"]).set("git.url", host.url());
        render.set("git.token", &token).run().success();

        assert_eq!(world.remote.tenant_ids(), ["acme"], "{config}");
    }
}

#[test]
fn other_headers_are_still_sent_to_the_hosts_that_they_are_for() {
    let world = world_with_a_newcomer();
    let seen = Arc::new(Mutex::new([const { String::new() }; 3]));
    let record = Arc::clone(&seen);
    let host = serve(None, move |request| {
        *record.lock().unwrap() =
            ["authorization", "x-proxy", "x-elsewhere"].map(|name| request.header(name).to_owned());
        Reply::Send("503 Service Unavailable", b"Content-Type: text/plain\r\n\r\n".into())
    });
    world.write(
        ".gitconfig",
        "[http]\nextraHeader = X-Proxy: pass\nextraHeader = Authorization: Bearer other\n\
         [http \"https://example.com\"]\nextraHeader = X-Elsewhere: pass\n",
    );

    let url = format!("http://127.0.0.1:{}/remote.git", host.port());
    world
        .fleetrender(&["render"])
        .set("git.url", url)
        .set("git.token", new_token())
        .run()
        .exits(1);

    assert_eq!(*seen.lock().unwrap(), ["", "pass", ""]);
}

#[test]
fn a_short_token_as_the_urls_user_is_kept_nowhere() {
    for login in ["glpat-Zq7", "Zq7", "glpat-Zq7:x-oauth-basic"] {
        let (world, shim) = (world_with_a_newcomer(), GitShim::default());
        let host = Host::serve(&world.remote, None);
        host.admit("deploy", &new_token());
        let url = host.url().replace("://", &format!("://{login}@"));

        let refused = world.fleetrender(&["render"]).set("git.url", url).shim(&shim).run();

        assert_kept_secret(&world, "Zq7", &refused.exits(1).stderr);
        assert_lacks(&shim.calls("ls-remote").concat(), "Zq7");
    }
}

#[test]
fn a_short_token_that_is_taken_for_a_name_gets_advice() {
    let world = world_with_a_newcomer();
    let host = Host::serve(&world.remote, None);
    host.admit("glpat-Zq7", "");
    let url = host.url().replace("://", "://glpat-Zq7@");

    let refused = world.fleetrender(&["render"]).set("git.url", url).run();

    refused.exits(1).says("set git.token, also if that name is a token");
}
