//! What the reviewer reads.

use std::time::Duration;

use super::hosts::{Kind, REVIEWER};
use super::{Fleet, on_hosts};
use crate::support::{assert_contains, assert_lacks, quoted};

on_hosts!(it_names_the_keys_the_writers_and_what_is_held_but_no_secret, quick: [github], slow: []);
fn it_names_the_keys_the_writers_and_what_is_held_but_no_secret(mut fleet: Fleet) {
    fleet.set("redact", "note");
    fleet.set("guard.max_disruptions", "0");
    fleet.update_as("dana", "acme", "version = 4242, note = 'hush'");
    fleet.db.sql("delete from accounts where id = 'dune'");
    fleet.run(&["render"]).exits(3);

    let pull = fleet.wait_for_request(&[("acme", 4242), ("dune", 1)]);
    assert_contains(&pull.title, "acme");
    for words in ["acme", "version", "4242", "note", "dana", "dune"] {
        assert_contains(&pull.description, words);
    }
    assert_lacks(&pull.description, "bolt");
    assert_lacks(&format!("{pull:?}"), "hush");
    let stored = fleet.db.column("select to_json(it) from fleetrender.pull_requests it");
    assert_lacks(&stored.concat(), "hush");
}

on_hosts!(text_from_rows_stays_text_and_mentions_nobody, quick: [gitea], slow: []);
fn text_from_rows_stays_text_and_mentions_nobody(fleet: Fleet) {
    let notes = [
        ("acme", format!("` @{REVIEWER} `` [a](http://link.invalid)")),
        ("bolt", format!("x\n\n# Big\n\n@{REVIEWER} | y")),
        ("cara", "``` </code></details><img src=x> **bold**".to_owned()),
        ("dune", format!("\\` @{REVIEWER} | <h6>small</h6>")),
    ];
    for (tenant, note) in &notes {
        fleet.update_as(
            &format!("` @{REVIEWER} **bold**"),
            tenant,
            &format!("note = {}", quoted(note)),
        );
    }
    fleet.render();
    let pull = fleet.wait_for_request(&[]);
    let gitea = fleet.gitea();
    let html = gitea.html(&pull.description);
    assert_contains(&html, "link.invalid");
    let profile = format!("/{REVIEWER}\"");
    for markup in [
        "href=\"http://link",
        "<img",
        ">Big</h1>",
        "<strong>bold",
        "<h6",
        &profile,
    ] {
        assert_lacks(&html, markup);
    }

    // A real mention shows that Gitea would have found one.
    fleet.host.push_files("main", "topic", &[("notes.txt", "Hello")]);
    let control = fleet.host.open("topic", &format!("Please look, @{REVIEWER}"));
    assert_contains(&gitea.html(&control.description), &profile);
    assert_eq!(gitea.mentioning(REVIEWER), [control.number]);
}

// GitLab runs a line that starts with a slash as a command, such as /merge.
on_hosts!(no_row_starts_a_line_with_a_slash, quick: [], slow: [gitlab]);
fn no_row_starts_a_line_with_a_slash(fleet: Fleet) {
    fleet.update_as("dana\n/close\n", "acme", "note = e'x\\n/merge\\n\\r/approve\\r'");
    fleet.render();
    let description = fleet.wait_for_request(&[]).description;
    assert_contains(&description, "/merge");
    let mut lines = description.split(['\n', '\r']);
    assert!(!lines.any(|line| line.starts_with('/')), "{description}");
}

on_hosts!(a_change_of_23000_tenants_fits, quick: [], slow: [github]);
fn a_change_of_23000_tenants_fits(fleet: Fleet) {
    // The stand-ins take no chunks.
    fleet.write(".gitconfig", "[http]\npostBuffer = 100000000\n");
    fleet.db.sql(
        "insert into accounts (id, batch, note)
         select 'customer-' || n, 2 + n / 100, repeat('é', 100) from generate_series(1, 23000) n",
    );
    let render = fleet.fleetrender(&["render"]).spawn();
    render.wait_within(Duration::from_secs(300)).success();

    let pull = fleet.host.open_pulls().remove(0);
    assert!(pull.title.chars().count() <= 255, "{}", pull.title);
    assert!(pull.description.chars().count() <= 65_536);
    let summary = pull.description.lines().next().unwrap();
    assert_contains(&summary.replace(',', ""), "23000");
}

on_hosts!(it_gets_the_labels, quick: [], slow: [gitea, github, gitlab]);
fn it_gets_the_labels(mut fleet: Fleet) {
    for label in ["fleet", "needs review"] {
        fleet.host.create_label(label);
    }
    fleet.set("pull_requests.labels", "fleet, needs review");
    if fleet.kind == Kind::Gitea {
        fleet.run(&["doctor"]).exits(3).prints("write:issue");
        let token = fleet.gitea().labelling_token();
        fleet.set("git.token", &token);
    }
    fleet.update("acme", "version = 2");
    fleet.render();
    let mut labels = fleet.wait_for_request(&[("acme", 2)]).labels;
    labels.sort();
    assert_eq!(labels, ["fleet", "needs review"]);
}
