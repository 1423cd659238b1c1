-- Additive: the release before this one goes on working with it, and knows no rollouts.

-- Whoever changes anything of a rollout locks this row first. It is made by the first who needs it.
create table fleetrender.rollout_control (
    only_row     boolean primary key default true check (only_row),
    version      bigint not null default 0,
    frozen_until timestamptz,
    promoted     text[] not null default '{}',
    steered_by   jsonb
);
comment on table fleetrender.rollout_control is 'Internal: the freeze, and the tenants that a person has released by name.';
comment on column fleetrender.rollout_control.version is 'Counts the verdicts and the commands. A pass that has missed one starts again.';
comment on column fleetrender.rollout_control.frozen_until is 'Null without a freeze, and infinity for one with no end.';
comment on column fleetrender.rollout_control.steered_by is 'Who last promoted or reverted, and why. Null once the rollout has failed by itself.';

-- Numbered by the leader. No sequence, so it needs no care after logical replication.
create table fleetrender.rollout_states (
    id            bigint primary key,
    status        text not null,
    summary       text not null,
    patterns      text[] not null,
    main_keys     text[] not null,
    new_values    jsonb not null,
    cohort        integer not null,
    last_cohort   integer not null,
    diverted      text[] not null,
    tenants       bigint not null,
    released      bigint not null,
    turns         bigint not null,
    past_waves    bigint[] not null,
    coming_waves  bigint[] not null,
    step          integer not null,
    is_wave_due   boolean not null,
    promotion     text,
    message       text not null,
    started_at    timestamptz not null default clock_timestamp(),
    ended_at      timestamptz,
    failed        bigint not null default 0,
    named_by_gate text[] not null default '{}',
    well_since    timestamptz,
    blind_since   timestamptz,
    sighted_at    timestamptz,
    progressed_at timestamptz not null default clock_timestamp(),
    versions      jsonb not null default '[]'
);
create unique index one_open_rollout on fleetrender.rollout_states ((true)) where ended_at is null;
comment on table fleetrender.rollout_states is 'Internal: the rows behind fleetrender.rollouts.';

create table fleetrender.rollout_tenants (
    tenant        text primary key,
    rollout       bigint not null,
    stage         text not null,
    keys          jsonb not null,
    cohort        integer not null,
    turn          bigint not null,
    past          text not null,
    wave          integer,
    is_witness    boolean not null,
    is_promoted   boolean not null,
    is_pinned     boolean not null,
    is_reverted   boolean not null,
    recall        jsonb,
    published_at  timestamptz,
    has_been_well boolean not null default false,
    is_unwell     boolean not null default false,
    failure       text,
    is_accepted   boolean not null default false
);
create index on fleetrender.rollout_tenants (stage, published_at) where stage in ('released', 'barred');
create index on fleetrender.rollout_tenants (rollout) where failure is not null;
create index on fleetrender.rollout_tenants (rollout) where is_pinned;
comment on table fleetrender.rollout_tenants is 'Internal: the tenants of the latest rollout, and those that an earlier one has left waiting.';
comment on column fleetrender.rollout_tenants.keys is 'Hashes, and not the values. A revert reads those from the commit in recall.';

create table fleetrender.rollout_hotfixes (
    tenant  text primary key,
    keys    jsonb not null,
    made_at timestamptz not null default clock_timestamp()
);
comment on table fleetrender.rollout_hotfixes is 'Internal: the changes of rollout keys that went at once. They count towards rollout.threshold.';

create view fleetrender.rollouts as
select id,
       case when status = 'running' and (is_frozen or blind_since is not null) then 'paused' else status end as status,
       summary,
       cardinality(past_waves) as wave,
       cardinality(past_waves) + cardinality(coming_waves) as waves,
       tenants, released, failed,
       case when status <> 'running' or is_frozen is not true then message
            when frozen_until = 'infinity' then 'paused until `fleetrender rollout resume`'
            else 'paused until ' || to_char(frozen_until at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"') end as message,
       started_at, ended_at
from fleetrender.rollout_states
left join (select frozen_until, frozen_until > statement_timestamp() as is_frozen from fleetrender.rollout_control) control on true;
comment on view fleetrender.rollouts is 'Each change that went out in waves, or is doing so. At most one has not ended.';
comment on column fleetrender.rollouts.id is 'Counts up.';
comment on column fleetrender.rollouts.status is 'running, paused, halted or reverted while it is open; then superseded or complete.';
comment on column fleetrender.rollouts.summary is 'What it changes. Values are shortened, and masked where `redact` says so.';
comment on column fleetrender.rollouts.wave is 'How many waves have been released.';
comment on column fleetrender.rollouts.waves is 'How many there will be. It can change as tenants join.';
comment on column fleetrender.rollouts.tenants is 'How many tenants it is for.';
comment on column fleetrender.rollouts.released is 'How many of them have the new values, or had them when it ended.';
comment on column fleetrender.rollouts.failed is 'How many have failed, whether or not a person has accepted that.';
comment on column fleetrender.rollouts.message is 'What it waits for, or why it stopped or ended.';
comment on column fleetrender.rollouts.started_at is 'When it began.';
comment on column fleetrender.rollouts.ended_at is 'When it was superseded or completed. Null while it is open.';

alter table fleetrender.deferrals alter column cluster drop not null, alter column namespace drop not null,
    add column awaits text not null default 'namespace';
create index on fleetrender.deferrals (tenant) where awaits = 'namespace';
comment on column fleetrender.deferrals.awaits is 'namespace, wave, pin, thaw (the end of a freeze), or resume (a rollout has failed with its values).';
comment on column fleetrender.deferrals.until is 'When it is due, or null if no time ends the wait.';
comment on column fleetrender.deferrals.namespace is 'That namespace. Both are null if it waits for something else.';
comment on table fleetrender.actions is 'Who paused, resumed, requested, approved or steered a rollout, and when. The latest 1,000 of each kind.';
comment on column fleetrender.actions.action is 'pause, resume, request or approve; or rollout pause, rollout resume, rollout promote or rollout revert.';
comment on column fleetrender.actions.detail is 'What was approved, or what was done to a rollout.';
comment on column fleetrender.requests.operation is 'INSERT, UPDATE, DELETE or TRUNCATE; else REQUEST, RENDER, APPROVE, ROLLOUT, HANDOVER, DUE, or MERGED for many requests in one.';

alter table fleetrender.change_log add column rollout bigint;
create or replace view fleetrender.changes as
select tenant, action, keys, commit, published_at, requested_by, approved_by, reason, rollout, applied_at, place, commit_number
from fleetrender.change_log join fleetrender.change_commits on number = commit_number
where published_at is not null;

create function fleetrender.promote_tenant(chosen text) returns text
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    wait fleetrender.deferrals;
begin
    select * into wait from fleetrender.deferrals where tenant = chosen and awaits <> 'namespace';
    if not found then
        raise '% has no change that waits for a rollout', quote_literal(chosen)
            using hint = '`fleetrender why` says where its change is.';
    elsif wait.awaits = 'pin' then
        raise '% is pinned', quote_literal(chosen) using hint = 'Make its fleetrender.not_before null first.';
    end if;
    update fleetrender.rollout_control set promoted = promoted || chosen;
    return format('released %s', chosen);
end $$;
comment on function fleetrender.promote_tenant is 'Internal: a part of steer_rollout.';

create function fleetrender.promote_waves(open fleetrender.rollout_states, is_all boolean) returns text
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    -- Small changes that a freeze has stopped. They are in no rollout.
    hotfixes text[] := array(select tenant from fleetrender.deferrals where is_all and awaits = 'thaw');
begin
    if open.status in ('halted', 'reverted') then
        raise 'rollout % is %', open.id, open.status
            using hint = 'Run `fleetrender rollout resume` first, which accepts its failures.';
    elsif open.id is null and hotfixes = '{}' then
        raise 'no rollout is open' using hint = 'A small change that a freeze has stopped goes with --tenant or --all.';
    end if;
    update fleetrender.rollout_control set promoted = promoted || hotfixes;
    update fleetrender.rollout_states set promotion = case when is_all or promotion = 'all' then 'all' else 'wave' end where id = open.id;
    return case when is_all then 'released all that waits and is not pinned'
                when open.promotion is not null then format('released no more of rollout %s, since the last promotion still waits for a pass', open.id)
                when open.coming_waves = '{}' then format('ended the last wave of rollout %s', open.id)
                else format('released the next wave of rollout %s', open.id) end;
end $$;
comment on function fleetrender.promote_waves is 'Internal: a part of steer_rollout.';

create function fleetrender.resume_rollouts(open fleetrender.rollout_states) returns text
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    done text[] := '{}';
begin
    update fleetrender.rollout_control set frozen_until = null where frozen_until > clock_timestamp();
    if found then
        done := done || 'ended the freeze'::text;
        update fleetrender.rollout_states set progressed_at = clock_timestamp() where id = open.id;
    end if;
    if open.status in ('halted', 'reverted') then
        update fleetrender.rollout_tenants set is_accepted = true where rollout = open.id and failure is not null;
        update fleetrender.rollout_states
        set status = 'running', message = 'it has been resumed', well_since = null, progressed_at = clock_timestamp()
        where id = open.id;
        -- Unless the revert has yet to be published, it starts again with a first wave.
        update fleetrender.rollout_states set past_waves = '{}', step = 0
        where id = open.id and open.status = 'reverted' and released < (select sum(size) from unnest(past_waves) size);
        done := done || format('resumed rollout %s, and accepted its failures', open.id);
    end if;
    -- Only if that is all that the person can have meant.
    if done = '{}' then
        delete from fleetrender.rollout_tenants where stage = 'barred';
        if found then
            done := array['accepted the values that an earlier rollout failed with'];
        end if;
    end if;
    return nullif(array_to_string(done, '; '), '');
end $$;
comment on function fleetrender.resume_rollouts is 'Internal: a part of steer_rollout.';

-- Returns what it did, or null if there was nothing to do.
create function fleetrender.steer_rollout(verb text, tenant text default null, until timestamptz default null) returns text
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    open fleetrender.rollout_states;
    done text;
begin
    insert into fleetrender.rollout_control as control (version) values (1)
    on conflict (only_row) do update set version = control.version + 1;
    select * into open from fleetrender.rollout_states where ended_at is null;

    if verb = 'pause' then
        if until <= clock_timestamp() then
            raise 'that time has passed' using hint = 'Give one that is still to come, or none.';
        end if;
        update fleetrender.rollout_control set frozen_until = coalesce(until, 'infinity'), promoted = '{}';
        update fleetrender.rollout_states set promotion = null where id = open.id;
        update fleetrender.rollout_tenants set is_promoted = false where stage = 'released' and published_at is null;
        done := 'paused rollouts' || coalesce(' until ' || to_char(until at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"'), '');
    elsif verb = 'resume' then
        done := fleetrender.resume_rollouts(open);
    elsif verb = 'promote' and steer_rollout.tenant is not null then
        done := fleetrender.promote_tenant(steer_rollout.tenant);
    elsif verb in ('promote', 'promote all') then
        done := fleetrender.promote_waves(open, verb = 'promote all');
    elsif verb = 'revert' then
        if open.id is null then
            raise 'no rollout is open' using hint = 'To undo one that is complete, write the earlier values to the rows.';
        end if;
        update fleetrender.rollout_control set promoted = '{}';
        update fleetrender.rollout_states
        set status = 'reverted', is_wave_due = false, promotion = null,
            message = case when status = 'running' then 'a person has reverted it' else message end
        where id = open.id;
        done := format('reverted rollout %s', open.id);
    else
        raise 'there is no verb %', quote_nullable(verb) using hint = 'Use pause, resume, promote, promote all or revert.';
    end if;

    if done is not null then
        perform fleetrender.catch_up_sequences();
        with logged as (
            insert into fleetrender.actions (slot, action, detail)
            values ('helm_render', 'rollout ' || split_part(verb, ' ', 1), fleetrender.readable(done, 400))
            returning role || coalesce(' (' || actor || ')', '') as approved_by, reason
        )
        update fleetrender.rollout_control set steered_by = (select to_jsonb(logged) from logged) where verb not in ('pause', 'resume');
        insert into fleetrender.requests (operation) values ('ROLLOUT');
        if fleetrender.sends_notify() and fleetrender.is_daemon_asleep() then
            notify fleetrender;
        end if;
    end if;
    return done;
end $$;
comment on function fleetrender.steer_rollout is 'Internal: what the verbs of `fleetrender rollout` do. It records who called it.';

revoke execute on function fleetrender.steer_rollout, fleetrender.promote_tenant, fleetrender.promote_waves, fleetrender.resume_rollouts
from public;

-- Each role can do with rollouts what it could do with the rest, even if `migrate` is not given its name again.
do $$
declare
    tables constant text := 'fleetrender.rollout_control, fleetrender.rollout_states, fleetrender.rollout_tenants, fleetrender.rollout_hotfixes';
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
            execute format('grant select on fleetrender.rollouts, fleetrender.tracked, %s to %s', tables, name);
        elsif privilege = 'INSERT' then
            execute format('grant insert, update, delete on %s to %s', tables, name);
        elsif privilege = 'EXECUTE' then
            execute format('grant execute on function fleetrender.steer_rollout to %s', name);
        end if;
    end loop;
end $$;
