//! Judging by Argo CD, against recorded replies. With batches, all the tenants share one Application.

use serde_json::{Value, json};

use super::{BATCH_0, Fleet};
use crate::delivery::argo::{Argo, REPOSITORY, application, recorded};
use crate::support::{Authority, Daemon, World, eventually_eq, is_tenant_layout, values_file};

const NETWORKING: &str = "clusters/cluster-0/networking-values.yaml";

struct Followed {
    daemon: Daemon,
    fleet: Fleet,
    argo: Argo,
    _authority: Authority,
}

impl Followed {
    /// Ten tenants, all applied, and healthy but for those that are given.
    fn start(unwell: &[(&str, &str)]) -> Option<Self> {
        let authority = Authority::create()?;
        let (argo, certificate) = (Argo::serve(&authority, "token"), authority.certificate());
        let settings = [
            ("argo.url", &*argo.url()),
            ("argo.ca_file", certificate.to_str().unwrap()),
            ("argo.token", "token"),
            ("argo.repo_url", REPOSITORY),
            ("rollout.soak", "1s"),
        ];
        let fleet = Fleet::in_world(World::unmigrated(), 10, &settings);
        let followed = Self {
            daemon: fleet.daemon(),
            fleet,
            argo,
            _authority: authority,
        };
        followed.sync(unwell);
        let applied = || {
            followed
                .fleet
                .db
                .count("fleetrender.deliveries where status = 'applied'")
        };
        eventually_eq("the applied tenants", applied, 10);
        Some(followed)
    }

    fn batch(&self, unwell: &[(&str, &str)]) -> Value {
        let mut batch = application(&recorded("synced"), BATCH_0, &self.fleet.remote.tip().unwrap());
        let deployment = |id: String| {
            let health = unwell
                .iter()
                .find(|(it, _)| *it == id)
                .map_or("Healthy", |(_, health)| health);
            json!({"kind": "Deployment", "name": "api", "namespace": format!("tenant-{id}"), "health": {"status": health}})
        };
        batch["status"]["resources"] = self.fleet.remote.tenant_ids().into_iter().map(deployment).collect();
        batch["status"]["health"]["status"] = unwell.first().map_or("Healthy", |(_, health)| health).into();
        batch
    }

    /// Argo CD has the tip, and these tenants have this health.
    fn sync(&self, unwell: &[(&str, &str)]) {
        self.argo.put(application(
            &recorded("synced"),
            NETWORKING,
            &self.fleet.remote.tip().unwrap(),
        ));
        if !is_tenant_layout() {
            return self.argo.put(self.batch(unwell));
        }
        let (batch, tip) = (self.batch(unwell), self.fleet.remote.tip().unwrap());
        for deployment in batch["status"]["resources"].as_array().unwrap() {
            let id = deployment["namespace"].as_str().unwrap().trim_start_matches("tenant-");
            let mut own = application(&recorded("synced"), &values_file(0, 0, id), &tip);
            own["status"]["resources"] = json!([deployment]);
            own["status"]["health"] = deployment["health"].clone();
            self.argo.put(own);
        }
    }

    /// Returns the first wave's tenant.
    fn upgrade(&self) -> String {
        self.fleet.upgrade("v2");
        self.fleet.wait_for_message("wave 1 waits for 1 tenant to be healthy");
        self.fleet.with("v2").remove(0)
    }
}

#[test]
fn trap_1_an_application_that_is_healthy_at_an_older_commit_passes_nothing() {
    let Some(followed) = Followed::start(&[]) else { return };
    followed.upgrade();
    followed.fleet.age("1 hour");
    followed.fleet.wait_for_rollout("halted 1/3 1/10 1");
    followed
        .fleet
        .steer(&["status"])
        .exits(3)
        .prints("Argo CD has not seen the commit");
    followed
        .daemon
        .wait_for_metric("fleetrender_rollout_status", &[("status", "halted")], 1.0);
    followed
        .daemon
        .wait_for_metric("fleetrender_rollout_tenants", &[("stage", "waiting")], 9.0);
}

#[test]
fn a_sick_neighbour_neither_condemns_nor_excuses() {
    let sick = ("t03", "Degraded");
    let Some(followed) = Followed::start(&[sick]) else {
        return;
    };
    let (fleet, canary) = (&followed.fleet, followed.upgrade());
    assert_ne!(canary, "t03");
    followed.sync(&[sick]);
    fleet.wait_for_message("wave 2 waits for 3 tenants");

    let second = fleet.with("v2").into_iter().find(|it| *it != canary).unwrap();
    followed.sync(&[sick, (&second, "Degraded")]);
    fleet.wait_for_message(&format!("wave 2 waits for 1 tenant to be healthy, such as {second}"));
    fleet.age("1 hour");
    fleet.wait_for_rollout("halted 2/3 4/10 1");
    assert_eq!(
        fleet.steer(&["status", "--json"]).json()["failures"][0]["tenant"],
        second
    );
}

#[test]
fn traps_5_and_9_in_an_earlier_wave_progressing_is_no_failure_and_degraded_is() {
    let Some(followed) = Followed::start(&[]) else { return };
    let (fleet, canary) = (&followed.fleet, followed.upgrade());
    followed.sync(&[]);
    fleet.wait_for_message("wave 2 waits");
    followed.sync(&[(&canary, "Progressing")]);
    fleet.wait_for_message("wave 3 waits");
    followed.sync(&[(&canary, "Degraded")]);
    fleet.wait_for_rollout("halted 3/3 10/10 1");
    fleet
        .steer(&["status"])
        .prints("unwell after it had been healthy: Deployment");
}

#[test]
fn a_neighbours_refused_object_fails_nobody_and_ones_own_does() {
    let Some(followed) = Followed::start(&[]) else { return };
    let (fleet, canary) = (&followed.fleet, followed.upgrade());
    let refuse = |tenant: &str| {
        let mut batch = application(&recorded("refused"), BATCH_0, &fleet.remote.tip().unwrap());
        let object = json!({"kind": "Deployment", "namespace": format!("tenant-{tenant}"), "name": "api", "status": "SyncFailed", "message": tenant});
        batch["status"]["operationState"]["syncResult"]["resources"] = json!([object]);
        followed.argo.put(batch);
        fleet.wait_for_message(&format!(": {tenant}"));
        fleet.age("1 hour");
    };
    refuse("neighbour");
    fleet.wait_for_message("wave 2 waits for 1 tenant");
    assert_eq!(fleet.rollout(), "running 2/4 2/10 0");
    refuse(&fleet.with("v2").into_iter().find(|it| *it != canary).unwrap());
    fleet.wait_for_rollout("halted 2/4 2/10 1");
}

#[test]
fn trap_10_while_argo_cd_is_out_of_sight_nothing_passes_or_fails() {
    let Some(followed) = Followed::start(&[]) else { return };
    let fleet = &followed.fleet;
    followed.upgrade();
    followed.argo.state().token = "another".into();
    followed.argo.state().streams.clear();
    fleet.wait_for_message("Argo CD can't be seen");
    fleet.age("1 hour");
    fleet.steer(&["wait", "--timeout=1s"]).exits(1).says("gave up");
    assert_eq!(fleet.rollout(), "paused 1/3 1/10 0");

    followed.argo.state().token = "token".into();
    fleet.wait_for_rollout("running 1/3 1/10 0");
    followed.sync(&[]);
    fleet.wait_for_rollout("running 2/3 4/10 0");
}
