//! A host's and a repository's rules: on messages, on filters, on secrets, and which branches there are.

use super::{BATCH, QUICK, world_with_a_newcomer};
use crate::support::{World, assert_contains, assert_lacks};

#[test]
fn a_rule_on_messages_is_met_with_a_prefix_and_trailers() {
    let world = world_with_a_newcomer();
    world.remote.hook(
        "pre-receive",
        "read old new ref
         git log -1 --format=%s $new | grep -q '^chore(fleet): ' && git log -1 --format='%(trailers)' $new | grep -q ^Refs:",
    );
    world.run(&["render"]).exits(1).says("git.commit_prefix");

    world.write(
        "fleetrender.yaml",
        "git:\n  commit_prefix: 'chore(fleet): '\n  commit_trailers:\n    - Refs: OPS-1\n    - 'Signed-off-by: Bot, Ops <b@x.io>'\n",
    );
    world.render();
    world.db.add_tenant("bolt");
    world.render();

    let commit = world.remote.last_commit();
    assert_eq!(commit.subject(), "chore(fleet): Add bolt (cluster-0)");
    assert_eq!(commit.trailer("Refs"), Some("OPS-1"));
    assert_eq!(commit.trailer("Signed-off-by"), Some("Bot, Ops <b@x.io>"));
    for (key, value) in [("git.commit_trailers", "Fleet-Pass: 1"), ("git.commit_prefix", "a\nb")] {
        world.fleetrender(&["render"]).set(key, value).run().exits(2).says(key);
    }
}

#[test]
fn a_file_with_a_filter_is_never_pushed_unfiltered() {
    for (path, rule) in [
        (".gitattributes", "clusters/** filter=crypt diff=crypt"),
        (".gitattributes", "[attr]secret filter=crypt\n*.yaml secret"),
        ("clusters/cluster-0/.gitattributes", "batch-* filter=crypt"),
    ] {
        let world = world_with_a_newcomer();
        let tip = world.remote.push_files(&[(path, rule)]);
        world.run(&["render"]).exits(1).says("filter crypt").says(BATCH);
        assert_contains(&world.run(&["doctor"]).exits(3).stdout, "filter crypt");
        assert_eq!(world.remote.tip(), Some(tip));
    }

    let world = world_with_a_newcomer();
    world.remote.push_files(&[
        (".gitattributes", "* text=auto\n*.yaml filter=crypt\n"),
        ("clusters/.gitattributes", "* filter=crypt\n"),
    ]);
    let advice = "end clusters/.gitattributes, and any below it, with the line `*-values.yaml -filter`";
    world.run(&["render"]).exits(1).says(advice);
    world
        .remote
        .push_files(&[("clusters/.gitattributes", "* filter=crypt\n*-values.yaml -filter\n")]);
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
}

#[test]
fn a_repository_with_only_master_gets_no_main_unasked() {
    let mut world = world_with_a_newcomer();
    world.remote.push_files(&[("README.md", "Theirs")]);
    world.remote.git(&["branch", "--move", "main", "master"]);

    world.run(&["render"]).exits(1).says("master").says("git.branch");
    assert_contains(&world.run(&["doctor"]).exits(3).stdout, "master");
    world
        .fleetrender(&["render"])
        .set("git.branch", "HEAD")
        .run()
        .exits(2)
        .says("git.branch");
    assert_eq!(
        world.remote.git(&["for-each-ref", "--format=%(refname)"]),
        "refs/heads/master"
    );

    world.set("git.branch", "main");
    assert_contains(&world.run(&["doctor"]).stdout, "shares no history");
    world.run(&["render"]).success().says("shares no history");
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
}

/// As GitHub's push protection does, for the files that a push changes.
fn protect(world: &World) {
    world.remote.hook(
        "pre-receive",
        r#"read old new ref
           found=$(git grep -n ghp_ $new -- $(git diff --name-only $old $new) | cut -d: -f2,3)
           [ -n "$found" ] || exit 0
           echo "error: GH013: Repository rule violations found for $ref."
           for place in $found; do printf '   - commit: %s\n     path: %s\n' $new $place; done
           exit 1"#,
    );
}

const SECRET: &str = r#"overrides = '{"token": "ghp_1234"}'"#;

#[test]
fn a_row_that_trips_push_protection_is_held_and_the_rest_is_published() {
    let world = World::published(&["acme", "bolt", "core"]);
    protect(&world);
    world.db.update_instance("bolt", SECRET);
    world.db.update_instance("core", r#"overrides = '{"a": 1}'"#);
    let daemon = world.daemon_with(QUICK);

    assert_eq!(world.remote.tenant("core").entry["a"], 1);
    let reason = world
        .db
        .value("select reason from fleetrender.holds where subject = 'bolt'");
    assert_contains(&reason, "push protection");
    world.db.add_tenant("dune");
    world.remote.wait_for_tenant("dune");
    assert_eq!(daemon.log().matches("GH013").count(), 1);
    assert_lacks(&daemon.log(), "ghp_");

    world.db.update_instance("bolt", r#"overrides = '{"b": 1}'"#);
    world.wait_for_slot("the hold's end", |slot| slot.held == 0);
    assert_eq!(world.remote.tenant("bolt").entry["b"], 1);

    world.db.update_instance("acme", SECRET);
    world.wait_for_slot("a hold", |slot| slot.held == 1);
    world.remote.accept_pushes();
    world.run(&["request"]).success();
    world.wait_for_slot("the allowed secret", |slot| slot.held == 0);
    assert_eq!(world.remote.tenant("acme").entry["token"], "ghp_1234");
}

#[test]
fn a_secret_that_git_already_has_holds_only_the_changes_of_its_file() {
    let world = World::published(&["acme", "bolt"]);
    world.db.update_instance("acme", SECRET);
    world.render();
    protect(&world);
    world.db.update_instance("bolt", r#"overrides = '{"a": 1}'"#);
    world.db.add_tenant_at("core", 0, 1);

    world.run(&["render"]).exits(3);

    assert_eq!(world.remote.tenant_ids(), ["acme", "bolt", "core"]);
    assert_contains(
        &world
            .db
            .value("select reason from fleetrender.holds where subject = 'bolt'"),
        "the entry of acme",
    );

    let _daemon = world.daemon();
    world.db.update_instance("acme", "overrides = '{}'");
    world.wait_for_slot("the hold's end", |slot| slot.held == 0);
    assert_eq!(world.remote.tenant("bolt").entry["a"], 1);
}

#[test]
fn a_purge_outlasts_a_refusal_and_a_leaving_tenant_with_a_secret_is_told_the_way_out() {
    let mut world = World::published(&["acme", "bolt", "core", "dyne"]);
    world.set("removal.grace", "1h");
    world.set("guard.max_fraction", "1");
    world.db.update_instance("acme", SECRET);
    world.db.delete_tenant("bolt");
    world.render();
    protect(&world);

    world.run(&["purge", "bolt", "--yes"]).success();
    world.run(&["render"]).exits(3);
    assert_eq!(world.db.count("fleetrender.leaving where is_purged"), 1);
    world.db.delete_tenant("acme");
    world.run(&["render"]).exits(3).says("put its row back without it");

    world.remote.accept_pushes();
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["acme", "core", "dyne"]);
}
