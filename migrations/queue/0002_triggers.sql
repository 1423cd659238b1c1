-- By ctid, because a scan would take predicate locks, and those can fail a serializable writer.
create function fleetrender.withdraw(own_requests tid[]) returns void
language sql set search_path = pg_catalog, pg_temp set enable_seqscan = off
begin atomic
    delete from fleetrender.requests where ctid = any (own_requests);
end;
comment on function fleetrender.withdraw is 'Internal: takes back requests that this transaction made.';

-- Arguments: the column that names the tenant, or '', and then the columns that matter, if not all do.
--
-- A row trigger, because only those follow partitions and logical replication. It only appends, so no
-- writer waits for another. EXECUTE stays public: making a partition of a watched table needs it.
create function fleetrender.request_render() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    -- This transaction's requests so far, or 'all' once it has asked for "anything".
    made    text := coalesce(nullif(current_setting('fleetrender.requests_made', true), ''), '{}');
    tenants text[];
    tenant  text;
    is_same boolean;
    request tid;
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

    if made = '{}' and fleetrender.sends_notify() then
        notify fleetrender;
    end if;
    foreach tenant in array tenants loop
        insert into fleetrender.requests (tenant, table_name, operation)
        values (tenant, format('%I.%I', tg_table_schema, tg_table_name), tg_op) returning ctid into request;
        made := case when tenant is null then 'all' else (made::tid[] || request)::text end;
    end loop;
    made := set_config('fleetrender.requests_made', made, true);
    return null;
end $$;
comment on function fleetrender.request_render is 'The trigger that `fleetrender watch` installs.';

create function fleetrender.table_family(root regclass) returns table (member regclass, is_clone boolean)
language sql stable set search_path = pg_catalog, pg_temp
begin atomic
    with recursive family (oid) as (
        select root::oid union select i.inhrelid from pg_inherits i join family f on i.inhparent = f.oid
    )
    select c.oid::regclass, c.relispartition and c.oid <> root
    from family join pg_class c using (oid) where c.relkind in ('r', 'p') order by c.oid <> root, c.oid;
end;
comment on function fleetrender.table_family is 'Internal: a table with its partitions and children. A clone gets its row triggers from its parent.';

-- ENABLE ALWAYS, or a logical replica's writes would go unseen.
create function fleetrender.watch_statements(root regclass, tenant_column text, columns text[]) returns setof text
language sql stable set search_path = pg_catalog, pg_temp
begin atomic
    select format(template, member, (select string_agg(quote_literal(c), ', ') from unnest(coalesce(tenant_column, '') || columns) c))
    from fleetrender.table_family(root) with ordinality family (member, is_clone, place), (values
        (1, true, 'create or replace trigger fleetrender_rows after insert or update or delete on %s for each row execute function fleetrender.request_render(%s)'),
        (2, true, 'alter table %s enable always trigger fleetrender_rows'),
        (3, false, 'create or replace trigger fleetrender_truncate after truncate on %s for each statement execute function fleetrender.request_render()'),
        (4, false, 'alter table %s enable always trigger fleetrender_truncate')
    ) statements (step, is_inherited, template)
    where not (is_clone and is_inherited) order by place, step;
end;
comment on function fleetrender.watch_statements is 'Internal: the statements behind `fleetrender watch`.';

create view fleetrender.watches as
select format('%I.%I', n.nspname, c.relname) as table_name,
       nullif(arguments[1], '') as tenant_column,
       nullif(arguments[2:t.tgnargs], '{}') as columns,
       (select format('the trigger on %I.%I names the column %I, which is gone; run `fleetrender watch` on that table again', n.nspname, c.relname, name)
        from unnest(arguments[:t.tgnargs]) name
        where name <> '' and not exists (select from pg_attribute a where a.attrelid = c.oid and a.attname = name and not a.attisdropped)
        limit 1) as problem
from pg_trigger t
join pg_class c on c.oid = t.tgrelid
join pg_namespace n on n.oid = c.relnamespace,
lateral (select array(select convert_from(decode(part[1], 'hex'), current_setting('server_encoding'))
                      from regexp_matches(encode(t.tgargs, 'hex'), '((?:[1-9a-f].|0[1-9a-f])*)00', 'g') part) as arguments) parsed
where t.tgname = 'fleetrender_rows' and t.tgparentid = 0;
comment on view fleetrender.watches is 'The tables whose changes ask for a render.';
comment on column fleetrender.watches.table_name is 'The table.';
comment on column fleetrender.watches.tenant_column is 'The column that names the tenant. Without one, each change asks for a full pass.';
comment on column fleetrender.watches.columns is 'The columns whose updates matter, or null for all.';
comment on column fleetrender.watches.problem is 'Why the trigger no longer fits the table. Writes still succeed, and ask for a full pass.';
