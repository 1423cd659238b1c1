-- Additive: the release before this one goes on working with it.

-- A copy made from a template or a dump has other oids, and one on another server has another system identifier.
-- It runs as its owner, so that every role gets the same answer.
create function fleetrender.database_id() returns text
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    server text := '';
begin
    if has_function_privilege('pg_control_system()', 'execute') then
        server := (pg_control_system()).system_identifier;
    end if;
    return concat_ws('/', server, (select oid from pg_database where datname = current_database()),
                     'fleetrender.pushes'::regclass::oid);
end $$;
comment on function fleetrender.database_id is 'Internal: tells this database from its copies. A standby or a disk snapshot has the same id.';

alter table fleetrender.pushes
    add column database_id text not null default fleetrender.database_id(),
    add column additions bigint not null default 0,
    add column unlogged jsonb;
comment on table fleetrender.pushes is 'Internal: the journal. A row is written before each push, under the id in the commit''s Fleet-Pass trailer. Never delete from it: the branch may be wound back to any commit.';
comment on column fleetrender.pushes.has_landed is 'Whether a pass has seen the commit on the branch.';
comment on column fleetrender.pushes.unlogged is 'Its row of fleetrender.renders, until a pass sees the commit on the branch.';

alter table fleetrender.adopted_commits add column database_id text not null default fleetrender.database_id();
alter table fleetrender.approvals add column database_id text not null default fleetrender.database_id();

create table fleetrender.push_tenants (
    tenant        text collate "C" not null,
    push          text collate "C" not null,
    values_before text not null,
    state_before  text not null,
    primary key (tenant, push)
);
create index on fleetrender.push_tenants (push);
comment on table fleetrender.push_tenants is 'Internal: what tenants had before the recent pushes, so that the guard knows a way back.';
comment on column fleetrender.push_tenants.values_before is 'A hash, and not the values.';

create table fleetrender.vacancies (
    cluster   text not null,
    namespace text not null,
    tenant    text not null,
    batch     bigint,
    since     timestamptz not null default clock_timestamp(),
    primary key (cluster, namespace, tenant)
);
comment on table fleetrender.vacancies is 'Namespaces that a tenant has left in git. No other tenant gets one while it is listed here.';
comment on column fleetrender.vacancies.cluster is 'The cluster.';
comment on column fleetrender.vacancies.namespace is 'The namespace.';
comment on column fleetrender.vacancies.tenant is 'The tenant that left it.';
comment on column fleetrender.vacancies.batch is 'The batch that the tenant was in.';
comment on column fleetrender.vacancies.since is 'When it left. Without argo.url the row counts for guard.window from then.';

create table fleetrender.deferrals (
    tenant      text primary key,
    reason      text not null,
    until       timestamptz,
    action      text not null,
    detail      text not null,
    cluster     text not null,
    namespace   text not null,
    since       timestamptz not null default clock_timestamp(),
    fingerprint text not null
);
create index on fleetrender.deferrals (until);
comment on table fleetrender.deferrals is 'Changes that are scheduled. They wait for a time or a condition, and need no person.';
comment on column fleetrender.deferrals.tenant is 'The tenant.';
comment on column fleetrender.deferrals.reason is 'What it waits for.';
comment on column fleetrender.deferrals.until is 'When it is due, or null if it waits for Argo CD.';
comment on column fleetrender.deferrals.action is 'What will happen: add, update, stop, move or remove.';
comment on column fleetrender.deferrals.detail is 'The place and the keys that will change.';
comment on column fleetrender.deferrals.cluster is 'The cluster of the namespace that it waits for.';
comment on column fleetrender.deferrals.namespace is 'That namespace.';
comment on column fleetrender.deferrals.since is 'When it was first deferred.';
comment on column fleetrender.deferrals.fingerprint is 'Internal: names the exact change.';

alter table fleetrender.slots add column renewed_at timestamptz, add column renewed_at_by_worker double precision;
comment on column fleetrender.slots.renewed_at is 'When the lease was last taken or renewed. If that lies ahead, the clock has been set back.';
comment on column fleetrender.slots.renewed_at_by_worker is 'The same moment on the worker''s clock, in seconds since 1970.';

alter table fleetrender.lineage_holds add column other_latches text[] not null default '{}';
comment on column fleetrender.lineage_holds.other_latches is 'More causes that last. They count only while latch is set.';
comment on column fleetrender.holds.cause is 'bad_row, disruptions, stops, changes, additions, namespace_reuse, unreadable or unknown_commit.';
comment on column fleetrender.renders.reason is 'start, notify, poll, stale, tip (the branch moved), due (a scheduled change), retry or manual.';
comment on column fleetrender.requests.operation is 'INSERT, UPDATE, DELETE or TRUNCATE; else REQUEST, RENDER, APPROVE, HANDOVER, DUE, or MERGED for many requests in one.';

create or replace view fleetrender.queue as
select s.slot,
       case when s.paused_at is not null then 'disabled' when r.waiting > 0 or s.attempts > 0 then 'pending' else 'idle' end as status,
       r.waiting,
       r.pending_since,
       s.attempts,
       coalesce(s.last_error, s.last_warning, (select min(problem) from fleetrender.watches where s.slot = 'helm_render')) as last_error,
       s.next_attempt_at,
       s.last_success_at,
       s.last_commit,
       (select count(*) from fleetrender.holds where not is_file and s.slot = 'helm_render') as held,
       case when s.lease_expires_at > clock_timestamp() then s.worker end as worker,
       b.status as build_status,
       b.log_url as build_log,
       (select count(*) from fleetrender.deferrals where s.slot = 'helm_render') as scheduled
from fleetrender.slots s
left join (select * from fleetrender.builds order by id desc limit 1) b on s.slot = 'cluster_manager',
lateral (select count(*) as waiting, min(requested_at) as pending_since from fleetrender.requests where slot = s.slot) r
order by s.slot desc;
comment on column fleetrender.queue.scheduled is 'How many tenants have a change that waits for its time. They are in fleetrender.deferrals.';

create or replace view fleetrender.deliveries as
select tenant,
       coalesce(behind, d.status) as status,
       coalesce((behind is null or behind = 'scheduled') and d.state = 'live' and d.progress = 'healthy', false) as ready,
       coalesce(behind is null and d.is_removal, false) as is_removal,
       d.commit, d.published_at,
       case when behind is null then d.applied_at end as applied_at,
       case when behind is null then d.healthy_since end as healthy_since,
       case when behind is null then d.application end as application,
       case when behind is null then d.object end as object,
       case when behind is null then d.message when behind = 'scheduled' then deferred_for else h.reason end as message
from (select tenant from fleetrender.published
      union select tenant from fleetrender.open_removals
      union select tenant from fleetrender.requests where slot = 'helm_render' and tenant is not null
      union select subject from fleetrender.holds where not is_file
      union select tenant from fleetrender.deferrals) tenants
left join fleetrender.delivery_states d using (tenant)
left join (select tenant, reason as deferred_for from fleetrender.deferrals) deferred using (tenant)
left join fleetrender.holds h on h.subject = tenant and not h.is_file,
lateral (select case when h.subject is not null then 'held'
                     when exists (select from fleetrender.requests r where slot = 'helm_render' and r.tenant is null)
                       or tenant in (select r.tenant from fleetrender.requests r where slot = 'helm_render')
                     then 'waiting'
                     when deferred_for is not null then 'scheduled' end as behind
         -- Keeps it from being worked out again for each column.
         offset 0) queue;
comment on column fleetrender.deliveries.status is 'waiting (for a pass), scheduled, held, on_its_way, stuck, applied, or unknown while Argo CD can''t be seen.';
comment on column fleetrender.deliveries.ready is 'Whether it is live, applied and healthy, with nothing newer behind but a scheduled change.';

do $$
declare
    daemon text;
begin
    -- The reference tables' other name for the queue has the columns that the queue had when it was made.
    if to_regclass('fleetrender.reference_migrations') is not null and to_regclass('groudon.argo_webhook_queue') is not null then
        create or replace view groudon.argo_webhook_queue as select * from fleetrender.queue;
        comment on column groudon.argo_webhook_queue.scheduled is 'How many tenants have a change that waits for its time.';
    end if;

    -- A role that could run the daemon still can, even if `migrate --grant` is not given again.
    for daemon in
        select grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fleetrender.pushes'::regclass and privilege_type = 'INSERT' and grantee not in (0, relowner)
    loop
        execute format('grant select on fleetrender.additive_migrations to %s', daemon);
        execute format('grant select, insert, update, delete on fleetrender.push_tenants, fleetrender.vacancies, fleetrender.deferrals to %s', daemon);
    end loop;
end $$;
