//! A bad row holds its own tenant, and everyone else is published.

use crate::support::{World, assert_contains, quoted, read_folder, tenants_in};

fn reason_for(world: &World, tenant: &str) -> String {
    let tenant = quoted(tenant);
    world.db.value(&format!(
        "select reason from fleetrender.holds where subject = {tenant}"
    ))
}

#[test]
fn each_kind_of_bad_row_holds_its_tenant_with_a_reason() {
    let mut world = World::migrated();
    world.set("source.query", "select * from source");
    world.db.sql(
        r#"create table source (
               tenant text, cluster text default 'main', batch numeric default 0, namespace text,
               "values" jsonb, routing jsonb, problem text);
           insert into source (tenant) values ('good')"#,
    );
    let too_deep = format!("'{}1{}'", r#"{"a":"#.repeat(40), "}".repeat(40));
    // The tenant, the column that is wrong with its value, and a word that the reason must have.
    let cases = [
        ("flagged", "problem", "'invoice unpaid'", "invoice unpaid"),
        ("no-cluster", "cluster", "null", "cluster"),
        ("path-cluster", "cluster", "'../app'", "cluster"),
        ("no-batch", "batch", "null", "batch"),
        ("negative-batch", "batch", "-1", "batch"),
        ("half-batch", "batch", "1.5", "batch"),
        ("upper-namespace", "namespace", "'Acme_Prod'", "namespace"),
        ("long-namespace", "namespace", "repeat('n', 64)", "namespace"),
        ("in-default", "namespace", "'default'", "default"),
        ("in-argocd", "namespace", "'argocd'", "argocd"),
        ("in-kube", "namespace", "'kube-system'", "kube-system"),
        ("in-gke", "namespace", "'gke-system'", "gke-system"),
        ("in-gmp", "namespace", "'gmp-public'", "gmp-public"),
        ("list-values", "values", "'[1]'", "values"),
        ("text-routing", "routing", r#"'"text"'"#, "routing"),
        ("huge", "values", "jsonb_build_object('a', repeat('x', 270000))", "256"),
        ("deep", "values", &too_deep, "32"),
        ("Not A Label", "namespace", "null", "namespace"),
    ];
    for (tenant, column, value, _) in cases {
        world.db.sql(&format!(
            r#"insert into source (tenant, "{column}") values ('{tenant}', {value})"#
        ));
    }
    world
        .db
        .sql("insert into source (tenant, batch) values ('twice', 0), ('twice', 1)");

    world.run(&["render"]).exits(3);

    assert_eq!(world.remote.tenant_ids(), ["good"]);
    for (tenant, _, _, word) in cases {
        assert_contains(&reason_for(&world, tenant), word);
    }
    assert_contains(&reason_for(&world, "twice"), "rows");
    let slot = world.db.slot();
    assert_eq!((slot.status.as_str(), slot.held as usize), ("idle", cases.len() + 1));
}

#[test]
fn an_id_is_1_to_128_characters_and_none_of_them_controls() {
    let world = World::migrated();
    let longest = "é".repeat(128);
    for (n, id) in ["", "two\nlines", &"x".repeat(129), &longest].into_iter().enumerate() {
        world.db.add_tenant(id);
        world.db.update_instance(id, &format!("namespace = 'namespace-{n}'"));
    }

    world.run(&["render"]).exits(3);

    assert_eq!(world.remote.tenant_ids(), [longest]);
    assert_eq!(world.db.slot().held, 3);
}

#[test]
fn a_held_tenant_keeps_its_entry_and_place_until_its_rows_are_put_right() {
    let world = World::published(&["acme", "globex", "initech"]);
    let before = world.remote.tenant("acme");
    world.db.sql(
        "delete from groudon.tenant_databases where tenant_id = 'acme';
         update groudon.tenant_batch_allocations set batch_index = 5 where tenant_id = 'acme';
         update groudon.honcho_versions set image_tag = '3.0'",
    );

    world
        .run(&["render"])
        .exits(3)
        .says("acme")
        .says("no row in groudon.tenant_databases");

    assert_eq!(world.remote.tenant("acme"), before);
    assert_eq!(world.remote.tenant("globex").entry["image"]["tag"], "3.0");
    assert_eq!(world.db.slot().held, 1);

    world
        .db
        .sql("insert into groudon.tenant_databases values ('acme', 'host', 1, 'name', 'ref')");
    world.render();

    assert_eq!(world.remote.tenant("acme").batch, 5);
    assert_eq!(world.db.slot().held, 0);
    assert_eq!(world.db.count("fleetrender.holds"), 0);
}

#[test]
fn a_namespace_stays_with_the_tenant_that_has_it_and_is_free_in_another_cluster() {
    let world = World::published(&["owner"]);
    for (id, cluster) in [("claimant", 0), ("elsewhere", 1)] {
        world.db.add_tenant_at(id, cluster, 1);
        world.db.update_instance(id, "namespace = 'tenant-owner'");
    }

    world.run(&["render"]).exits(3);

    assert_eq!(world.remote.tenant_ids(), ["elsewhere", "owner"]);
    assert_contains(&reason_for(&world, "claimant"), "tenant-owner");
}

#[test]
fn values_cannot_set_namespace_or_state() {
    let world = World::published(&["acme"]);
    let before = world.remote.tenant("acme");
    for overrides in [r#"{"namespace": "kube-system"}"#, r#"{"state": "stopped"}"#] {
        world.db.update_instance("acme", &format!("overrides = '{overrides}'"));
        world.render();
        assert_eq!(world.remote.tenant("acme"), before);
    }
}

#[test]
fn render_out_leaves_a_bad_row_out_and_says_so() {
    let world = World::migrated();
    world.db.add_tenant("acme");
    world.db.add_tenant("globex");
    world.db.update_instance("globex", "namespace = 'default'");

    world.run(&["render", "--out", "out"]).exits(3).says("globex");

    let tenants = tenants_in(&read_folder(&world.home.join("out")));
    assert_eq!(Vec::from_iter(tenants.keys()), ["acme"]);
}
