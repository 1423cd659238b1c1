//! The status page.

mod browser;
mod search;
mod truth;

use crate::support::{World, assert_contains, assert_lacks, free_port, http_request, quoted};

const HOSTILE: &str = "\"><img src=x onerror=alert(1)>`";
const ESCAPED: &str = "&quot;&gt;&lt;img src=x onerror=alert(1)&gt;`";
const HOSTILE_SEARCH: &str = "/?tenant=%22%3E%3Cimg+src%3Dx+onerror%3Dalert%281%29%3E%60";

/// The HTML of the section with this id.
#[track_caller]
fn section(page: &str, id: &str) -> String {
    let found = page
        .split("<section")
        .find(|it| it.split('>').next().unwrap().contains(&format!("id=\"{id}\"")));
    let section = found.unwrap_or_else(|| panic!("no section {id} in:\n{page}"));
    section.split_once("</section>").unwrap().0.to_owned()
}

fn links(html: &str) -> Vec<&str> {
    Vec::from_iter(
        html.split("href=\"")
            .skip(1)
            .map(|rest| rest.split_once('"').unwrap().0),
    )
}

/// Its id makes no namespace, so it is held with a reason that quotes the id.
fn add_hostile_tenant(world: &World) {
    world.db.add_tenant(HOSTILE);
    world.wait_for_slot("a hold", |slot| slot.held > 0);
}

#[test]
fn it_shows_the_queue_holds_passes_and_the_grid_and_keeps_text_as_text() {
    let world = World::migrated();
    world.db.add_tenant("acme");
    world.db.add_tenant_at("bolt", 3, 7);
    let daemon = world.daemon();
    let page = daemon.get("/");
    assert_eq!(
        (page.status, page.content_type.as_str()),
        (200, "text/html; charset=utf-8")
    );
    let commit = world.remote.tip().unwrap();
    for part in [
        "All is well",
        "2 tenants on 2 clusters",
        "helm_render",
        &commit,
        "cluster-3",
        "batch 7: 1 tenant",
    ] {
        assert_contains(&page.body, part);
    }
    for outside in ["http://", "https://", " src=", "@import"] {
        assert_lacks(&page.body, outside);
    }
    assert_contains(
        &daemon.get("/?tenant=+bolt").body,
        "published as live in clusters/cluster-3/batch-7-values.yaml",
    );

    add_hostile_tenant(&world);
    world
        .db
        .update_instance("bolt", &format!("namespace = {}", quoted(HOSTILE)));
    world.wait_for_slot("both holds", |slot| slot.held == 2);
    let page = daemon.get(HOSTILE_SEARCH).body;
    for part in [
        "Needs attention",
        "held for a bad row",
        ESCAPED,
        &HOSTILE_SEARCH[1..],
        "batch 7: 1 tenant, 1 held",
    ] {
        assert_contains(&page, part);
    }
    assert_lacks(&page, "<img");
    assert_eq!(daemon.get("/?tenant=%00%ff").status, 200);
    assert_eq!(http_request(&daemon.address(), "POST / HTTP/1.0\r\n\r\n").status, 405);

    world.remote.refuse_pushes(HOSTILE);
    world.db.update_instance("acme", "status = 'stopped'");
    world.wait_for_slot("a failure", |slot| slot.attempts > 0);
    let page = daemon.get("/").body;
    assert_contains(&page, "<h2>Failing</h2>");
    assert_lacks(&page, "<img");
}

#[test]
fn only_localhost_sees_it_unless_the_setting_says_otherwise() {
    let world = World::migrated();
    for (audience, local, by_name) in [("", 200, 403), ("anyone", 200, 200), ("off", 404, 404)] {
        let daemon = world.replica(audience).set("http.page", audience).daemon();
        let named = http_request(&daemon.address(), "GET / HTTP/1.0\r\nHost: fleet.example\r\n\r\n");
        assert_eq!(
            (daemon.get("/").status, named.status),
            (local, by_name),
            "http.page: {audience}"
        );
        assert_eq!(daemon.get("/metrics").status, 200);
    }
}

#[test]
fn without_the_database_it_says_so() {
    let mut world = World::unmigrated();
    world.set(
        "database.url",
        &format!("postgres://nobody:hush@127.0.0.1:{}/none", free_port()),
    );
    let page = world.fleetrender(&["run"]).daemon().get("/");
    assert_eq!(page.status, 503);
    assert_contains(&page.body, "cannot connect to Postgres");
    assert_lacks(&page.body, "hush");
}
