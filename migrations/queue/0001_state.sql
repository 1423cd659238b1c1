comment on schema fleetrender is 'The render queue. Start at the view fleetrender.queue.';

-- A function and not a row, so that it costs a trigger nothing to ask.
create function fleetrender.sends_notify() returns boolean language sql immutable return true;
comment on function fleetrender.sends_notify is 'Whether triggers send NOTIFY. `fleetrender migrate` replaces it.';

create table fleetrender.slots (
    slot             text primary key,
    paused_at        timestamptz,
    attempts         integer not null default 0,
    last_error       text,
    last_warning     text,
    last_attempt_at  timestamptz,
    next_attempt_at  timestamptz,
    last_success_at  timestamptz,
    last_full_at     timestamptz,
    last_commit      text,
    last_place       text,
    last_push        text,
    last_lineage     text,
    lineage          text,
    worker           text,
    worker_setup     text,
    lease_token      text,
    lease_expires_at timestamptz,
    is_pushing       boolean not null default false
);
insert into fleetrender.slots (slot) values ('helm_render'), ('cluster_manager');
comment on table fleetrender.slots is 'Internal: the state and lease behind fleetrender.queue. Use that view.';
comment on column fleetrender.slots.last_place is 'Names the git.branch and git.path of the last success, which fleetrender.published is a copy of.';
comment on column fleetrender.slots.last_push is 'The newest row of fleetrender.pushes on that branch.';
comment on column fleetrender.slots.last_lineage is 'That branch''s history.';
comment on column fleetrender.slots.lineage is 'Whose holds fleetrender.holds shows.';

-- No foreign key to slots: checking one would lock the slot's row for every writer.
create table fleetrender.requests (
    id           bigint generated always as identity primary key,
    slot         text not null default 'helm_render',
    tenant       text,
    table_name   text,
    operation    text not null,
    requested_at timestamptz not null default clock_timestamp(),
    role         text not null default coalesce(nullif(current_setting('role'), 'none'), session_user)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
comment on table fleetrender.requests is 'What waits for a pass. A row goes once the remote has the change.';
comment on column fleetrender.requests.id is 'Taken when the row is written, so not in the order of commits.';
comment on column fleetrender.requests.slot is 'The loop that is asked.';
comment on column fleetrender.requests.tenant is 'The tenant that changed, or null for "anything".';
comment on column fleetrender.requests.table_name is 'The table that was written, or null if a person or the daemon asked.';
comment on column fleetrender.requests.operation is 'INSERT, UPDATE, DELETE or TRUNCATE; else REQUEST, RENDER, APPROVE, HANDOVER, or MERGED for many requests in one.';
comment on column fleetrender.requests.requested_at is 'When the row was written.';
comment on column fleetrender.requests.role is 'The database role that wrote it.';

create table fleetrender.renders (
    id         bigint generated always as identity primary key,
    slot       text not null,
    reason     text not null,
    scope      text,
    outcome    text not null,
    commit     text,
    summary    text,
    added      integer not null default 0,
    changed    integer not null default 0,
    stopped    integer not null default 0,
    moved      integer not null default 0,
    removed    integer not null default 0,
    held       integer not null default 0,
    started_at timestamptz not null,
    duration   interval not null,
    error      text,
    worker     text not null,
    answers    bigint[] not null default '{}'
);
comment on table fleetrender.renders is 'The latest 5,000 passes.';
comment on column fleetrender.renders.id is 'Counts up.';
comment on column fleetrender.renders.slot is 'The loop that made the pass.';
comment on column fleetrender.renders.reason is 'start, notify, poll, stale, tip (the branch moved), retry or manual.';
comment on column fleetrender.renders.scope is 'full, or incremental if only the requested tenants were read. Null if it failed.';
comment on column fleetrender.renders.outcome is 'pushed, unchanged or failed; for cluster_manager, built in place of pushed.';
comment on column fleetrender.renders.commit is 'The commit that was pushed.';
comment on column fleetrender.renders.summary is 'That commit''s subject.';
comment on column fleetrender.renders.added is 'New tenants.';
comment on column fleetrender.renders.changed is 'Tenants whose values changed.';
comment on column fleetrender.renders.stopped is 'Tenants that left the state live.';
comment on column fleetrender.renders.moved is 'Tenants that got another namespace, cluster or batch.';
comment on column fleetrender.renders.removed is 'Tenants that left the files.';
comment on column fleetrender.renders.held is 'Tenants that were held.';
comment on column fleetrender.renders.started_at is 'When the pass began.';
comment on column fleetrender.renders.duration is 'How long it took.';
comment on column fleetrender.renders.error is 'Why it failed.';
comment on column fleetrender.renders.worker is 'Who ran it.';
comment on column fleetrender.renders.answers is 'Internal: the requests of `fleetrender render` that it served.';

create table fleetrender.pushes (
    id           text primary key,
    place        text not null,
    lineage      text not null,
    previous     text,
    created_at   timestamptz not null default clock_timestamp(),
    has_landed   boolean not null default false,
    disrupted    text[],
    stopped      text[],
    changes      bigint not null,
    fleet_before bigint not null,
    counts       boolean not null
);
create index on fleetrender.pushes (created_at) where not has_landed;
create index on fleetrender.pushes (created_at) where disrupted is not null or stopped is not null;
comment on table fleetrender.pushes is 'Internal: the id in each commit''s Fleet-Pass trailer, with what it took from the guard''s budgets. Never delete from it: the branch may be wound back to any commit.';
comment on column fleetrender.pushes.place is 'Names its git.branch and git.path.';
comment on column fleetrender.pushes.lineage is 'Names the history that it continues on that branch, by the git.url, git.branch and git.path where that began.';
comment on column fleetrender.pushes.previous is 'The nearest earlier pass on the branch that counts.';
comment on column fleetrender.pushes.counts is 'Whether it spent from a budget or changed the size of the fleet.';

create table fleetrender.adopted_commits (
    id      bigint generated always as identity primary key,
    target  text not null,
    commit  text not null,
    lineage text not null,
    pass    text
);
comment on table fleetrender.adopted_commits is 'Internal: recent commits by others at which this database was known to be the right one.';

create table fleetrender.lineage_holds (
    lineage     text not null,
    subject     text not null,
    is_file     boolean not null,
    cause       text not null,
    reason      text not null,
    cluster     text,
    action      text,
    detail      text,
    since       timestamptz not null default clock_timestamp(),
    latch       text,
    fingerprint text,
    primary key (lineage, subject, is_file)
);
comment on table fleetrender.lineage_holds is 'Internal: the holds of each history, so that they outlast a new git.url, and a pass against another history can''t end them.';
comment on column fleetrender.lineage_holds.latch is 'The cause that lasts until the difference is approved or undone.';

create view fleetrender.holds as
select subject, is_file, cause, reason, cluster, action, detail, since, fingerprint from fleetrender.lineage_holds
where lineage = (select lineage from fleetrender.slots where slot = 'helm_render');
comment on view fleetrender.holds is 'Tenants and files that are kept as git has them. Mend the rows, or run `fleetrender approve`.';
comment on column fleetrender.holds.subject is 'The tenant, or the path of the file.';
comment on column fleetrender.holds.is_file is 'Whether the subject is a file.';
comment on column fleetrender.holds.cause is 'bad_row, disruptions, stops, changes, unreadable or unknown_commit.';
comment on column fleetrender.holds.reason is 'The cause in words, with the fix.';
comment on column fleetrender.holds.cluster is 'Where git has it or, for a newcomer, where it would go.';
comment on column fleetrender.holds.action is 'What releasing it would do: add, update, stop, move or remove.';
comment on column fleetrender.holds.detail is 'The place and the keys that would change.';
comment on column fleetrender.holds.since is 'When it was first held.';
comment on column fleetrender.holds.fingerprint is 'Internal: names the exact change. Null for a bad row, which can''t be approved.';

create table fleetrender.approvals (
    id          bigint generated always as identity primary key,
    fingerprint text not null
);
comment on table fleetrender.approvals is 'Internal: released holds that no pass has seen yet.';

create table fleetrender.published (
    tenant       text primary key,
    cluster      text not null,
    batch        bigint,
    namespace    text not null,
    state        text not null,
    commit       text not null,
    published_at timestamptz not null default clock_timestamp(),
    fingerprint  text not null,
    requested_at timestamptz
);
comment on table fleetrender.published is 'What git held at the last successful pass. Passes go by git itself, and by this copy only while the branch is gone.';
comment on column fleetrender.published.tenant is 'The tenant.';
comment on column fleetrender.published.cluster is 'The folder under clusters/.';
comment on column fleetrender.published.batch is 'Its batch file, or null if only the networking file shows it.';
comment on column fleetrender.published.namespace is 'Its namespace.';
comment on column fleetrender.published.state is 'Its state.';
comment on column fleetrender.published.commit is 'The commit in which its present entry was first seen.';
comment on column fleetrender.published.published_at is 'When that was.';
comment on column fleetrender.published.fingerprint is 'Internal: names its exact entry.';
comment on column fleetrender.published.requested_at is 'When the oldest request that this entry served was made, if there was one.';

create table fleetrender.actions (
    id       bigint generated always as identity primary key,
    slot     text not null,
    action   text not null,
    role     text not null default coalesce(nullif(current_setting('role'), 'none'), session_user),
    actor    text default nullif(current_setting('fleetrender.actor', true), ''),
    acted_at timestamptz not null default clock_timestamp(),
    detail   text
);
comment on table fleetrender.actions is 'Who paused, resumed, requested or approved, and when. The latest 1,000 of each kind.';
comment on column fleetrender.actions.id is 'Counts up.';
comment on column fleetrender.actions.slot is 'The slot that was acted on.';
comment on column fleetrender.actions.action is 'pause, resume, request or approve.';
comment on column fleetrender.actions.role is 'The database role.';
comment on column fleetrender.actions.actor is 'user@host as the command reported it, or null from SQL.';
comment on column fleetrender.actions.acted_at is 'When.';
comment on column fleetrender.actions.detail is 'What was approved.';
