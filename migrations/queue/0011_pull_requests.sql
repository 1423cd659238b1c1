-- Additive: the release before this one goes on working with it, and opens no pull requests.

create table fleetrender.review_requests (
    branch       text primary key,
    site         text not null,
    database_id  text not null default fleetrender.database_id(),
    number       bigint,
    url          text,
    status       text not null default 'open',
    message      text,
    closing_for  text,
    described    text,
    content      text,
    tenants      integer not null default 0,
    opened_at    timestamptz not null default clock_timestamp(),
    ended_at     timestamptz,
    commit       text,
    reviewed_by  text[] not null default '{}',
    merged_by    text
);
create unique index on fleetrender.review_requests (status) where status = 'open';
comment on table fleetrender.review_requests is 'Internal: the rows behind fleetrender.pull_requests. One is written before its branch is pushed.';
comment on column fleetrender.review_requests.site is 'Names the host, the repository, git.branch and git.path.';
comment on column fleetrender.review_requests.closing_for is 'Set before fleetrender closes it, so that this is not taken for a person''s no.';
comment on column fleetrender.review_requests.described is 'The pass whose title and description the host has. If it was declined, null once a pass has held its changes.';
comment on column fleetrender.review_requests.content is 'A hash of the files that it changes.';

create table fleetrender.review_heads (
    push        text primary key,
    branch      text not null,
    proposed_at timestamptz not null default clock_timestamp(),
    head        bytea not null
);
comment on table fleetrender.review_heads is 'Internal: the last commits that were made for a request''s branch, so that a merge of any of them is known by its content.';

create table fleetrender.unmerged (
    tenant        text primary key,
    fingerprint   text not null,
    is_in_request boolean not null,
    ends_hold     boolean not null,
    is_newer      boolean not null,
    is_corrected  boolean not null,
    is_promoted   boolean not null,
    wanted        text,
    action        text not null,
    detail        text not null,
    later_writers text[] not null,
    since         timestamptz not null default clock_timestamp(),
    row_since     timestamptz not null default clock_timestamp()
);
comment on table fleetrender.unmerged is 'Internal: changes that the guard has let through, and that are in the open pull request or wait behind it.';
comment on column fleetrender.unmerged.ends_hold is 'Its hold was approved. Both stay stored until the merge, and fleetrender.holds leaves it out.';
comment on column fleetrender.unmerged.is_newer is 'The request has an earlier change of this tenant.';
comment on column fleetrender.unmerged.is_corrected is 'This one has none of that change''s values, so a no to the request is no answer to it.';
comment on column fleetrender.unmerged.is_promoted is '`rollout promote` has let it out.';
comment on column fleetrender.unmerged.wanted is 'A hash of its row, or null if that is gone. A promotion or a free way back lasts while this stays the same.';
comment on column fleetrender.unmerged.row_since is 'When that last changed.';
comment on column fleetrender.unmerged.later_writers is 'Who wrote its row after the request was made.';

create view fleetrender.pull_requests as
select number, url, branch, status, message, tenants, opened_at, ended_at, commit, reviewed_by, merged_by
from fleetrender.review_requests where number is not null;
comment on view fleetrender.pull_requests is 'The latest 1,000 pull requests. At most one is open.';
comment on column fleetrender.pull_requests.number is 'Its number at the host.';
comment on column fleetrender.pull_requests.url is 'Its page.';
comment on column fleetrender.pull_requests.branch is 'Its own branch, which is deleted when it ends.';
comment on column fleetrender.pull_requests.status is 'open, merged, declined (a person closed it) or closed (fleetrender did).';
comment on column fleetrender.pull_requests.message is 'What it waits for, or why it ended.';
comment on column fleetrender.pull_requests.tenants is 'How many tenants it changes.';
comment on column fleetrender.pull_requests.opened_at is 'When it was opened.';
comment on column fleetrender.pull_requests.ended_at is 'When a pass saw it end.';
comment on column fleetrender.pull_requests.commit is 'The commit that brought it to git.branch.';
comment on column fleetrender.pull_requests.reviewed_by is 'Who approved it, by their names at the host.';
comment on column fleetrender.pull_requests.merged_by is 'Who merged it, if the host says.';

alter table fleetrender.pushes add column merged_as text, add column merged_path text, add column written_as text;
create index on fleetrender.pushes (created_at) where merged_as is not null;
comment on column fleetrender.pushes.merged_as is 'The commit of its merge. With merged_path, which is git.path, it stands for the trailers that a squash may lose.';
comment on column fleetrender.pushes.written_as is 'The commit that the pass made, if the merge has other edits of our files too.';

alter table fleetrender.change_commits add column pull_request text, add column reviewed_by text[], add column merged_by text;
create or replace view fleetrender.changes as
select tenant, action, keys, commit, published_at, requested_by, approved_by, reason, rollout, applied_at, place, commit_number,
       pull_request, coalesce(reviewed_by, '{}') as reviewed_by, merged_by
from fleetrender.change_log join fleetrender.change_commits on number = commit_number
where published_at is not null;
comment on column fleetrender.changes.published_at is 'When it was pushed, or its pull request was seen to be merged.';
comment on column fleetrender.changes.pull_request is 'The address of its pull request, or null.';
comment on column fleetrender.changes.reviewed_by is 'Who approved that request, by their names at the host.';
comment on column fleetrender.changes.merged_by is 'Who merged it.';

create or replace view fleetrender.holds as
select subject, is_file, cause, reason, cluster, action, detail, since, fingerprint from fleetrender.lineage_holds
where lineage = (select lineage from fleetrender.slots where slot = 'helm_render')
  and not exists (select from fleetrender.unmerged where tenant = subject and not is_file and ends_hold)
  and not (is_file and exists (select from fleetrender.review_requests where status = 'open')
           and exists (select from fleetrender.approvals a where a.fingerprint = lineage_holds.fingerprint));
comment on column fleetrender.holds.cause is 'bad_row, disruptions, stops, changes, additions, namespace_reuse, namespace_change, foreign_file, layout, declined, unreadable or unknown_commit.';
comment on column fleetrender.renders.reason is 'start, notify, poll, stale, tip (the branch moved), due (a scheduled change), review (news of a pull request), retry or manual.';

create view fleetrender.scheduled_tenants as
select tenant from fleetrender.deferrals
union all
select tenant from fleetrender.unmerged u
where not is_in_request and not exists (select from fleetrender.deferrals d where d.tenant = u.tenant);
comment on view fleetrender.scheduled_tenants is 'Internal: those that are deferred, and those that wait behind a pull request.';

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
       (select count(*) from fleetrender.scheduled_tenants where s.slot = 'helm_render') as scheduled
from fleetrender.slots s
left join (select * from fleetrender.builds order by id desc limit 1) b on s.slot = 'cluster_manager',
lateral (select count(*) as waiting, min(requested_at) as pending_since from fleetrender.requests where slot = s.slot) r
order by s.slot desc;
comment on column fleetrender.queue.scheduled is 'How many tenants have a change that waits for its time, or behind a pull request. fleetrender.deliveries lists them.';

create view fleetrender.reviews as
select tenant, is_in_request, action, detail, since, url,
       case when url is null then 'it waits for the next pull request'
            when is_newer then format('an earlier change of it is in %s, and this one waits behind that: %s', url, message)
            when is_in_request then format('it is in %s: %s', url, message)
            else format('it waits behind %s: %s', url, message) end as message
from fleetrender.unmerged left join (select url, message from fleetrender.pull_requests where status = 'open') request on true;
comment on view fleetrender.reviews is 'Internal: each change of fleetrender.unmerged, with what it waits for.';

create or replace view fleetrender.deliveries as
select tenant,
       coalesce(behind, d.status) as status,
       coalesce((behind is null or behind in ('scheduled', 'in_review')) and d.state = 'live' and d.progress = 'healthy', false) as ready,
       coalesce(behind is null and d.is_removal, false) as is_removal,
       d.commit, d.published_at,
       case when behind is null then d.applied_at end as applied_at,
       case when behind is null then d.healthy_since end as healthy_since,
       case when behind is null then d.application end as application,
       case when behind is null then d.object end as object,
       case when behind is null then d.message
            when behind in ('scheduled', 'in_review') then coalesce(review.message, deferred_for)
            else h.reason end as message,
       case when d.state = 'leaving' then (select max(l.until) from fleetrender.leaving l where l.tenant = d.tenant) end as leaving_until,
       (select min(m.cluster) from fleetrender.departures m
        where m.tenant = d.tenant and m.since is not null and m.is_moving) as moving_from
from (select tenant from fleetrender.published
      union select tenant from fleetrender.open_removals
      union select tenant from fleetrender.requests where slot = 'helm_render' and tenant is not null
      union select subject from fleetrender.holds where not is_file
      union select tenant from fleetrender.deferrals
      union select tenant from fleetrender.unmerged) tenants
left join fleetrender.delivery_states d using (tenant)
left join (select tenant, reason as deferred_for from fleetrender.deferrals) deferred using (tenant)
left join fleetrender.reviews review using (tenant)
left join fleetrender.holds h on h.subject = tenant and not h.is_file,
lateral (select case when h.subject is not null then 'held'
                     when exists (select from fleetrender.requests r where slot = 'helm_render' and r.tenant is null)
                       or tenant in (select r.tenant from fleetrender.requests r where slot = 'helm_render')
                     then 'waiting'
                     when review.is_in_request then 'in_review'
                     when deferred_for is not null or not review.is_in_request then 'scheduled' end as behind
         -- Keeps it from being worked out again for each column.
         offset 0) queue;
comment on column fleetrender.deliveries.status is 'waiting (for a pass), scheduled, held, in_review, on_its_way, stuck, applied, or unknown while Argo CD can''t be seen.';
comment on column fleetrender.deliveries.ready is 'Whether it is live, applied and healthy, with nothing newer behind but a change that is scheduled or in review.';

-- Each role can do with pull requests what it could do with the rest, even if `migrate` is not given its name again.
do $$
declare
    tables constant text := 'fleetrender.review_requests, fleetrender.review_heads, fleetrender.unmerged';
    name text;
    privilege text;
begin
    for name, privilege in
        select grantee::regrole::text, privilege_type from pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        where oid = 'fleetrender.pushes'::regclass and grantee <> 0
    loop
        if privilege = 'SELECT' then
            execute format('grant select on fleetrender.pull_requests, fleetrender.reviews, fleetrender.scheduled_tenants, %s to %s', tables, name);
        elsif privilege = 'INSERT' then
            execute format('grant insert, update, delete on %s to %s', tables, name);
        end if;
    end loop;
end $$;
