//! The search box, and the pages of a tenant and a cluster.

use std::thread;

use super::{links, section};
use crate::history::write_as;
use crate::support::{World, assert_contains, assert_lacks, eventually, http_get};

#[test]
fn a_tenants_page_has_its_timeline_also_after_it_has_gone() {
    let world = World::published(&["acme", "bolt", "cara"]);
    let daemon = world.daemon();
    write_as(&world, "dana", "update groudon.tenant_databases set port = 1");
    world.wait_until_idle();
    write_as(&world, "lee", "delete from groudon.tenants where id = 'acme'");
    world.wait_until_idle();

    let timeline = section(&daemon.get("/?tenant=acme").body, "timeline");
    let order = [
        ">remove<",
        "lee",
        ">update<",
        "database.port: 5432 -&gt; 1",
        "dana",
        ">add<",
    ];
    let places = order.map(|part| timeline.find(part).unwrap_or_else(|| panic!("no {part} in {timeline}")));
    assert!(places.is_sorted(), "{timeline}");
    assert_contains(&timeline, &world.remote.tip().unwrap());
}

#[test]
fn a_namespace_or_another_case_leads_to_the_tenant_and_its_place() {
    let world = World::migrated();
    world.db.add_tenant_at("acme", 3, 7);
    for (tenant, cluster) in [("bolt", 1), ("cara", 2)] {
        world.db.add_tenant_at(tenant, cluster, 0);
        world.db.update_instance(tenant, "namespace = 'shared'");
    }
    let daemon = world.daemon();
    for search in ["tenant-acme", "+tenant-acme+", "ACME", "acme+"] {
        let why = section(&daemon.get(&format!("/?tenant={search}")).body, "why");
        assert_contains(&why, "acme: published as live");
        assert_contains(&why, "cluster-3</a>, batch 7");
    }
    let choice = section(&daemon.get("/?tenant=shared").body, "choice");
    assert_eq!(links(&choice), ["?tenant=bolt", "?tenant=cara"]);
    assert_contains(&choice, "namespace shared on cluster-2");
    assert_contains(&daemon.get("/?tenant=nobody").body, "no such tenant");
    assert_lacks(&daemon.get("/?tenant=").body, "id=\"why\"");
}

#[test]
fn a_namespace_that_changes_hands_leads_to_who_left_it_and_who_waits_for_it() {
    let world = World::published(&["acme", "bolt"]);
    let daemon = world.daemon();
    world.db.sql("delete from groudon.tenants where id = 'acme'");
    world.remote.wait_for_tenants(&["bolt"]);
    world.db.sql(&format!(
        "{} update groudon.honcho_instances set namespace = 'tenant-acme' where tenant_id = 'heir'",
        crate::support::Database::tenant_sql("heir", 0, 0)
    ));
    world.wait_until_idle();

    let choice = section(&daemon.get("/?tenant=tenant-acme").body, "choice");
    assert_eq!(links(&choice), ["?tenant=acme", "?tenant=heir"]);
    assert_contains(&choice, "waits for namespace tenant-acme");
}

#[test]
fn the_link_of_each_held_tenant_leads_to_its_hold_whatever_its_id() {
    let mut world = World::migrated();
    world.db.sql(
        "create table odd as select unnest(array['acme', 'acme ', ' acme', E'a\\nb', 'a+b&c=%20#', '`x` `y`', repeat('long', 50)]) as id",
    );
    world.set("source.query", "select id as tenant, 0 as cluster, 0 as batch from odd");
    let daemon = world.daemon();
    let holds = section(&daemon.get("/").body, "holds");
    assert_contains(&holds, "`x` `y`");
    assert_eq!(links(&holds).len(), 6);
    for link in links(&holds) {
        assert_contains(
            &section(&daemon.get(&format!("/{link}")).body, "why"),
            "held for a bad row",
        );
    }
    assert_contains(&daemon.get("/?tenant=acme").body, "acme: published as live");
}

#[test]
fn while_the_query_fails_a_search_says_what_is_not_known() {
    let world = World::published(&["acme"]);
    let daemon = world.daemon();
    world.db.sql("alter view groudon.fleet rename to away");
    let why = section(&daemon.get("/?tenant=acme").body, "why");
    assert_contains(&why, "its row can't be read");
    assert_contains(&why, "whether it matches the row is not known");
    assert_lacks(&why, "earlier entry");
}

#[test]
fn searches_behind_a_locked_table_keep_nobody_else_waiting() {
    let world = World::published(&["acme"]);
    // So that only the page's own deadline can end a search.
    let daemon = world.daemon_with(&[("database.timeout", "1h")]);
    let address = daemon.address();
    let mut locker = world.db.session();
    locker.sql("begin; lock table groudon.tenants");
    thread::scope(|scope| {
        let searches = [(); 6].map(|()| scope.spawn(|| http_get(&address, "/?tenant=acme").body));
        let blocked = "pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
        eventually("two searches to wait", || world.db.count(blocked), |n| *n >= 2);
        assert_contains(&daemon.get("/").body, "1 tenant on 1 cluster");
        for search in searches {
            let page = search.join().unwrap();
            assert_contains(&section(&page, "why"), "its row can't be read");
            assert_contains(&section(&page, "timeline"), ">add<");
        }
    });
}

#[test]
fn a_clusters_page_has_each_batchs_counts_as_text() {
    let world = World::migrated();
    world.db.add_tenant_at("acme", 3, 7);
    world.db.add_tenant_at("bolt", 3, 7);
    let daemon = world.daemon();
    world.db.update_instance("bolt", "namespace = 'Not Valid'");
    world.wait_for_slot("the hold", |slot| slot.held == 1);
    assert_eq!(links(&section(&daemon.get("/").body, "fleet")), ["?cluster=cluster-3"]);

    let cluster = section(&daemon.get("/?cluster=cluster-3").body, "cluster");
    assert_contains(&cluster, ">2 tenants, 1 held<");
    assert_eq!(links(&cluster), ["?tenant=acme", "?tenant=bolt"]);
    assert_contains(&daemon.get("/?cluster=%00%3Cb%3E").body, "No tenant is published");
}
