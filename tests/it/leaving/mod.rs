//! Graces, moves and placing against real Postgres and git. `argo_cd::leaving` has the real Argo CD.

mod answers;
mod charts;
mod grace;
mod moves;
mod placing;
mod purge;
mod survival;

use std::ops::{Deref, DerefMut};

use crate::support::{Files, Tenant, World, eventually_eq, places_in};

const TABLE: &str = "create table accounts (id text primary key, cluster int not null default 0, namespace text,
                                            state text not null default 'live', image text not null default 'v1')";
const QUERY: &str = r#"select id as tenant, cluster, namespace, state, image as "image.tag" from accounts"#;

/// The tenants `a` to `f` on cluster-0, three a batch, from a source with no `batch`. The grace is an hour.
struct Fleet(World);

impl Deref for Fleet {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl DerefMut for Fleet {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.0
    }
}

impl Fleet {
    fn new(settings: &[(&str, &str)]) -> Self {
        let mut world = World::unmigrated();
        let usual = [
            ("source.query", QUERY),
            ("removal.grace", "1h"),
            ("fleet.tenants_per_batch", "3"),
        ];
        usual
            .iter()
            .chain(settings)
            .for_each(|(key, value)| world.set(key, value));
        world.db.sql(TABLE);
        world.run(&["migrate"]).success();
        world.run(&["watch", "accounts", "--tenant-column", "id"]).success();
        let fleet = Self(world);
        fleet.insert("a b c d e f");
        fleet.render();
        fleet
    }

    fn insert(&self, ids: &str) {
        self.db.sql(&format!(
            "insert into accounts (id) select string_to_table('{ids}', ' ')"
        ));
    }

    fn delete(&self, id: &str) {
        self.db.sql(&format!("delete from accounts where id = '{id}'"));
    }

    fn update(&self, id: &str, assignments: &str) {
        self.db
            .sql(&format!("update accounts set {assignments} where id = '{id}'"));
    }

    fn places(&self, id: &str) -> String {
        places(&self.remote.files(), id)
    }

    #[track_caller]
    fn wait_for_places(&self, id: &str, expected: &str) {
        eventually_eq(&format!("the places of {id}"), || self.places(id), expected);
        self.wait_until_idle();
    }

    /// The rows of `fleetrender.leaving`, as `tenant cluster`.
    fn leaving(&self) -> Vec<String> {
        self.db
            .column("select tenant || ' ' || cluster from fleetrender.leaving order by 1")
    }

    fn holds(&self) -> Vec<String> {
        self.db
            .column("select concat_ws(' ', subject, cause, action) from fleetrender.holds order by 1")
    }

    /// As if this much time had passed.
    fn age(&self, interval: &str) {
        self.db.sql(&format!(
            "update fleetrender.departures set since = since - interval '{interval}', until = until - interval '{interval}'"
        ));
    }
}

/// Such as "0/1 leaving, 1/0 live": each cluster and batch, with the state. Its route must have the same.
fn places(files: &Files, id: &str) -> String {
    let show = |place: &Tenant| {
        let networking = &files[&format!("clusters/{}/networking-values.yaml", place.cluster)];
        let networking: serde_yaml::Value = serde_yaml::from_str(networking).unwrap();
        let state = place.entry["state"].as_str().unwrap();
        assert_eq!(networking["tenants"][id]["state"], state, "the route of {id}");
        format!(
            "{}/{} {state}",
            place.cluster.trim_start_matches("cluster-"),
            place.batch
        )
    };
    Vec::from_iter(places_in(files).remove(id).iter().flatten().map(show)).join(", ")
}
