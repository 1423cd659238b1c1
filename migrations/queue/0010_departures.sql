-- Additive: the release before this one goes on working with it, and knows no graces.

create table fleetrender.departures (
    tenant      text not null,
    cluster     text not null,
    namespace   text not null,
    is_moving   boolean not null,
    grace       double precision not null,
    since       timestamptz,
    until       timestamptz,
    is_overdue  boolean not null default false,
    was_counted boolean not null,
    purged_by   jsonb,
    purged_at   timestamptz,
    primary key (tenant, cluster, namespace)
);
create index on fleetrender.departures (cluster, namespace);
create index on fleetrender.departures (until) where not is_overdue;
create index on fleetrender.departures (tenant) where is_moving;
comment on table fleetrender.departures is 'Internal: the clocks behind fleetrender.leaving and fleetrender.moves. Git says who is leaving, and a row that is lost starts again.';
comment on column fleetrender.departures.since is 'Null from the proposal of its commit until a pass has seen that on the branch, and while a row that is back must wait.';
comment on column fleetrender.departures.grace is 'In seconds.';
comment on column fleetrender.departures.is_moving is 'The place still serves, in an overlap, and its grace is yet to start.';
comment on column fleetrender.departures.was_counted is 'Whether the guard judged its start. If not, it judges its end.';
comment on column fleetrender.departures.is_overdue is 'Its grace has ended and its tenant is held, so no timer asks for a pass.';

alter table fleetrender.published add column present_fingerprint text;
comment on column fleetrender.published.present_fingerprint is 'Internal: names its entry without the places that it has left. Null if it has only one.';
comment on column fleetrender.published.cluster is 'The folder under clusters/. During a move, the new one.';

create view fleetrender.leaving as
select d.tenant, d.cluster, d.namespace, d.since, least(d.until, d.purged_at) as until,
       case when p.state <> 'leaving' then p.cluster end as moved_to,
       (select coalesce(bool_and(step ->> 'progress' in ('healthy', 'unhealthy')), false)
        from fleetrender.delivery_states s, jsonb_array_elements(s.steps) step
        where s.tenant = d.tenant and split_part(step ->> 'file', '/', 2) = d.cluster) as is_stopped,
       d.purged_at is not null as is_purged
from fleetrender.departures d left join fleetrender.published p using (tenant)
where d.since is not null and not d.is_moving;
comment on view fleetrender.leaving is 'Places that stay in the files, stopped, until their grace ends. Put the row back to undo that, or purge it to end it now.';
comment on column fleetrender.leaving.tenant is 'The tenant. One that has moved twice has two rows.';
comment on column fleetrender.leaving.cluster is 'The cluster that it has left.';
comment on column fleetrender.leaving.namespace is 'The Namespace that is kept there.';
comment on column fleetrender.leaving.since is 'When its grace began.';
comment on column fleetrender.leaving.until is 'When its grace ends, and it leaves the files.';
comment on column fleetrender.leaving.moved_to is 'The cluster that it is on now. Null if its row is gone.';
comment on column fleetrender.leaving.is_stopped is 'Whether Argo CD has been seen to apply the stop.';
comment on column fleetrender.leaving.is_purged is 'Whether a person has ended its grace.';

create view fleetrender.moves as
select d.tenant, d.cluster as from_cluster, d.namespace as from_namespace, p.cluster as to_cluster, p.namespace as to_namespace, d.since,
       coalesce(s.progress is distinct from 'healthy' and d.since + k.stuck_after <= statement_timestamp(), false) as is_stuck,
       s.message
from fleetrender.departures d
join fleetrender.published p using (tenant)
left join lateral (select progress, message from fleetrender.delivery_states where tenant = d.tenant limit 1) s on true
left join fleetrender.tracker k on true
where d.since is not null and d.is_moving;
comment on view fleetrender.moves is 'Tenants that are live in an old place until they are ready in the new one. Then the old place is in fleetrender.leaving.';
comment on column fleetrender.moves.tenant is 'The tenant.';
comment on column fleetrender.moves.from_cluster is 'The cluster on which it still serves.';
comment on column fleetrender.moves.from_namespace is 'Its namespace there.';
comment on column fleetrender.moves.to_cluster is 'The cluster that it moves to.';
comment on column fleetrender.moves.to_namespace is 'Its namespace there.';
comment on column fleetrender.moves.since is 'When the new place was published.';
comment on column fleetrender.moves.is_stuck is 'Whether the new place is not ready although argo.stuck_after has passed.';
comment on column fleetrender.moves.message is 'Why it is not ready, in Argo CD''s words if it has any.';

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
       case when behind is null then d.message when behind = 'scheduled' then deferred_for else h.reason end as message,
       case when d.state = 'leaving' then (select max(l.until) from fleetrender.leaving l where l.tenant = d.tenant) end as leaving_until,
       (select min(m.cluster) from fleetrender.departures m
        where m.tenant = d.tenant and m.since is not null and m.is_moving) as moving_from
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
comment on column fleetrender.deliveries.leaving_until is 'If its row is gone: when its grace ends. The other columns are then of its stop.';
comment on column fleetrender.deliveries.moving_from is 'The cluster on which it serves until it is ready. The other columns are of the new place.';

create function fleetrender.purge(tenant text, cluster text default null, reason text default null) returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    why    text := fleetrender.readable(coalesce(reason, current_setting('fleetrender.reason', true)), 1000);
    places text[];
    purger jsonb;
begin
    if length(reason) > 1000 then
        raise 'the reason is longer than 1000 characters' using errcode = 'string_data_right_truncation',
            hint = 'Shorten it, or give a link to the details.';
    end if;
    -- Or a purge right after a DELETE would leave out the tenant's present place, and seem to be complete.
    if exists (select from fleetrender.requests r
               where r.slot = 'helm_render' and r.table_name is not null
                 and coalesce(r.tenant = purge.tenant,
                              exists (select from fleetrender.published p where p.tenant = purge.tenant and p.state <> 'leaving'))) then
        raise 'a write that may concern % still waits for a pass', quote_literal(purge.tenant)
            using hint = 'Purge it once a pass has seen that write.';
    end if;
    with purged as (
        update fleetrender.departures d set purged_at = coalesce(purged_at, clock_timestamp())
        where d.tenant = purge.tenant and d.since is not null and not d.is_moving
          and (purge.cluster is null or d.cluster in (purge.cluster, 'cluster-' || purge.cluster))
        returning format('namespace %s on %s', d.namespace, d.cluster) as place
    )
    select array_agg(place order by place) into places from purged;
    if places is null then
        raise '% is not leaving%', quote_nullable(purge.tenant), coalesce(' the cluster ' || quote_literal(purge.cluster), '')
            using hint = 'fleetrender.leaving lists what can be purged.';
    end if;

    perform fleetrender.catch_up_sequences();
    insert into fleetrender.actions as logged (slot, action, detail, reason)
    values ('helm_render', 'purge', fleetrender.readable(purge.tenant || ': ' || array_to_string(places, ', '), 400), why)
    returning jsonb_build_object('approved_by', logged.role || coalesce(' (' || logged.actor || ')', ''), 'reason', logged.reason) into purger;
    update fleetrender.departures d set purged_by = purger where d.tenant = purge.tenant and purged_at is not null and purged_by is null;

    insert into fleetrender.requests (tenant, operation) values (purge.tenant, 'PURGE');
    if fleetrender.sends_notify() and fleetrender.is_daemon_asleep() then
        notify fleetrender;
    end if;
    return cardinality(places);
end $$;
comment on function fleetrender.purge is 'Ends the grace of the places that a tenant has left, or of the one on a cluster, and returns how many. A place that its row asks for is never removed.';
revoke execute on function fleetrender.purge from public;

comment on table fleetrender.actions is 'Who paused, resumed, requested, approved, purged or steered a rollout, and when. The latest 1,000 of each kind.';
comment on column fleetrender.actions.action is 'pause, resume, request, approve or purge; or rollout pause, rollout resume, rollout promote or rollout revert.';
comment on column fleetrender.actions.detail is 'What was approved or purged, or what was done to a rollout.';
comment on column fleetrender.requests.operation is 'INSERT, UPDATE, DELETE or TRUNCATE; else REQUEST, RENDER, APPROVE, PURGE, ROLLOUT, HANDOVER, DUE, or MERGED for many requests in one.';
comment on column fleetrender.holds.cause is 'bad_row, disruptions, stops, changes, additions, namespace_reuse, namespace_change, foreign_file, layout, unreadable or unknown_commit.';
comment on column fleetrender.published.batch is 'Its batch file. Null if it has a file of its own, or if only the networking file shows it.';
comment on column fleetrender.changes.approved_by is 'If it was held or purged: the role that approved it and, in brackets, the name that it gave.';

-- Each role can do with graces what it could do with the rest, even if `migrate` is not given its name again.
do $$
declare
    name text;
    privilege text;
begin
    for name, privilege in
        select grantee::regrole::text, privilege_type from pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        where oid = 'fleetrender.pushes'::regclass and grantee <> 0
        union all
        select grantee::regrole::text, privilege_type from pg_proc, aclexplode(proacl)
        where oid = 'fleetrender.approve_exactly'::regproc and grantee <> 0
    loop
        if privilege = 'SELECT' then
            execute format('grant select on fleetrender.departures, fleetrender.leaving, fleetrender.moves to %s', name);
        elsif privilege = 'INSERT' then
            execute format('grant insert, update, delete on fleetrender.departures to %s', name);
        elsif privilege = 'EXECUTE' then
            execute format('grant execute on function fleetrender.purge to %s', name);
        end if;
    end loop;
end $$;
