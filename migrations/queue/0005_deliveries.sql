create table fleetrender.tracker (
    only_row    boolean primary key default true check (only_row),
    started_at  timestamptz not null default clock_timestamp(),
    alive_at    timestamptz not null default clock_timestamp(),
    seen_at     timestamptz,
    stuck_after interval not null,
    error       text
);
comment on table fleetrender.tracker is 'Internal: whether the leader can see Argo CD. It has a row while argo.url is set.';

create table fleetrender.tracked (
    tenant        text primary key,
    fingerprint   text,
    progress      text not null,
    application   text,
    object        text,
    message       text,
    steps         jsonb not null,
    applied_at    timestamptz,
    healthy_since timestamptz
);
create index on fleetrender.tracked (tenant) where progress in ('troubled', 'on_its_way');
comment on table fleetrender.tracked is 'Internal: what Argo CD last said of each entry. Use the view fleetrender.deliveries.';
comment on column fleetrender.tracked.fingerprint is 'The entry that was judged, or null for a removal.';

create table fleetrender.removals (
    id         bigint generated always as identity,
    tenant     text not null,
    cluster    text not null,
    batch      bigint,
    commit     text not null,
    removed_at timestamptz not null default clock_timestamp(),
    primary key (tenant, id)
);
comment on table fleetrender.removals is 'Internal: tenants that have left git and not yet the cluster. Passes only append, so that none waits for the tracker, which deletes.';

create view fleetrender.open_removals as
select distinct on (tenant) * from fleetrender.removals r
where not exists (select from fleetrender.published where tenant = r.tenant) order by tenant, id desc;
comment on view fleetrender.open_removals is 'Internal: the last removal of each tenant that has not come back.';

create view fleetrender.tracking as
select stuck_after, seen_at,
       case when alive_at < clock_timestamp() - interval '1 minute' and error is null
            then 'no daemon is following Argo CD' else error end as error
from fleetrender.tracker;
comment on view fleetrender.tracking is 'Internal: fleetrender.tracker, with a tracker that has gone silent as an error.';

create view fleetrender.delivery_states as
select e.tenant, e.cluster, e.batch, e.state, e.commit, e.published_at, e.is_removal,
       case when t.progress in ('unhealthy', 'healthy') then 'applied'
            when k.stuck_after is null or k.error is not null or t.progress = 'unknown' then 'unknown'
            when t.progress = 'troubled' and e.published_at + k.stuck_after <= statement_timestamp() then 'stuck'
            else 'on_its_way' end as status,
       t.progress, t.applied_at, t.healthy_since, t.application, t.object,
       case when t.progress in ('unhealthy', 'healthy') then t.message
            when k.stuck_after is null then 'argo.url is not set, so nothing follows Argo CD'
            else coalesce(k.error, t.message) end as message,
       coalesce(t.steps, '[]') as steps,
       k.error as tracking_error
from (select tenant, cluster, batch, state, commit, published_at, fingerprint, false as is_removal from fleetrender.published
      union all
      select tenant, cluster, batch, null, commit, removed_at, null, true from fleetrender.open_removals) e
left join (select * from fleetrender.tracking limit 1) k on true
-- An entry that went and came back while Argo CD could not be seen must not get its old verdict.
left join fleetrender.tracked t
       on t.tenant = e.tenant and t.fingerprint is not distinct from e.fingerprint and e.published_at <= k.seen_at;
comment on view fleetrender.delivery_states is 'Internal: how far each published entry or removal has come, whatever waits behind it.';

create view fleetrender.deliveries as
select tenant,
       coalesce(behind, d.status) as status,
       coalesce(behind is null and d.state = 'live' and d.progress = 'healthy', false) as ready,
       coalesce(behind is null and d.is_removal, false) as is_removal,
       d.commit, d.published_at,
       case when behind is null then d.applied_at end as applied_at,
       case when behind is null then d.healthy_since end as healthy_since,
       case when behind is null then d.application end as application,
       case when behind is null then d.object end as object,
       case when behind is null then d.message else h.reason end as message
from (select tenant from fleetrender.published
      union select tenant from fleetrender.open_removals
      union select tenant from fleetrender.requests where slot = 'helm_render' and tenant is not null
      union select subject from fleetrender.holds where not is_file) tenants
left join fleetrender.delivery_states d using (tenant)
left join fleetrender.holds h on h.subject = tenant and not h.is_file,
lateral (select case when h.subject is not null then 'held'
                     when exists (select from fleetrender.requests r where slot = 'helm_render' and r.tenant is null)
                       or tenant in (select r.tenant from fleetrender.requests r where slot = 'helm_render')
                     then 'waiting' end as behind
         -- Keeps it from being worked out again for each column.
         offset 0) queue;
comment on view fleetrender.deliveries is 'How far each tenant''s present row has come. Tell a customer "ready" when the column ready does.';
comment on column fleetrender.deliveries.tenant is 'The tenant.';
comment on column fleetrender.deliveries.status is 'waiting (for a pass), held, on_its_way, stuck, applied, or unknown while Argo CD can''t be seen.';
comment on column fleetrender.deliveries.ready is 'Whether it is live, applied and healthy, with nothing newer behind.';
comment on column fleetrender.deliveries.is_removal is 'Whether it has left git. Its row goes once Argo CD has applied that.';
comment on column fleetrender.deliveries.commit is 'The commit of its published entry, or of its removal.';
comment on column fleetrender.deliveries.published_at is 'When that was pushed.';
comment on column fleetrender.deliveries.applied_at is 'When all its Applications were first seen to have that entry.';
comment on column fleetrender.deliveries.healthy_since is 'Since when that entry has been healthy, or null if it is not.';
comment on column fleetrender.deliveries.application is 'The Application that it waits for.';
comment on column fleetrender.deliveries.object is 'The object that Argo CD names.';
comment on column fleetrender.deliveries.message is 'Why it is not ready, in Argo CD''s words if it has any.';
