//! From another renderer's branch to ours, as the manual gives it.

use super::follow;
use crate::support::{World, assert_contains, assert_lacks};

const OLD_FILE: &str = "clusters/cluster-0/batch-0-values.yaml";

#[test]
fn a_shadow_branch_and_one_approval_take_over() {
    let mut world = World::unmigrated();
    world.set("source.query", "select * from sites");
    world.db.sql(
        "create table sites as select tenant, 0 as cluster, 0 as batch, '2' as version from unnest('{acme,bolt}'::text[]) tenant;
         create table argo_webhook_queue (status text);
         create function flag() returns trigger language plpgsql as $$ begin update argo_webhook_queue set status = 'pending'; return null; end $$;
         create trigger old_renderer after update on sites execute function flag()",
    );
    let old = world.remote.push_files(&[
        (
            OLD_FILE,
            "cluster: cluster-0\nbatch: 0\ntenants:\n  acme: {version: '1', namespace: tenant-acme, state: live}\n",
        ),
        ("README.md", "Not ours"),
    ]);
    world.run(&["migrate"]).success();
    world.run(&["watch", "sites", "--tenant-column", "tenant"]).success();
    assert_contains(
        &world.run(&["doctor"]).exits(3).stdout,
        "still write to it: old_renderer on sites",
    );

    follow(&world, "=shadow");
    let shadow = world.remote.files_at("shadow");
    assert_contains(&shadow[OLD_FILE], "bolt");
    assert_contains(&world.run(&["diff"]).exits(3).stdout, "acme");
    assert_eq!(world.remote.tip().unwrap(), old);

    world
        .db
        .sql("drop function flag cascade; drop table argo_webhook_queue");
    assert_lacks(&world.run(&["doctor"]).stdout, "argo_webhook_queue");
    world
        .run(&["render"])
        .exits(3)
        .says("does not know the branch's last commit");
    assert_eq!(world.remote.tip().unwrap(), old);
    world.run(&["approve", "--yes"]).success();
    world.render();

    let mut files = world.remote.files();
    assert_eq!(files.remove("README.md").unwrap(), "Not ours");
    assert_eq!(files, shadow);
    assert_eq!(world.remote.last_commit().parents, [old]);
    world.run(&["doctor"]).success();
}
