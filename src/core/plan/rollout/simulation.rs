//! A fleet in memory: rows, git, a cluster and what the database stores of rollouts. It has no clock but `now`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::*;
use crate::core::compose::{Composer, LookedFor};
use crate::core::layout::Published;
use crate::core::plan::departures::referee::Referee;
use crate::core::plan::simulation::{GUARD, World, due_departures, store_departures};
use crate::core::plan::{Budget, Guard, Plan, plan};
use crate::core::tenant::{KeyPaths, Redaction};

pub const SOAK: Duration = Duration::from_secs(600);
pub const DEADLINE: Duration = Duration::from_secs(900);

#[derive(Clone, Debug)]
pub struct Row {
    pub cluster: u64,
    pub image: String,
    pub size: u64,
    pub is_live: bool,
    pub ring: Option<i64>,
    pub not_before: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Push {
    Lands,
    IsRefused,
    /// The worker dies before it can say so.
    LandsUnseen,
}

pub struct Fleet {
    pub rows: BTreeMap<String, Row>,
    pub world: World,
    pub settings: RolloutSettings,
    /// Each tenant's image in the cluster. An image that starts with `bad` is unwell everywhere.
    cluster: HashMap<String, String>,
    /// Whatever their images.
    pub health: HashMap<String, Health>,
    pub is_blind: bool,
    pub rollouts: Vec<Rollout>,
    pub passes: usize,
    /// With a grace, it checks each commit.
    pub referee: Option<Referee>,

    /// None for everyone.
    requests: Option<BTreeSet<String>>,
    commits: Vec<Published>,
    clocks: Clocks,
    members: HashMap<TenantId, Member>,
    trials: HashMap<TenantId, Trial>,
    hotfixes: HashMap<TenantId, (Timestamp, Vec<KeyMove>)>,
    freeze: Option<Freeze>,
    promoted: HashSet<TenantId>,
}

pub fn name(number: usize) -> String {
    format!("t{number:03}")
}

impl Fleet {
    /// All on `v1`, long ago.
    pub fn new(size: usize, waves: &[Amount]) -> Self {
        let mut world = World::new("");
        world.guard = Guard {
            max_disruptions: Budget::Unlimited,
            max_stops: Budget::Unlimited,
            ..GUARD
        };
        let mut fleet = Self {
            rows: BTreeMap::new(),
            settings: RolloutSettings {
                keys: vec!["image".into()],
                threshold: 2,
                waves: Waves::new(waves.to_vec()).unwrap(),
                soak: SOAK,
                deadline: DEADLINE,
                max_failures: Amount::Tenants(0),
                on_failure: OnFailure::Halt,
                has_gate: false,
            },
            cluster: HashMap::new(),
            health: HashMap::new(),
            is_blind: false,
            rollouts: Vec::new(),
            passes: 0,
            referee: None,
            requests: None,
            commits: Vec::new(),
            clocks: new_clocks(world.facts.now),
            members: HashMap::new(),
            trials: HashMap::new(),
            hotfixes: HashMap::new(),
            freeze: None,
            promoted: HashSet::new(),
            world,
        };
        (0..size).for_each(|number| fleet.sign_up(&name(number), "v1"));
        fleet.work();
        fleet
    }

    pub fn now(&self) -> Timestamp {
        self.world.facts.now
    }

    pub fn latest(&self) -> &Rollout {
        self.rollouts.last().unwrap()
    }

    pub fn open(&self) -> Option<&Rollout> {
        self.rollouts.last().filter(|it| it.status.is_open())
    }

    pub fn published(&self, tenant: &str, key: &str) -> Option<String> {
        let mut lines = self.world.git.tenants().get(tenant)?.values().next()?.body().lines();
        let value = lines.find_map(|line| line.trim().strip_prefix(key)?.strip_prefix(": "))?;
        Some(value.replace('"', ""))
    }

    /// The tenants that git gives this image.
    pub fn with(&self, image: &str) -> Vec<String> {
        let has_it = |tenant: &&String| self.published(tenant, "image").as_deref() == Some(image);
        self.rows.keys().filter(has_it).cloned().collect()
    }

    pub fn sign_up(&mut self, tenant: &str, image: &str) {
        let row = Row {
            cluster: 0,
            image: image.into(),
            size: 1,
            is_live: true,
            ring: None,
            not_before: None,
        };
        self.rows.insert(tenant.into(), row);
        self.request(tenant);
    }

    pub fn delete(&mut self, tenant: &str) {
        self.rows.remove(tenant);
        self.request(tenant);
    }

    pub fn write(&mut self, tenant: &str, edit: impl FnOnce(&mut Row)) {
        edit(self.rows.get_mut(tenant).unwrap());
        self.request(tenant);
    }

    pub fn set_image(&mut self, tenant: &str, image: &str) {
        self.write(tenant, |row| row.image = image.into());
    }

    pub fn upgrade(&mut self, image: &str) {
        for tenant in Vec::from_iter(self.rows.keys().cloned()) {
            self.set_image(&tenant, image);
        }
    }

    fn request(&mut self, tenant: &str) {
        self.requests.iter_mut().for_each(|it| _ = it.insert(tenant.into()));
    }

    /// Nothing is remembered but what the database and git have.
    pub fn restart(&mut self) {
        self.requests = None;
    }

    /// Passes and looks, until there is nothing to do but wait. The cluster syncs at once.
    pub fn work(&mut self) {
        for _ in 0..10 {
            self.pass(Push::Lands);
            self.sync();
            self.look();
            if self.requests.as_ref().is_some_and(BTreeSet::is_empty) {
                return;
            }
        }
        panic!("the passes never end: {:?}", self.rollouts.last());
    }

    pub fn wait(&mut self, duration: Duration) {
        self.world.facts.now += duration;
        self.work();
    }

    pub fn sync(&mut self) {
        let image = |tenant: &String| Some((tenant.clone(), self.published(tenant, "image")?));
        self.cluster = self.rows.keys().filter_map(image).collect();
    }

    /// Makes one if anything is asked for or due. Returns whether it did.
    pub fn pass(&mut self, push: Push) -> bool {
        let deferrals = self.world.facts.waiting.deferrals().iter();
        let due = deferrals.filter(|(_, it)| it.until.is_some_and(|until| until <= self.now()));
        let due = due.map(|(tenant, _)| tenant.as_str().to_owned());
        for tenant in Vec::from_iter(due.chain(due_departures(&self.world.facts))) {
            self.request(&tenant);
        }
        if self.requests.as_ref().is_some_and(BTreeSet::is_empty) {
            return false;
        }
        self.passes += 1;
        let mut plan = self.plan();
        if plan.needs_everyone {
            self.requests = None;
            plan = self.plan();
        }
        self.store(&plan.rollouts);
        store_departures(&mut self.world.facts, &plan.departures, false);
        let push = if plan.has_nothing_to_commit() {
            Push::Lands
        } else {
            push
        };
        match push {
            Push::IsRefused => {}
            Push::LandsUnseen => self.world.git.apply(plan.edits(&self.world.git), HashMap::new()),
            Push::Lands => {
                self.world.carry_out(&plan);
                self.settle(&plan.rollouts.reverted);
            }
        }
        if let Some((referee, before)) = self.referee.as_mut().zip(self.commits.last()) {
            referee.check(before, &self.world, &plan);
        }
        self.commits.push(self.world.git.clone());
        self.requests = (push == Push::Lands).then(BTreeSet::new);
        true
    }

    fn plan(&mut self) -> Plan {
        let is_read = |tenant: &str| self.requests.as_ref().is_none_or(|it| it.contains(tenant));
        let rows = self.rows.iter().filter(|(tenant, _)| is_read(tenant));
        let rows = Vec::from_iter(rows.map(|(tenant, row)| row_json(tenant, row)));
        let looked_for = match &self.requests {
            Some(tenants) => LookedFor::Tenants(tenants.iter().map(|it| TenantId::new(it)).collect()),
            None => LookedFor::Everyone,
        };
        let mut wanted = Composer::default()
            .compose_all(&rows, &looked_for, &self.world.git)
            .unwrap();
        wanted.drop_unchanged(&self.world.git);

        let mut members = self.members.clone();
        members.retain(|tenant, _| is_read(tenant.as_str()));
        let recall = |(tenant, member): (&TenantId, &Member)| {
            let commit: usize = member.recall.as_ref()?.commit.parse().unwrap();
            Some((tenant.clone(), self.commits[commit].entry(tenant)?.clone()))
        };
        let recent = self
            .hotfixes
            .iter()
            .filter(|(_, (at, _))| *at + self.world.guard.window > self.now());
        let unwell = self
            .rows
            .keys()
            .filter(|it| matches!(self.health_in_cluster(it), Health::Unwell(_)));
        self.world.facts.rollouts = Some(RolloutFacts {
            settings: self.settings.clone(),
            patterns: self.settings.keys.clone(),
            keys: KeyPaths::new(&self.settings.keys).unwrap(),
            schema: None,
            redaction: Redaction::default(),
            latest: self.rollouts.last().cloned(),
            recalled: members.iter().filter_map(recall).collect(),
            members,
            hotfixes: recent
                .map(|(tenant, (_, keys))| (tenant.clone(), keys.clone()))
                .collect(),
            freeze: self.freeze,
            promoted: self.promoted.clone(),
            steered_by: None,
            unwell: unwell.map(|tenant| TenantId::new(tenant)).collect(),
            last_commit: self.commits.len().checked_sub(1).map(|it| it.to_string().into()),
        });
        plan(&self.world.git, wanted, &self.world.facts, &self.world.guard)
    }

    fn store(&mut self, update: &RolloutUpdate) {
        for rollout in &update.rollouts {
            if self.rollouts.pop_if(|it| it.id == rollout.id).is_none() {
                self.clocks = new_clocks(self.now());
            }
            self.rollouts.push(rollout.clone());
        }
        for (tenant, member) in &update.members {
            let stored = self.members.get(tenant).filter(|it| it.rollout == member.rollout);
            let member = Member {
                has_failed: stored.is_some_and(|it| it.has_failed),
                is_accepted: stored.is_some_and(|it| it.is_accepted),
                ..member.clone()
            };
            if !member.is_published {
                self.trials.remove(tenant);
            }
            self.members.insert(tenant.clone(), member);
        }
        self.members.retain(|tenant, _| !update.dropped.contains(tenant));
        for (tenant, keys) in &update.hotfixes {
            self.hotfixes.insert(tenant.clone(), (self.now(), keys.clone()));
        }
    }

    fn settle(&mut self, reverted: &[TenantId]) {
        for tenant in reverted {
            let member = self.members.get_mut(tenant).unwrap();
            if member.stage == Stage::Released {
                (member.stage, member.is_published) = (Stage::Waiting, false);
                self.rollouts.last_mut().unwrap().released -= 1;
            }
        }
        self.promoted.clear();
        let now = self.now();
        for (tenant, member) in &mut self.members {
            if member.stage == Stage::Released && !std::mem::replace(&mut member.is_published, true) {
                let trial = Trial {
                    tenant: tenant.clone(),
                    cohort: member.cohort,
                    wave: member.wave.unwrap_or_default(),
                    published_at: now,
                    has_been_well: false,
                    is_unwell: false,
                    is_witness: member.is_witness,
                    failure: None,
                };
                self.trials.insert(tenant.clone(), trial);
                if self.rollouts.last().is_some_and(|it| it.id == member.rollout) {
                    self.clocks.well_since = None;
                }
            }
        }
    }

    fn health_in_cluster(&self, tenant: &str) -> Health {
        match self.cluster.get(tenant) {
            _ if self.published(tenant, "state").as_deref() != Some("live") => Health::Stopped,
            image if image != self.published(tenant, "image").as_ref() => Health::Settling("not applied".into()),
            Some(image) if image.starts_with("bad") => Health::Unwell("Degraded".into()),
            _ => self.health.get(tenant).cloned().unwrap_or(Health::Well),
        }
    }

    /// As the tracker does, it asks for a pass for each moving tenant whose new place is well.
    fn report_moves(&mut self) {
        let is_moving = |tenant: &&String| {
            let entry = self.world.git.tenants().get(tenant.as_str());
            entry.is_some_and(|it| it.placements().iter().any(|it| it.is_moving_away()))
        };
        let moving = self.rows.keys().filter(is_moving);
        let ready = moving.filter(|it| !self.is_blind && matches!(self.health_in_cluster(it), Health::Well));
        for tenant in Vec::from_iter(ready.cloned()) {
            self.referee.as_mut().unwrap().report_healthy(&mut self.world, &tenant);
            self.request(&tenant);
        }
    }

    pub fn look(&mut self) {
        self.report_moves();
        let Some(rollout) = self.open().filter(|it| it.status != Status::Reverted).cloned() else {
            return;
        };
        let own = || self.members.iter().filter(|(_, it)| it.rollout == rollout.id);
        let released = || own().filter(|(_, it)| it.stage == Stage::Released);
        let on_trial = own().filter(|(_, it)| it.is_published && it.is_witness && !it.has_failed);
        let health = |tenant: &TenantId, member: &Member| match member.stage {
            Stage::Left => Health::Withdrawn,
            _ => self.health_in_cluster(tenant.as_str()),
        };
        let trials = on_trial.map(|(tenant, member)| (self.trials[tenant].clone(), health(tenant, member)));
        let evidence = Evidence {
            now: self.now(),
            blindness: self.is_blind.then(|| Blindness {
                reason: "Argo CD can't be seen".into(),
                since: self.now(),
            }),
            trials: trials.collect(),
            failures: own().filter(|(_, it)| it.has_failed && !it.is_accepted).count() as u64,
            awaits_push: released().any(|(_, it)| !it.is_published),
            goes_by_time_alone: false,
        };
        let verdict = judge(&rollout, &self.clocks, evidence, &self.settings);
        if verdict.needs_pass(&rollout, self.freeze) {
            self.requests = None;
        }
        for trial in verdict.trials {
            let member = self.members.get_mut(&trial.tenant).unwrap();
            (member.is_witness, member.has_failed) = (trial.is_witness, trial.failure.is_some());
            self.trials.insert(trial.tenant.clone(), trial);
        }
        self.clocks = verdict.clocks;
        let stored = self.rollouts.last_mut().unwrap();
        stored.cohort = verdict.cohort;
        (stored.status, stored.is_wave_due, stored.message) = (verdict.status, verdict.is_wave_due, verdict.message);
    }
}

/// The commands, as `fleetrender.steer_rollout` has them.
impl Fleet {
    fn steer(&mut self) -> Option<&mut Rollout> {
        self.requests = None;
        self.rollouts.last_mut().filter(|it| it.status.is_open())
    }

    pub fn pause(&mut self) {
        self.freeze = Some(Freeze { until: None });
        self.members.values_mut().for_each(|it| it.is_promoted = false);
        self.promoted.clear();
        if let Some(open) = self.steer() {
            open.promotion = None;
        }
    }

    pub fn resume(&mut self) {
        let has_failed = self.open().is_some_and(|it| it.status.has_failed());
        if self.freeze.take().is_none() && !has_failed {
            self.members.retain(|_, it| it.stage != Stage::Barred);
        }
        let Some(open) = self.steer().filter(|it| it.status.has_failed()) else {
            return;
        };
        if open.status == Status::Reverted && open.released < open.past_waves.iter().sum() {
            (open.past_waves, open.step) = (Vec::new(), 0);
        }
        open.status = Status::Running;
        self.clocks.well_since = None;
        self.members.values_mut().for_each(|it| it.is_accepted = it.has_failed);
    }

    pub fn promote(&mut self, promotion: Promotion) {
        if let Some(open) = self.steer().filter(|it| it.status == Status::Running) {
            open.promotion = Some(promotion);
        }
    }

    pub fn promote_tenant(&mut self, tenant: &str) {
        self.steer();
        self.promoted.insert(TenantId::new(tenant));
    }

    pub fn revert(&mut self) {
        self.promoted.clear();
        if let Some(open) = self.steer() {
            (open.status, open.is_wave_due, open.promotion) = (Status::Reverted, false, None);
        }
    }
}

fn new_clocks(now: Timestamp) -> Clocks {
    Clocks {
        well_since: None,
        blind_since: None,
        sighted_at: None,
        progressed_at: now,
    }
}

fn row_json(tenant: &str, row: &Row) -> String {
    let row = json!({
        "tenant": tenant,
        "cluster": row.cluster,
        "batch": 0,
        "state": if row.is_live { "live" } else { "stopped" },
        "image": row.image,
        "size": row.size,
        "fleetrender.ring": row.ring,
        "fleetrender.not_before": row.not_before,
    });
    row.to_string()
}
