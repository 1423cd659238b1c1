//! What the demo does to its fleet.

pub struct Step {
    pub title: &'static str,
    pub sql: &'static str,
}

pub const CHANGES: [Step; 5] = [
    Step {
        title: "A customer signs up",
        sql: "\
insert into groudon.tenants (id, name) values ('acme', 'Acme');
insert into groudon.tenant_databases (tenant_id, host, name, secret_ref)
  values ('acme', 'db-0.prod.internal', 'honcho_acme', 'tenants/acme');
insert into groudon.honcho_instances (tenant_id, version_id) values ('acme', '2.4.1');
select groudon.allocate('acme');",
    },
    Step {
        title: "It is upgraded",
        sql: "update groudon.honcho_instances set version_id = '2.10' where tenant_id = 'acme';",
    },
    Step {
        title: "It is stopped",
        sql: "update groudon.honcho_instances set status = 'stopped' where tenant_id = 'acme';",
    },
    Step {
        title: "It is deleted, and so kept for its grace",
        sql: "delete from groudon.tenants where id = 'acme';",
    },
    Step {
        title: "It is purged",
        sql: "select fleetrender.purge('acme');",
    },
];

pub const ACCIDENT: Step = Step {
    title: "Somebody forgets a WHERE",
    sql: "update groudon.tenant_batch_allocations set is_allocated = false;",
};

pub const REPAIR: Step = Step {
    title: "The rows are put right",
    sql: "update groudon.tenant_batch_allocations set is_allocated = true;",
};

pub const GOOD_VERSION: Step = Step {
    title: "The whole fleet gets a new version",
    sql: "\
insert into groudon.honcho_versions values ('2.11', 'ghcr.io/plastic-labs/honcho', '2.11');
update groudon.honcho_instances set version_id = '2.11';",
};

pub const BAD_VERSION: Step = Step {
    title: "The next version is bad, and the tenants that get it report errors",
    sql: "\
insert into groudon.honcho_versions values ('2.12', 'ghcr.io/plastic-labs/honcho', '2.12');
update groudon.honcho_instances set version_id = '2.12';",
};

/// Stands for monitoring. A view, so that the errors come with the wave and go with the way back.
pub const MONITORING: &str = r#"
create view errors as
select tenant from fleetrender.changes bad
where keys @> '[{"to": "\"2.12\""}]'
  and not exists (select from fleetrender.changes later
                  where later.tenant = bad.tenant and later.commit_number > bad.commit_number and later.keys @> '[{"key": "image.tag"}]')"#;

pub const WAY_BACK: Step = Step {
    title: "The rows go back",
    sql: "update groudon.honcho_instances set version_id = '2.11';",
};
