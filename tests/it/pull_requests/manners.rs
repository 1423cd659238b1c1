//! How the daemon treats a host's API, and its own token.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::hosts::{Call, Fault, Kind, Rules};
use super::{Fleet, on_hosts};
use crate::support::http::{Reply, serve};
use crate::support::{Postgres, assert_contains, assert_lacks, eventually, read_folder, run};

on_hosts!(it_reads_every_page_of_the_reviews, quick: [github], slow: []);
fn it_reads_every_page_of_the_reviews(fleet: Fleet) {
    fleet.stand_in().limit_pages_to(1);
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    fleet.stand_in().approve_as(&["ann", "ben", "cy"], &pull);
    assert_eq!(
        fleet.wait_for_end(&pull, "merged").reviewed_by.unwrap(),
        ["ann", "ben", "cy"]
    );
}

on_hosts!(it_makes_no_call_until_retry_after_has_passed, quick: [], slow: [github, gitlab]);
fn it_makes_no_call_until_retry_after_has_passed(fleet: Fleet) {
    let host = fleet.stand_in();
    let limit = Fault::RateLimit {
        status: if fleet.kind == Kind::GitHub { 403 } else { 429 },
        retry_after_seconds: 6,
    };
    host.fail("POST", host.requests_path(), 1, limit);
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    host.wait_until_faults_are_met();
    // A wake-up is no excuse.
    fleet.update("bolt", "version = 2");
    fleet.wait_for_request(&[("acme", 2), ("bolt", 2)]);

    let calls: Vec<_> = host.calls().into_iter().filter(Call::is_for_api).collect();
    let limited = calls.iter().position(|call| call.method == "POST").unwrap();
    let pause = calls[limited + 1].at - calls[limited].at;
    assert!(
        pause >= Duration::from_secs(6),
        "{:?} came after {pause:?}",
        calls[limited + 1]
    );
}

on_hosts!(a_stream_of_sign_ups_stays_inside_githubs_limits, quick: [], slow: [github]);
fn a_stream_of_sign_ups_stays_inside_githubs_limits(fleet: Fleet) {
    // GitHub allows 80 calls that make content in a minute. Unpaced, each sign-up would cost two.
    fleet.host.protect(Rules::NO_PUSHES);
    let _daemon = fleet.daemon();
    let mut session = fleet.db.session();
    for number in 0..80 {
        session.sql(&format!(
            "insert into accounts (id, batch) values ('new-{number}', {})",
            2 + number / 10
        ));
        session.sql("select pg_sleep(0.5)");
    }
    fleet.wait_until_settled();

    let mut writes = fleet.stand_in().calls();
    writes.retain(|call| call.is_for_api() && call.method != "GET");
    for calls in writes.windows(81) {
        assert!(calls[80].at - calls[0].at > Duration::from_secs(60));
    }
    // It also allows 500 in an hour, of which a burst may use 60.
    let elapsed = writes[writes.len() - 1].at - writes[0].at;
    let allowed = 60.0 + 440.0 * elapsed.as_secs_f64() / 3600.0;
    assert!(
        writes.len() as f64 <= allowed.ceil() + 1.0,
        "{} writes in {elapsed:?}",
        writes.len()
    );
}

on_hosts!(with_no_request_open_it_leaves_the_api_alone, quick: [], slow: [github]);
fn with_no_request_open_it_leaves_the_api_alone(fleet: Fleet) {
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    fleet.see_through(&fleet.wait_for_request(&[("acme", 2)]));
    fleet.wait_until_settled();

    let before = fleet.stand_in().calls().len();
    let since = || fleet.stand_in().calls().split_off(before);
    let has_polled = |calls: &Vec<Call>| calls.iter().filter(|call| call.is("GET", "/info/refs")).count() >= 20;
    let mut calls = eventually("some polls of the remote", since, has_polled);
    calls.retain(Call::is_for_api);
    assert!(calls.len() <= 3, "{calls:#?}");
}

on_hosts!(the_token_does_not_follow_a_redirect_to_another_origin, quick: [github], slow: []);
fn the_token_does_not_follow_a_redirect_to_another_origin(fleet: Fleet) {
    let logins = Arc::new(Mutex::new(String::new()));
    let seen = Arc::clone(&logins);
    let elsewhere = serve(None, move |request| {
        seen.lock().unwrap().push_str(request.header("authorization"));
        Reply::Send("404 Not Found", b"Content-Type: application/json\r\n\r\n{}".into())
    });
    let host = fleet.stand_in();
    let redirect = Fault::Redirect(format!("http://127.0.0.1:{}", elsewhere.port()));
    host.fail("POST", host.requests_path(), 1, redirect);
    fleet.update("acme", "version = 2");
    fleet.run(&["render"]).exits(1);
    host.wait_until_faults_are_met();
    assert_eq!(*logins.lock().unwrap(), "");
}

on_hosts!(the_token_stays_out_of_logs_and_records_when_the_host_echoes_it, quick: [gitlab], slow: []);
fn the_token_stays_out_of_logs_and_records_when_the_host_echoes_it(fleet: Fleet) {
    let (host, token) = (fleet.stand_in(), fleet.host.token());
    let echo = |status| Fault::Refusal(status, format!("Nothing doing for {token}"));
    host.fail("POST", host.requests_path(), 1, echo(403));
    host.fail("PUT", "/merge", 1, echo(405));
    let daemon = fleet.fleetrender(&["run"]).env("RUST_LOG", "debug").daemon();
    fleet.update("acme", "version = 2");
    fleet.see_through(&fleet.wait_for_request(&[("acme", 2)]));

    let log = daemon.stop().stderr;
    assert_contains(&log, "Nothing doing");
    assert_lacks(&log, &token);
    let dump = run(Command::new(Postgres::program("pg_dump")).args(["--data-only", &fleet.db.url()]));
    assert_lacks(&dump.success().stdout, &token);
    for (path, text) in read_folder(&fleet.home) {
        assert!(!text.contains(&token), "{path} has the token");
    }
}
