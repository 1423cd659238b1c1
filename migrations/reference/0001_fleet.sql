-- The reference fleet: five tables, and the view that the default source.query reads.

create schema groudon;

create table groudon.tenants (
    id   text primary key,
    name text not null default ''
);

create table groudon.honcho_versions (
    id               text primary key,
    image_repository text not null,
    image_tag        text not null
);

create table groudon.tenant_databases (
    tenant_id  text primary key references groudon.tenants on delete cascade,
    host       text not null,
    port       integer not null default 5432,
    name       text not null,
    secret_ref text not null -- the name of a secret, never the secret
);

create table groudon.honcho_instances (
    tenant_id  text primary key references groudon.tenants on delete cascade,
    version_id text not null references groudon.honcho_versions,
    status     text not null default 'pending'
               check (status in ('pending', 'updating', 'live', 'stopped', 'deleted')),
    namespace  text, -- null means tenant-<id>
    overrides  jsonb not null default '{}'
);

create table groudon.tenant_batch_allocations (
    tenant_id     text primary key references groudon.tenants on delete cascade,
    cluster_index integer not null check (cluster_index >= 0),
    batch_index   integer not null check (batch_index >= 0),
    is_allocated  boolean not null default true
);

-- The database is a left join on purpose: with an inner join, one missing row
-- would read as "this tenant is gone" and delete its namespace.
create view groudon.fleet as
select t.id               as tenant,
       a.cluster_index    as cluster,
       a.batch_index      as batch,
       case when i.status in ('pending', 'updating') then 'live' else i.status end as state,
       i.namespace,
       v.image_repository as "image.repository",
       v.image_tag        as "image.tag",
       d.host             as "database.host",
       d.port             as "database.port",
       d.name             as "database.name",
       d.secret_ref       as "database.secretRef",
       i.overrides        as "values",
       case when d.tenant_id is null then 'no row in groudon.tenant_databases' end as problem
from groudon.tenants t
join groudon.honcho_instances i on i.tenant_id = t.id
join groudon.tenant_batch_allocations a on a.tenant_id = t.id
join groudon.honcho_versions v on v.id = i.version_id
left join groudon.tenant_databases d on d.tenant_id = t.id
where a.is_allocated and i.status <> 'deleted';

create index on groudon.honcho_instances (version_id);

comment on schema groudon is 'The reference fleet. A committed write here becomes a commit in git.';
comment on table groudon.tenants is 'One row for each customer.';
comment on table groudon.honcho_versions is 'The images that tenants can run.';
comment on table groudon.tenant_databases is 'Each tenant''s own database. A tenant without a row here is held.';
comment on table groudon.honcho_instances is 'What each tenant runs.';
comment on column groudon.honcho_instances.status is 'pending and updating are written as live. A deleted tenant leaves the files.';
comment on column groudon.honcho_instances.overrides is 'A JSON object that is merged over the tenant''s entry.';
comment on table groudon.tenant_batch_allocations is 'Where each tenant runs. groudon.allocate(tenant_id) picks a place.';
comment on column groudon.tenant_batch_allocations.is_allocated is 'False takes the tenant out of the files and frees its place.';
comment on view groudon.fleet is 'One row for each tenant that should exist. Argo CD deletes a tenant that leaves this view.';
comment on column groudon.fleet.tenant is 'The tenant''s id, and its key in the files.';
comment on column groudon.fleet.cluster is '3 means cluster-3.';
comment on column groudon.fleet.batch is 'The batch file within the cluster.';
comment on column groudon.fleet.state is 'live or stopped.';
comment on column groudon.fleet.namespace is 'Null means tenant-<tenant>.';
comment on column groudon.fleet."image.repository" is 'From groudon.honcho_versions.';
comment on column groudon.fleet."image.tag" is 'From groudon.honcho_versions.';
comment on column groudon.fleet."database.host" is 'From groudon.tenant_databases.';
comment on column groudon.fleet."database.port" is 'From groudon.tenant_databases.';
comment on column groudon.fleet."database.name" is 'From groudon.tenant_databases.';
comment on column groudon.fleet."database.secretRef" is 'The name of a secret, never the secret.';
comment on column groudon.fleet."values" is 'The instance''s overrides, merged over its entry.';
comment on column groudon.fleet.problem is 'If not null, the tenant is held for this reason.';

do $$
declare
    statement text;
begin
    for statement in
        select fleetrender.watch_statements(name::regclass, tenant_column, '{}')
        from (values ('groudon.tenants', 'id'),
                     ('groudon.honcho_versions', null),
                     ('groudon.tenant_databases', 'tenant_id'),
                     ('groudon.honcho_instances', 'tenant_id'),
                     ('groudon.tenant_batch_allocations', 'tenant_id')) watched (name, tenant_column)
    loop
        execute statement;
    end loop;
end $$;

create view groudon.argo_webhook_queue as select * from fleetrender.queue;
comment on view groudon.argo_webhook_queue is 'The same as fleetrender.queue. Set status to pending to ask for a full pass, to disabled to pause, and to idle to resume.';

do $$
declare
    c record;
begin
    for c in select attname, col_description(attrelid, attnum) as comment from pg_attribute where attrelid = 'fleetrender.queue'::regclass loop
        execute format('comment on column groudon.argo_webhook_queue.%I is %L', c.attname, c.comment);
    end loop;
end $$;

create table fleetrender.capacity (
    only_row            boolean primary key default true check (only_row),
    batches_per_cluster integer not null,
    tenants_per_batch   integer not null
);
comment on table fleetrender.capacity is 'The fleet.* settings, as `fleetrender migrate` last stored them for groudon.allocate.';

-- An update and not just a lock: a caller whose snapshot is older than the last allocation
-- (repeatable read) then gets a serialization failure, instead of a place that is already taken.
create function groudon.lock_capacity(out batches integer, out tenants integer)
language sql security definer set search_path = pg_catalog, pg_temp
begin atomic
    update fleetrender.capacity set only_row = true returning batches_per_cluster, tenants_per_batch;
end;
comment on function groudon.lock_capacity is 'Internal: makes callers of groudon.allocate take turns.';

create function groudon.allocate(tenant_id text, out cluster_index integer, out batch_index integer)
language plpgsql set search_path = pg_catalog, pg_temp as $$
#variable_conflict use_column
declare
    capacity record;
begin
    if not exists (select from groudon.tenants t where t.id = allocate.tenant_id) then
        raise 'there is no tenant %', quote_nullable(allocate.tenant_id)
            using errcode = 'foreign_key_violation', hint = 'Insert it into groudon.tenants first.';
    end if;
    select * into capacity from groudon.lock_capacity();

    with taken as not materialized (
        select a.* from groudon.tenant_batch_allocations a
        where a.is_allocated
          and not exists (select from groudon.honcho_instances i where i.tenant_id = a.tenant_id and i.status = 'deleted')
    ), used as (
        select cluster_index::bigint * capacity.batches + batch_index as place, count(*) as tenants
        from taken where batch_index < capacity.batches group by 1
    ), lowest as (
        select min(place) as place
        from (select 0 union select place from used union select place + 1 from used) nearby (place)
        left join used using (place) where coalesce(tenants, 0) < capacity.tenants
    )
    select cluster_index, batch_index from taken where tenant_id = allocate.tenant_id
    union all
    select place / capacity.batches, place % capacity.batches from lowest
    where not exists (select from taken where tenant_id = allocate.tenant_id)
    into allocate.cluster_index, allocate.batch_index;

    insert into groudon.tenant_batch_allocations (tenant_id, cluster_index, batch_index)
    values (allocate.tenant_id, allocate.cluster_index, allocate.batch_index)
    on conflict (tenant_id) do update
    set cluster_index = excluded.cluster_index, batch_index = excluded.batch_index, is_allocated = true;
end $$;
comment on function groudon.allocate is 'Puts a tenant in the lowest free place and returns it. A tenant that has a place keeps it.';

-- Security definer, so that the daemon's role needs no right on the tables themselves.
create function groudon.absence(tenant_id text) returns text
language sql stable security definer set search_path = pg_catalog, pg_temp
begin atomic
    select case when t.id is null then 'no such tenant: groudon.tenants has no row for it'
                when i.status = 'deleted' then 'deleted: its status in groudon.honcho_instances is deleted'
                when i.tenant_id is null then 'no instance: groudon.honcho_instances has no row for it'
                when a.is_allocated is not true then 'not allocated: groudon.allocate gives it a place' end
    from (select) one_row
    left join groudon.tenants t on t.id = absence.tenant_id
    left join groudon.honcho_instances i on i.tenant_id = t.id
    left join groudon.tenant_batch_allocations a on a.tenant_id = t.id;
end;
comment on function groudon.absence is 'Why a tenant is not in groudon.fleet, or null if it is.';

-- Security definer, so that the daemon's role needs no right on the tables themselves.
create function groudon.highest_cluster() returns bigint
language sql stable security definer set search_path = pg_catalog, pg_temp
begin atomic
    select max(a.cluster_index) from groudon.tenant_batch_allocations a
    where a.is_allocated
      and not exists (select from groudon.honcho_instances i where i.tenant_id = a.tenant_id and i.status = 'deleted');
end;
comment on function groudon.highest_cluster is 'The highest cluster in which a tenant has a place, even one with no instance yet.';
