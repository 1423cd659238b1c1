-- Additive: the release before this one goes on working with it, and finds each change by its poll.

create index pushes_by_age on fleetrender.pushes (created_at);
alter table fleetrender.pushes add column correction text;
comment on table fleetrender.pushes is 'Internal: the journal. A row is written before each push, under the id in the commit''s Fleet-Pass trailer.';
comment on column fleetrender.pushes.correction is 'format or values, if it put right somebody''s edit of our files.';

create table fleetrender.watched_tables (
    schema_name   text not null,
    table_name    text not null,
    table_oid     oid not null,
    tenant_column text,
    columns       text[],
    primary key (schema_name, table_name)
);
comment on table fleetrender.watched_tables is 'Internal: the tables that were last seen with our triggers, so that one that is swapped for another is noticed.';

-- Logical replication copies rows, and not the sequences that numbered them.
create function fleetrender.catch_up_sequences() returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    numbered regclass;
    counter  text;
begin
    for numbered, counter in
        select c.oid, pg_get_serial_sequence(c.oid::regclass::text, 'id')
        from unnest('{renders,actions,approvals,adopted_commits,removals,builds}'::text[]) name
        join pg_class c on c.oid = format('fleetrender.%I', name)::regclass
    loop
        execute format('select setval(%1$L, max(id)) from %2$s having max(id) >= (select last_value + is_called::int from %1$s)', counter, numbered);
    end loop;
end $$;
comment on function fleetrender.catch_up_sequences is 'Internal: moves our sequences past the ids that are in use.';

-- It skips the rows that somebody else is merging or acknowledging, so it never waits.
create function fleetrender.merge_requests(at_most integer) returns void
language sql set search_path = pg_catalog, pg_temp as $$
    with merged as (
        delete from fleetrender.requests where ctid = any (array(
            select ctid from fleetrender.requests where operation <> 'RENDER' or requested_at < now() - interval '1 day'
            limit at_most for update skip locked))
        returning slot, requested_at
    )
    insert into fleetrender.requests (slot, operation, requested_at)
    select slot, 'MERGED', min(requested_at) from merged group by slot
$$;
comment on function fleetrender.merge_requests is 'Internal: many requests become one for "anything".';

-- One request in 127 calls this, so that the table stays small while no daemon runs.
create function fleetrender.limit_requests() returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    -- Reading the table could fail a serializable writer.
    if current_setting('transaction_isolation') = 'serializable' then
        return;
    end if;
    -- A leader merges them itself, and leaves dead rows that would make the count slow.
    if exists (select from fleetrender.slots where slot = 'helm_render' and lease_expires_at > clock_timestamp()) then
        return;
    end if;
    if exists (select from fleetrender.requests offset 1000) then
        perform fleetrender.merge_requests(5000);
    end if;
exception when serialization_failure then
    -- Under repeatable read, somebody else has merged or served them since the snapshot.
    null;
end $$;
comment on function fleetrender.limit_requests is 'Internal: merges the requests once there are over 1,000.';

-- How a writer wakes the daemon. NOTIFY makes commits take turns, so only a daemon that is asleep gets one.
--
-- The daemon holds an advisory lock while it sleeps. A writer that can share that lock sends nothing. It keeps its
-- share until it ends, so the daemon can't take the lock meanwhile, and goes on looking at the queue.
create function fleetrender.is_daemon_asleep() returns boolean
language sql volatile return not pg_try_advisory_xact_lock_shared(7380385375773483371);
comment on function fleetrender.is_daemon_asleep is 'Internal: whether a request needs a NOTIFY.';

create or replace function fleetrender.request_render() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    -- This transaction's requests so far, or 'all' once it has asked for "anything".
    made    text := coalesce(nullif(current_setting('fleetrender.requests_made', true), ''), '{}');
    tenants text[];
    tenant  text;
    is_same boolean;
    request tid;
    request_id bigint;
begin
    if made = 'all' then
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
    if request_id % 127 = 0 then
        perform fleetrender.limit_requests();
    end if;
    return null;
end $$;

create function fleetrender.request() returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    request_id bigint;
begin
    if fleetrender.sends_notify() and fleetrender.is_daemon_asleep() then
        notify fleetrender;
    end if;
    insert into fleetrender.requests (operation) values ('CALL') returning id into request_id;
    if request_id % 127 = 0 then
        perform fleetrender.limit_requests();
    end if;
end $$;
comment on function fleetrender.request is 'Asks for a full pass. It is safe in any transaction, a serializable one too.';
revoke execute on function fleetrender.request from public;

create or replace function fleetrender.update_queue() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    wanted text := new.status;
    done   text;
begin
    new.status := old.status;
    if new is distinct from old then
        raise 'only the column status of the queue can be set' using errcode = 'feature_not_supported';
    elsif wanted = 'pending' then
        insert into fleetrender.requests (slot, operation) values (old.slot, 'REQUEST');
        perform fleetrender.limit_requests();
        done := 'request';
        if old.status = 'disabled' then
            raise notice 'slot % stays disabled; the request is kept until it is resumed', old.slot
                using hint = 'Set status to ''idle'' to resume.';
        end if;
    elsif wanted = 'disabled' then
        update fleetrender.slots set paused_at = clock_timestamp() where slot = old.slot and paused_at is null returning 'pause' into done;
    elsif wanted = 'idle' then
        update fleetrender.slots set paused_at = null where slot = old.slot and paused_at is not null returning 'resume' into done;
    else
        raise 'status can''t be %', quote_nullable(wanted) using errcode = 'check_violation',
            hint = 'Use ''pending'' to ask for a pass, ''disabled'' to pause, or ''idle'' to resume.';
    end if;

    if done is not null then
        perform fleetrender.catch_up_sequences();
        insert into fleetrender.actions (slot, action) values (old.slot, done);
    end if;
    -- A transaction that has notified can't be prepared.
    if fleetrender.sends_notify() and current_setting('max_prepared_transactions') = '0' then
        notify fleetrender;
    end if;
    select * into new from fleetrender.queue where slot = old.slot;
    return new;
end $$;

do $$
declare
    grantee_name text;
begin
    -- A role that could run the daemon still can, even where new functions are not granted to public.
    -- The owner is among them, since the trigger runs as the owner, and another role may be migrating.
    for grantee_name in
        select grantee::regrole::text from pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        where oid = 'fleetrender.pushes'::regclass and privilege_type = 'INSERT' and grantee <> 0
    loop
        execute format('grant update on fleetrender.requests to %s', grantee_name);
        execute format('grant select, insert, update, delete on fleetrender.watched_tables to %s', grantee_name);
        execute format('grant execute on all functions in schema fleetrender to %s', grantee_name);
    end loop;

    for grantee_name in
        select grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fleetrender.queue'::regclass and privilege_type = 'UPDATE' and grantee <> 0
    loop
        execute format('grant execute on function fleetrender.request to %s', grantee_name);
    end loop;
end $$;

comment on column fleetrender.requests.operation is 'INSERT, UPDATE, DELETE or TRUNCATE; else REQUEST, CALL (of fleetrender.request), RENDER, APPROVE, HANDOVER, DUE, or MERGED for many requests in one.';

-- Last, because from here on writers wait for the commit.
--
-- No sequence, which would change the writer's lastval(). No unique index, on which a writer could wait or fail, as
-- could logical replication. The id is the time in microseconds, and then 12 bits that tell transactions apart.
alter table fleetrender.requests
    alter column id drop identity,
    drop constraint requests_pkey,
    replica identity full;
alter table fleetrender.requests alter column id set default
    ((date_part('epoch', clock_timestamp() - timestamptz '2025-01-01 00:00:00+00') * 1000000)::bigint << 12)
    | (pg_current_xact_id()::text::bigint & 4095);
