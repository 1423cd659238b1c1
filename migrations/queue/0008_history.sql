-- Additive: the release before this one goes on working with it, and records no changes.

-- A name or a reason must never fail a write, nor the pass that reads it.
create function fleetrender.readable(words text, max_length integer) returns text
language plpgsql stable strict set search_path = pg_catalog, pg_temp as $$
begin
    words := left(words, max_length);
    if getdatabaseencoding() <> 'UTF8' then
        begin
            perform convert_to(words, 'UTF8');
        exception when data_exception then
            words := regexp_replace(words, '[^ -~]', '?', 'g');
        end;
    end if;
    return nullif(words, '');
end $$;
comment on function fleetrender.readable is 'Internal: cuts a text to a length, and replaces bytes that are no characters.';
grant execute on function fleetrender.readable to public;

-- Numbered by the leader, in the order of the branch. No sequence, so it needs no care after logical replication.
create table fleetrender.change_commits (
    number          bigint primary key,
    push            text not null unique,
    commit          text not null,
    tenants         integer not null,
    proposed_at     timestamptz not null default clock_timestamp(),
    published_at    timestamptz,
    served_requests bigint[],
    served_merges   bigint[]
);
create index on fleetrender.change_commits (published_at);
comment on table fleetrender.change_commits is 'Internal: the commits behind fleetrender.changes. A row is written before the push.';
comment on column fleetrender.change_commits.published_at is 'Null until a pass has seen the commit on the branch.';

create table fleetrender.change_log (
    commit_number bigint not null,
    applied_at    timestamptz,
    tenant        text collate "C" not null,
    action        text not null,
    place         text not null,
    keys          jsonb not null,
    requested_by  text[] not null,
    approved_by   text,
    reason        text,
    awaited       text,
    primary key (tenant, commit_number)
);
create index on fleetrender.change_log (commit_number);
create index on fleetrender.change_log (tenant) where awaited is not null;
comment on table fleetrender.change_log is 'Internal: the rows behind fleetrender.changes, with those of pushes that may yet land.';
comment on column fleetrender.change_log.awaited is 'While Argo CD is watched for it: the fingerprint of its entry, or '''' for a removal.';

create view fleetrender.changes as
select tenant, action, keys, commit, published_at, requested_by, approved_by, reason, null::bigint as rollout, applied_at,
       place, commit_number
from fleetrender.change_log join fleetrender.change_commits on number = commit_number
where published_at is not null;
comment on view fleetrender.changes is 'A row for each tenant that a commit changed, once that commit is on the branch. Kept for history.keep.';
comment on column fleetrender.changes.tenant is 'The tenant.';
comment on column fleetrender.changes.action is 'add, update, stop, move or remove.';
comment on column fleetrender.changes.keys is 'A list of key, from and to. Values are shortened, and masked where `redact` says so.';
comment on column fleetrender.changes.commit is 'The commit.';
comment on column fleetrender.changes.published_at is 'When it was pushed.';
comment on column fleetrender.changes.requested_by is 'Whoever wrote the rows: fleetrender.actor if it was set, else the role. For an edit of the layers, its author.';
comment on column fleetrender.changes.approved_by is 'If it was held: the role that approved it and, in brackets, the name that it gave.';
comment on column fleetrender.changes.reason is 'The reason given with the approval.';
comment on column fleetrender.changes.rollout is 'The rollout that it was part of, or null.';
comment on column fleetrender.changes.applied_at is 'When Argo CD was first seen to have it. Null if it never was, as when a newer change came first.';
comment on column fleetrender.changes.place is 'Its cluster and batch, or its way from one place to another.';
comment on column fleetrender.changes.commit_number is 'Counts up along the branch, whatever the clock does.';

create table fleetrender.waiting_writers (
    tenant      text collate "C" primary key,
    writers     text[] not null,
    bad_row     text,
    early_since timestamptz
);
comment on table fleetrender.waiting_writers is 'Internal: who wrote the rows of tenants that are held, scheduled or not yet in the source.';
comment on column fleetrender.waiting_writers.bad_row is 'A hash of the row while it is bad, which shows whether a later write has changed it.';
comment on column fleetrender.waiting_writers.early_since is 'Set while the tenant is not in the source. The row is deleted 7 days after.';

-- A writer may fill it, so like the requests it has no sequence and no unique index.
create table fleetrender.merged_writers (
    id      bigint not null default (date_part('epoch', clock_timestamp()) * 1000000)::bigint,
    tenants text[] not null,
    writers text[] not null
);
alter table fleetrender.merged_writers replica identity full;
comment on table fleetrender.merged_writers is 'Internal: who wrote which tenant, for the last 1,000 merges of requests that no pass has served.';

-- The caller can choose the name and the reason, and not the role.
alter table fleetrender.approvals add column role text, add column actor text, add column reason text;
alter table fleetrender.approvals
    alter column role set default coalesce(nullif(current_setting('role'), 'none'), session_user),
    alter column actor set default fleetrender.readable(current_setting('fleetrender.actor', true), 200);

alter table fleetrender.actions add column reason text;
alter table fleetrender.actions
    alter column actor set default fleetrender.readable(current_setting('fleetrender.actor', true), 200),
    alter column reason set default fleetrender.readable(current_setting('fleetrender.reason', true), 1000);
comment on column fleetrender.actions.actor is 'user@host as the command reported it or, from SQL, fleetrender.actor.';
comment on column fleetrender.actions.reason is '--reason or, from SQL, fleetrender.reason.';

alter table fleetrender.slots add column history_keep double precision;
comment on column fleetrender.slots.history_keep is 'The last daemon''s history.keep, in seconds. A command never keeps less.';

create function fleetrender.approve_exactly(fingerprints text[], reason text) returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    why      text := fleetrender.readable(coalesce(reason, current_setting('fleetrender.reason', true)), 1000);
    released integer;
begin
    if length(reason) > 1000 then
        raise 'the reason is longer than 1000 characters' using errcode = 'string_data_right_truncation',
            hint = 'Shorten it, or give a link to the details.';
    end if;
    perform fleetrender.catch_up_sequences();
    with chosen as (
        select h.*, coalesce(h.action, 'replace') as verb from fleetrender.holds h where h.fingerprint in (select unnest(fingerprints))
    ), approved as (
        insert into fleetrender.approvals (fingerprint, database_id, reason)
        select fingerprint, (select fleetrender.database_id()), why from chosen
    ), summary as (
        select string_agg(words, ', ' order by array_position('{remove,move,stop,update,add,replace}', verb)) as words
        from (select verb, format('%s %s %s%s', verb, count(*), case when is_file then 'unreadable file' else 'tenant' end,
                                  case when count(*) > 1 then 's' end) as words
              from chosen group by verb, is_file) verbs
    ), examples as (
        select string_agg(subject, ', ') as names from (select subject from chosen order by subject collate "C" limit 20) first
    ), logged as (
        insert into fleetrender.actions (slot, action, detail, reason)
        select 'helm_render', 'approve', fleetrender.readable(words || ': ' || names, 400), why from summary, examples
        where words is not null
    )
    select count(*) into released from chosen;

    if released > 0 then
        insert into fleetrender.requests (operation) values ('APPROVE');
        if fleetrender.sends_notify() and fleetrender.is_daemon_asleep() then
            notify fleetrender;
        end if;
    end if;
    return released;
end $$;
comment on function fleetrender.approve_exactly is 'Internal: releases those of these changes that are held now, and records who did.';

create function fleetrender.approve(tenant text default null, cluster text default null, reason text default null) returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    chosen   text[];
    left_out text;
begin
    with open as (
        select h.subject, h.fingerprint, h.cause,
               (approve.tenant is null or h.subject = approve.tenant and not h.is_file)
                   and (approve.cluster is null or h.cluster in (approve.cluster, 'cluster-' || approve.cluster)) is true as is_named,
               -- The two tenants of a plain handover have the same reason. Those of chains and swaps make one group.
               case when count(*) over same = 2 and not bool_or(h.action = 'move') over same then h.reason end as pair
        from fleetrender.holds h
        where h.fingerprint is not null
          and not exists (select from fleetrender.approvals a
                          where a.fingerprint = h.fingerprint and a.database_id = (select fleetrender.database_id()))
        window same as (partition by h.reason)
    ), judged as (
        select *, cause <> 'namespace_reuse' or bool_and(is_named) over (partition by cause, pair) as is_whole from open
    )
    select array_agg(fingerprint) filter (where is_whole), min(subject) filter (where not is_whole)
    into chosen, left_out from judged where is_named;

    if approve.cluster is not null and chosen is null
       and not exists (select from (select p.cluster from fleetrender.published p union all select h.cluster from fleetrender.holds h) known
                       where known.cluster in (approve.cluster, 'cluster-' || approve.cluster)) then
        raise warning 'nothing is published or held in the cluster %', quote_literal(approve.cluster)
            using hint = 'fleetrender.holds has the cluster of each hold.';
    end if;
    if left_out is not null then
        raise warning '% is left out: a namespace is handed over for all its tenants at once, or not at all', quote_literal(left_out)
            using hint = 'Narrow by cluster alone, or run `fleetrender approve` with a --tenant for each.';
    end if;
    return fleetrender.approve_exactly(chosen, approve.reason);
end $$;
comment on function fleetrender.approve is 'Releases what fleetrender.holds shows now, and returns how many. An argument that is null narrows nothing.';

-- With the right to run update_queue, any role could put it on a view of its own, and pause the fleet.
revoke execute on function fleetrender.approve, fleetrender.approve_exactly, fleetrender.update_queue from public;

do $$
declare
    daemon text;
begin
    -- A role that could run the daemon still can.
    for daemon in
        select grantee::regrole::text from pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        where oid = 'fleetrender.pushes'::regclass and privilege_type = 'INSERT' and grantee <> 0
    loop
        execute format('grant select, insert, update, delete on fleetrender.change_commits, fleetrender.change_log,
                        fleetrender.waiting_writers, fleetrender.merged_writers to %s', daemon);
        execute format('grant select on fleetrender.changes to %s', daemon);
        execute format('grant execute on all functions in schema fleetrender to %s', daemon);
    end loop;
end $$;

create or replace function fleetrender.request_render() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    writer  text := coalesce(nullif(current_setting('fleetrender.actor', true), ''), current_setting('role'));
    -- This writer's requests so far in this transaction, or 'all' once it has asked for "anything".
    made    text := case when current_setting('fleetrender.requests_by', true) = writer
                         then current_setting('fleetrender.requests_made') else '{}' end;
    tenants text[];
    tenant  text;
    is_same boolean;
    request tid;
    request_id bigint;
begin
    -- Any role can put this trigger on a temporary table, and could so have a name recorded for any tenant.
    if made = 'all' or starts_with(tg_table_schema, 'pg_temp_') then
        return null;
    end if;
    if tg_op = 'UPDATE' and old *= new then
        return null;
    end if;

    if tg_level = 'ROW' then
        -- Columns are named only here, as text, so renaming or dropping one can't fail the write.
        -- concat() and not a cast: a cast could run the table owner's code with our rights.
        begin
            if tg_op = 'UPDATE' and tg_nargs > 1 then
                execute (select format('select concat(row(%s)) = concat(row(%s))',
                                       string_agg(format('($1).%I', c), ', '), string_agg(format('($2).%I', c), ', '))
                         from unnest(tg_argv) c where c <> '')
                    into is_same using old, new;
                if is_same then
                    return null;
                end if;
            end if;
            -- The usual names are spelt out, which saves planning a statement for each row.
            if tg_argv[0] = 'tenant_id' then
                tenants := array[concat(old.tenant_id), concat(new.tenant_id)];
            elsif tg_argv[0] = 'id' then
                tenants := array[concat(old.id), concat(new.id)];
            elsif tg_argv[0] <> '' then
                execute format('select array[concat(($1).%1$I), concat(($2).%1$I)]', tg_argv[0]) into tenants
                    using case when tg_op = 'INSERT' then new else old end, case when tg_op = 'DELETE' then old else new end;
            end if;
            tenants := case tg_op when 'INSERT' then tenants[2:] when 'DELETE' then tenants[:1] else tenants end;
        exception when syntax_error_or_access_rule_violation then
            tenants := null;
        end;
    end if;

    if tenants is null or '' = any (tenants) or greatest(length(tenants[1]), length(tenants[2])) > 128
       or cardinality(made::tid[]) >= 100 then
        perform fleetrender.withdraw(made::tid[]);
        tenants := '{null}';
    elsif tenants[1] = tenants[2] then
        tenants := tenants[:1];
    end if;

    if made = '{}' and fleetrender.sends_notify() and fleetrender.is_daemon_asleep() then
        notify fleetrender;
    end if;
    foreach tenant in array tenants loop
        insert into fleetrender.requests (tenant, table_name, operation)
        values (tenant, format('%I.%I', tg_table_schema, tg_table_name), tg_op) returning ctid, id into request, request_id;
        made := case when tenant is null then 'all' else (made::tid[] || request)::text end;
    end loop;
    made := set_config('fleetrender.requests_made', made, true);
    writer := set_config('fleetrender.requests_by', writer, true);
    if request_id % 127 = 0 then
        perform fleetrender.limit_requests();
    end if;
    return null;
end $$;

-- Last, because from here on writers wait for the commit.
alter table fleetrender.requests add column actor text, add column is_recorded boolean not null default false;
alter table fleetrender.requests alter column actor set default fleetrender.readable(nullif(current_setting('fleetrender.actor', true), ''), 200);
comment on column fleetrender.requests.actor is 'The writer''s fleetrender.actor, if it set one.';
comment on column fleetrender.requests.is_recorded is 'Internal: a commit that could not be acknowledged has named its writer already.';

-- Null for a request that only asks for a pass, and changed no row.
create function fleetrender.writer_of(request fleetrender.requests) returns text
language sql immutable
return case when (request.table_name is not null or request.operation = 'CALL') and not request.is_recorded
            then coalesce(request.actor, request.role) end;
comment on function fleetrender.writer_of is 'Internal: whom a request puts into requested_by.';
grant execute on function fleetrender.writer_of to public;

create or replace function fleetrender.merge_requests(at_most integer) returns void
language sql set search_path = pg_catalog, pg_temp as $$
    with merged as (
        delete from fleetrender.requests r where ctid = any (array(
            select ctid from fleetrender.requests where operation <> 'RENDER' or requested_at < now() - interval '1 day'
            limit at_most for update skip locked))
        returning slot, requested_at, tenant, fleetrender.writer_of(r) as writer
    ), kept as (
        insert into fleetrender.merged_writers (tenants, writers)
        select array_agg(tenant), array_agg(writer) from (select distinct tenant, writer from merged where writer is not null) pairs
        having count(*) > 0
    ), forgotten as (
        delete from fleetrender.merged_writers where ctid = any (array(
            select ctid from fleetrender.merged_writers
            where id <= (select id from fleetrender.merged_writers order by id desc offset 999 limit 1) for update skip locked))
    )
    insert into fleetrender.requests (slot, operation, requested_at)
    select slot, 'MERGED', min(requested_at) from merged group by slot
$$;
