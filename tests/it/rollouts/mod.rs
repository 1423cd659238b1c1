//! Rollouts against real Postgres and git. `argo_cd::rollouts` has the real Argo CD, and the rules have their own tests.

mod answers;
mod commands;
mod entries;
mod gate;
mod health;
mod settings;
mod survival;
mod waves;

use std::ops::{Deref, DerefMut};

use crate::support::{Output, World, eventually, eventually_eq, tenants_in};

const TABLES: &str = "
    create table accounts (id text primary key, batch int not null, state text not null default 'live',
                           image text not null default 'v1', size int not null default 1, extra jsonb,
                           ring int, not_before timestamptz);
    create table unwell (tenant text)";

const QUERY: &str = r#"
    select id as tenant, 0 as cluster, batch, state, image as "image.tag", size, extra as values,
           ring as "fleetrender.ring", not_before as "fleetrender.not_before" from accounts"#;

const BATCH_0: &str = "clusters/cluster-0/batch-0-values.yaml";

/// Whoever is in the table is unwell.
const GATE: (&str, &str) = ("rollout.gate", "select tenant from unwell");

/// Tenants `t00`, `t01`, ... on the image `v1`, ten a batch. Waves bring it to 1, 4, 10 and all, and soak for an hour.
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
        Self::in_world(World::unmigrated(), 20, settings)
    }

    fn in_world(mut world: World, size: u32, settings: &[(&str, &str)]) -> Self {
        let usual = [
            ("source.query", QUERY),
            ("rollout.keys", "image"),
            ("rollout.threshold", "2"),
            ("rollout.waves", "1, 4, 10, 100%"),
            ("rollout.soak", "1h"),
        ];
        usual
            .iter()
            .chain(settings)
            .for_each(|(key, value)| world.set(key, value));
        world.db.sql(TABLES);
        world.db.sql(&format!(
            "insert into accounts select 't' || to_char(n, 'FM999900'), n / 10 from generate_series(0, {size} - 1) n"
        ));
        world.run(&["migrate"]).success();
        world.run(&["watch", "accounts", "--tenant-column", "id"]).success();
        world.render();
        Self(world)
    }

    /// With the first wave of `v2` published, and no daemon.
    fn rolling_out(settings: &[(&str, &str)]) -> Self {
        let fleet = Self::new(settings);
        fleet.upgrade("v2");
        fleet.render();
        assert_eq!(fleet.with("v2").len(), 1);
        fleet
    }

    fn upgrade(&self, image: &str) {
        self.update("true", &format!("image = '{image}'"));
    }

    fn update(&self, condition: &str, assignments: &str) {
        self.db
            .sql(&format!("update accounts set {assignments} where {condition}"));
    }

    fn with(&self, image: &str) -> Vec<String> {
        self.with_at("main", image)
    }

    fn with_at(&self, revision: &str, image: &str) -> Vec<String> {
        let tenants = tenants_in(&self.remote.files_at(revision)).into_iter();
        tenants
            .filter(|(_, it)| it.entry["image"]["tag"] == image)
            .map(|(id, _)| id)
            .collect()
    }

    /// How many have the image, at each commit that changes that.
    fn counts(&self, image: &str) -> Vec<usize> {
        let commits = self.remote.commits();
        let mut counts = Vec::from_iter(commits.iter().map(|commit| self.with_at(&commit.id, image).len()));
        counts.dedup();
        counts
    }

    #[track_caller]
    fn wait_for_count(&self, image: &str, tenants: usize) {
        eventually_eq(&format!("the tenants on {image}"), || self.with(image).len(), tenants);
    }

    /// The latest one, as `status wave/waves released/tenants failed`.
    fn rollout(&self) -> String {
        self.db.value(
            "select coalesce((select format('%s %s/%s %s/%s %s', status, wave, waves, released, tenants, failed)
                              from fleetrender.rollouts order by id desc limit 1), 'none')",
        )
    }

    #[track_caller]
    fn wait_for_rollout(&self, expected: &str) {
        eventually_eq("the rollout", || self.rollout(), expected);
    }

    #[track_caller]
    fn wait_for_message(&self, words: &str) {
        let look = || {
            self.db
                .column("select message from fleetrender.rollouts order by id desc limit 1")
        };
        eventually(words, look, |message| message.concat().contains(words));
    }

    #[track_caller]
    fn steer(&self, arguments: &[&str]) -> Output {
        self.run(&[&["rollout"], arguments].concat())
    }

    /// As if this much time had passed since the last wave.
    fn age(&self, interval: &str) {
        self.db.sql(&format!(
            "select from fleetrender.rollout_control for update;
             update fleetrender.rollout_states set well_since = well_since - interval '{interval}', sighted_at = sighted_at - interval '{interval}';
             update fleetrender.rollout_tenants set published_at = published_at - interval '{interval}';
             update fleetrender.published set published_at = published_at - interval '{interval}'"
        ));
    }

    /// Without a daemon.
    fn next_wave(&self) {
        self.age("1 hour");
        self.render();
    }

    fn mark_unwell(&self, tenants: &[String]) {
        self.db.sql(&format!(
            "insert into unwell select unnest('{{{}}}'::text[])",
            tenants.join(",")
        ));
    }
}
