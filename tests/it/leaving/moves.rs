//! A change of cluster, with recorded replies in place of Argo CD.

use serde_json::json;

use super::{Fleet, places};
use crate::delivery::argo::{Argo, REPOSITORY, application, name_for, recorded};
use crate::support::{Authority, Daemon, assert_contains, batch, eventually_eq, is_tenant_layout, values_file};

pub struct Followed {
    pub daemon: Daemon,
    pub fleet: Fleet,
    argo: Argo,
    _authority: Authority,
}

impl Followed {
    /// With overlaps on, and everyone ready.
    pub fn start() -> Option<Self> {
        let authority = Authority::create()?;
        let (argo, certificate) = (Argo::serve(&authority, "token"), authority.certificate());
        let fleet = Fleet::new(&[
            ("argo.url", &*argo.url()),
            ("argo.ca_file", certificate.to_str().unwrap()),
            ("argo.token", "token"),
            ("argo.repo_url", REPOSITORY),
            ("argo.stuck_after", "1s"),
            ("moves.overlap", "true"),
            ("guard.max_fraction", "1"),
        ]);
        let followed = Self {
            daemon: fleet.daemon(),
            fleet,
            argo,
            _authority: authority,
        };
        followed.sync(0, "Healthy");
        eventually_eq(
            "the ready tenants",
            || followed.fleet.db.count("fleetrender.deliveries where ready"),
            6,
        );
        Some(followed)
    }

    /// The cluster has the tip, and all that runs on it has this health.
    pub fn sync(&self, cluster: u32, health: &str) {
        let tip = self.fleet.remote.tip().unwrap();
        let folder = format!("clusters/cluster-{cluster}/");
        let mut files = self.fleet.remote.paths();
        files.retain(|path| path.starts_with(&folder));
        let mut gone = Vec::from_iter(self.argo.state().applications.keys().cloned());
        gone.retain(|name| name.starts_with(&name_for(&folder)) && files.iter().all(|file| name_for(file) != *name));
        // A tenant's own Application goes with its file.
        for name in gone.iter().filter(|_| is_tenant_layout()) {
            self.argo.delete(name);
        }
        for file in &files {
            let mut synced = application(&recorded("synced"), file, &tip);
            synced["status"]["resources"] = json!([]);
            synced["status"]["health"]["status"] = health.into();
            self.argo.put(synced);
        }
    }

    /// Until the daemon has said that `a` is on its way to cluster-1, and is unwell there.
    pub fn start_a_bad_move(&self) {
        self.fleet.update("a", "cluster = 1");
        self.fleet.wait_for_places("a", "0/0 live, 1/0 live");
        self.sync(1, "Degraded");
        self.wait_for(
            "select is_stuck || ' ' || message from fleetrender.moves",
            "true Degraded",
        );
    }

    #[track_caller]
    pub fn wait_for(&self, select: &str, expected: &str) {
        eventually_eq(select, || self.fleet.db.column(select).concat(), expected);
    }

    /// At each commit that changes them.
    fn places_of_a(&self) -> Vec<String> {
        let remote = &self.fleet.remote;
        let mut all = Vec::from_iter(remote.commits().iter().map(|it| places(&remote.files_at(&it.id), "a")));
        all.dedup();
        all
    }
}

#[test]
fn the_old_place_serves_until_the_new_one_is_ready_even_if_the_old_cluster_is_dead() {
    let Some(mut followed) = Followed::start() else { return };
    let old_batch = followed.fleet.remote.file(&values_file(0, 0, "a"));
    followed.sync(0, "Degraded");
    followed.start_a_bad_move();
    assert_eq!(followed.fleet.remote.file(&values_file(0, 0, "a")), old_batch);

    followed.daemon.stop().success();
    std::fs::remove_dir_all(followed.fleet.cache_dir()).unwrap();
    followed.daemon = followed.fleet.daemon();
    let fleet = &followed.fleet;
    followed.daemon.wait_for_metric("fleetrender_stuck_moves", &[], 1.0);
    followed.daemon.wait_for_metric("fleetrender_moving_tenants", &[], 1.0);
    followed.daemon.wait_for_log("the old one stays live");
    fleet.run(&["status"]).exits(3).prints("1 move stuck");
    fleet
        .run(&["purge", "a", "--yes"])
        .exits(1)
        .says("still serves on cluster-0");
    let delivery = "select concat_ws(' ', ready, moving_from) from fleetrender.deliveries where tenant = 'a'";
    assert_eq!(fleet.db.value(delivery), "f cluster-0");

    followed.sync(1, "Healthy");
    fleet.wait_for_places("a", "0/0 leaving, 1/0 live");
    followed.wait_for(delivery, "t");
    fleet.run(&["wait", "a"]).success().prints("serving");
    assert_eq!(
        followed.places_of_a(),
        ["0/0 live", "0/0 live, 1/0 live", "0/0 leaving, 1/0 live"]
    );
    let left = "select concat_ws(' ', moved_to, is_stopped) from fleetrender.leaving";
    assert_eq!(fleet.db.value(left), "cluster-1 f");
    followed.sync(0, "Healthy");
    followed.wait_for(left, "cluster-1 t");
    assert_eq!(
        fleet
            .db
            .value("select sum(cardinality(disrupted)) from fleetrender.pushes"),
        "1"
    );
}

#[test]
fn going_back_in_mid_move_stops_the_new_place_and_never_the_old() {
    let Some(followed) = Followed::start() else { return };
    let fleet = &followed.fleet;
    let before = fleet.remote.files();
    followed.start_a_bad_move();
    fleet.update("a", "cluster = 0");
    fleet.wait_for_places("a", "0/0 live, 1/0 leaving");
    fleet.run(&["purge", "a", "--yes"]).success();
    fleet.wait_for_places("a", "0/0 live");

    assert!(
        followed
            .places_of_a()
            .iter()
            .all(|places| places.starts_with("0/0 live"))
    );
    let mut after = fleet.remote.files();
    assert_contains(
        &after.remove("clusters/cluster-1/networking-values.yaml").unwrap(),
        "tenants: {}",
    );
    assert_eq!(after, before);
}

#[test]
fn a_refused_push_at_the_end_of_an_overlap_backs_off_and_the_move_is_still_shown() {
    let Some(followed) = Followed::start() else { return };
    let fleet = &followed.fleet;
    followed.start_a_bad_move();
    let since = fleet.db.value("select since::text from fleetrender.moves");
    fleet.remote.refuse_pushes("the branch is protected");
    followed.sync(1, "Healthy");
    fleet.wait_for_slot("a second failure in a row", |slot| slot.attempts >= 2);
    assert_eq!(fleet.db.value("select since::text from fleetrender.moves"), since);

    fleet.remote.accept_pushes();
    fleet.wait_for_places("a", "0/0 leaving, 1/0 live");
}

#[test]
fn a_removal_is_applied_only_once_every_cluster_has_let_go() {
    let Some(followed) = Followed::start() else { return };
    let fleet = &followed.fleet;
    fleet.db.sql("update accounts set cluster = 1 where id in ('a', 'b')");
    fleet.wait_for_places("a", "0/0 live, 1/0 live");
    followed.sync(1, "Healthy");
    fleet.delete("a");
    fleet.wait_for_places("a", "0/0 leaving, 1/0 leaving");
    let is_gone = || fleet.run(&["wait", "a", "--gone", "--timeout=1ms"]);
    is_gone().exits(1).says("leaving");

    fleet.run(&["purge", "a", "--yes"]).success().prints("2 Namespaces");
    fleet.wait_for_places("a", "");
    followed.sync(0, "Healthy");
    followed.wait_for(
        "select application from fleetrender.deliveries where is_removal",
        &name_for(&values_file(1, 0, "a")),
    );
    is_gone().exits(1).says("its removal is");
    followed.sync(1, "Healthy");
    fleet.run(&["wait", "a", "--gone"]).success().prints("a: gone");
    fleet.run(&["wait", "typo", "--gone"]).exits(1).says("check the id");
}

#[test]
fn a_drain_is_held_and_can_be_paced() {
    let fleet = Fleet::new(&[("guard.max_disruptions", "2")]);
    fleet.db.sql("update accounts set cluster = 1");
    fleet.run(&["render"]).exits(3);
    for (moved, code) in [(4, 3), (6, 0)] {
        fleet
            .run(&["approve", "--cluster=0", "--limit=4", "--yes", "--reason=drain"])
            .success();
        fleet.run(&["render"]).exits(code);
        assert_eq!(fleet.leaving().len(), moved);
    }
    assert_eq!(fleet.places("f"), format!("0/{0} leaving, 1/{0} live", batch(1)));
    assert_eq!(
        fleet
            .db
            .count("fleetrender.changes where action = 'move' and reason = 'drain'"),
        6
    );
    fleet.age("1 hour");
    fleet.render();
    assert_eq!(
        fleet
            .remote
            .paths()
            .iter()
            .filter(|it| it.contains("cluster-0"))
            .count(),
        1
    );
}
