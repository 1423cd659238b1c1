//! For the model tests. It judges each commit by the commits before it and by what people did, and not by the clocks.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::core::layout::Published;
use crate::core::plan::Plan;
use crate::core::plan::simulation::World;
use crate::core::tenant::{Entry, Namespace, Placement, TenantId};

pub struct Referee {
    grace: Duration,
    overlap: bool,
    leaving_since: HashMap<Namespace, Timestamp>,
    purged: HashSet<Namespace>,
    /// The placement of each tenant that Argo CD last called healthy.
    healthy: HashMap<TenantId, Placement>,
    /// How many graces have run out, and how many overlaps have ended. They show that the checks can fail.
    pub expired: u64,
    pub switched: u64,
}

impl Referee {
    pub fn new(world: &World) -> Self {
        Self {
            grace: world.facts.places.grace,
            overlap: world.facts.places.overlap,
            leaving_since: HashMap::new(),
            purged: HashSet::new(),
            healthy: HashMap::new(),
            expired: 0,
            switched: 0,
        }
    }

    pub fn purge(&mut self, world: &mut World, tenant: &str) {
        self.purged.extend(world.purge(tenant));
    }

    pub fn report_healthy(&mut self, world: &mut World, tenant: &str) {
        world.report_healthy(tenant);
        if let Some((tenant, entry)) = world.git.tenants().get_key_value(tenant) {
            self.healthy.insert(tenant.clone(), entry.main().clone());
        }
    }

    /// Call it once the plan's commit has landed.
    pub fn check(&mut self, before: &Published, after: &World, plan: &Plan) {
        let now = after.facts.now;
        let mut owners: HashMap<&Namespace, &TenantId> = HashMap::new();
        for (tenant, entry) in after.git.tenants() {
            for namespace in entry.namespaces() {
                assert_eq!(owners.insert(namespace, tenant), None, "{tenant} shares {namespace}");
            }
        }
        let is_approved = |tenant: &TenantId| plan.changes.iter().any(|it| it.tenant == *tenant && it.is_approved);

        for (tenant, old) in before.tenants() {
            let new = after.git.entry(tenant);
            for namespace in old.namespaces() {
                let is_renamed = new.is_some_and(|it| it.on(&namespace.cluster).is_some());
                let has_expired = self
                    .leaving_since
                    .get(namespace)
                    .is_some_and(|since| *since + self.grace <= now);
                match owners.get(namespace) {
                    Some(owner) if *owner == tenant => {}
                    Some(heir) => {
                        let is_in_grace = self.leaving_since.contains_key(namespace) && !is_renamed;
                        assert!(!is_in_grace, "{heir} took {namespace} in its grace");
                        assert!(
                            is_approved(tenant) && is_approved(heir),
                            "{heir} took {namespace} unasked"
                        );
                    }
                    None if has_expired && !is_renamed => self.expired += 1,
                    None => assert!(
                        if is_renamed {
                            is_approved(tenant)
                        } else {
                            self.purged.contains(namespace)
                        },
                        "{namespace} of {tenant} has left the files early"
                    ),
                }
            }
            if let Some(new) = new.filter(|new| self.overlap && new.is_live()) {
                self.check_overlap(tenant, old, new);
            }
        }

        let placements = after.git.tenants().values().flat_map(Entry::placements);
        let leaving = HashSet::<_>::from_iter(placements.filter(|it| it.is_leaving()).map(|it| &it.place.namespace));
        self.leaving_since.retain(|namespace, _| leaving.contains(namespace));
        self.purged.retain(|namespace| leaving.contains(namespace));
        for namespace in leaving {
            self.leaving_since.entry(namespace.clone()).or_insert(now);
        }
    }

    fn check_overlap(&mut self, tenant: &TenantId, old: &Entry, new: &Entry) {
        for was_live in old.placements().iter().filter(|it| it.is_live()) {
            if new.on(was_live.place.cluster()).is_some_and(Placement::is_leaving) {
                assert_eq!(
                    self.healthy.get(tenant),
                    Some(new.main()),
                    "{tenant} was stopped before it was ready"
                );
                self.switched += 1;
            }
        }
    }
}
