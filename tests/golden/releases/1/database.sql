--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: fleetrender; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA fleetrender;


--
-- Name: SCHEMA fleetrender; Type: COMMENT; Schema: -; Owner: -
--

COMMENT ON SCHEMA fleetrender IS 'The render queue. Start at the view fleetrender.queue.';


--
-- Name: groudon; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA groudon;


--
-- Name: SCHEMA groudon; Type: COMMENT; Schema: -; Owner: -
--

COMMENT ON SCHEMA groudon IS 'The reference fleet. A committed write here becomes a commit in git.';


--
-- Name: request_render(); Type: FUNCTION; Schema: fleetrender; Owner: -
--

CREATE FUNCTION fleetrender.request_render() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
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
end $_$;


--
-- Name: FUNCTION request_render(); Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON FUNCTION fleetrender.request_render() IS 'The trigger that `fleetrender watch` installs.';


--
-- Name: sends_notify(); Type: FUNCTION; Schema: fleetrender; Owner: -
--

CREATE FUNCTION fleetrender.sends_notify() RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN true;


--
-- Name: FUNCTION sends_notify(); Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON FUNCTION fleetrender.sends_notify() IS 'Whether triggers send NOTIFY. `fleetrender migrate` replaces it.';


--
-- Name: table_family(regclass); Type: FUNCTION; Schema: fleetrender; Owner: -
--

CREATE FUNCTION fleetrender.table_family(root regclass) RETURNS TABLE(member regclass, is_clone boolean)
    LANGUAGE sql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    BEGIN ATOMIC
 WITH RECURSIVE family(oid) AS (
          SELECT (table_family.root)::oid AS root
         UNION
          SELECT i.inhrelid
            FROM (pg_inherits i
              JOIN family f ON ((i.inhparent = f.oid)))
         )
  SELECT (c.oid)::regclass AS oid,
     (c.relispartition AND (c.oid <> (table_family.root)::oid))
    FROM (family
      JOIN pg_class c USING (oid))
   WHERE (c.relkind = ANY (ARRAY['r'::"char", 'p'::"char"]))
   ORDER BY (c.oid <> (table_family.root)::oid), c.oid;
END;


--
-- Name: FUNCTION table_family(root regclass); Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON FUNCTION fleetrender.table_family(root regclass) IS 'Internal: a table with its partitions and children. A clone gets its row triggers from its parent.';


--
-- Name: update_queue(); Type: FUNCTION; Schema: fleetrender; Owner: -
--

CREATE FUNCTION fleetrender.update_queue() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
declare
    wanted text := new.status;
    done   text;
begin
    new.status := old.status;
    if new is distinct from old then
        raise 'only the column status of the queue can be set' using errcode = 'feature_not_supported';
    elsif wanted = 'pending' then
        insert into fleetrender.requests (slot, operation) values (old.slot, 'REQUEST');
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
        insert into fleetrender.actions (slot, action) values (old.slot, done);
    end if;
    if fleetrender.sends_notify() then
        notify fleetrender;
    end if;
    select * into new from fleetrender.queue where slot = old.slot;
    return new;
end $$;


--
-- Name: FUNCTION update_queue(); Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON FUNCTION fleetrender.update_queue() IS 'Internal: makes the view fleetrender.queue take updates of status.';


--
-- Name: watch_statements(regclass, text, text[]); Type: FUNCTION; Schema: fleetrender; Owner: -
--

CREATE FUNCTION fleetrender.watch_statements(root regclass, tenant_column text, columns text[]) RETURNS SETOF text
    LANGUAGE sql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    BEGIN ATOMIC
 SELECT format(statements.template, family.member, ( SELECT string_agg(quote_literal(c.c), ', '::text) AS string_agg
            FROM unnest((COALESCE(watch_statements.tenant_column, ''::text) || watch_statements.columns)) c(c))) AS format
    FROM fleetrender.table_family(watch_statements.root) WITH ORDINALITY family(member, is_clone, place),
     ( VALUES (1,true,'create or replace trigger fleetrender_rows after insert or update or delete on %s for each row execute function fleetrender.request_render(%s)'::text), (2,true,'alter table %s enable always trigger fleetrender_rows'::text), (3,false,'create or replace trigger fleetrender_truncate after truncate on %s for each statement execute function fleetrender.request_render()'::text), (4,false,'alter table %s enable always trigger fleetrender_truncate'::text)) statements(step, is_inherited, template)
   WHERE (NOT (family.is_clone AND statements.is_inherited))
   ORDER BY family.place, statements.step;
END;


--
-- Name: FUNCTION watch_statements(root regclass, tenant_column text, columns text[]); Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON FUNCTION fleetrender.watch_statements(root regclass, tenant_column text, columns text[]) IS 'Internal: the statements behind `fleetrender watch`.';


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: requests; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.requests (
    id bigint NOT NULL,
    slot text DEFAULT 'helm_render'::text NOT NULL,
    tenant text,
    table_name text,
    operation text NOT NULL,
    requested_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    role text DEFAULT COALESCE(NULLIF(current_setting('role'::text), 'none'::text), (SESSION_USER)::text) NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');


--
-- Name: TABLE requests; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.requests IS 'What waits for a pass. A row goes once the remote has the change.';


--
-- Name: COLUMN requests.id; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.requests.id IS 'Taken when the row is written, so not in the order of commits.';


--
-- Name: COLUMN requests.slot; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.requests.slot IS 'The loop that is asked.';


--
-- Name: COLUMN requests.tenant; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.requests.tenant IS 'The tenant that changed, or null for "anything".';


--
-- Name: COLUMN requests.table_name; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.requests.table_name IS 'The table that was written, or null if a person or the daemon asked.';


--
-- Name: COLUMN requests.operation; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.requests.operation IS 'INSERT, UPDATE, DELETE or TRUNCATE; else REQUEST, RENDER, APPROVE, HANDOVER, or MERGED for many requests in one.';


--
-- Name: COLUMN requests.requested_at; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.requests.requested_at IS 'When the row was written.';


--
-- Name: COLUMN requests.role; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.requests.role IS 'The database role that wrote it.';


--
-- Name: withdraw(tid[]); Type: FUNCTION; Schema: fleetrender; Owner: -
--

CREATE FUNCTION fleetrender.withdraw(own_requests tid[]) RETURNS void
    LANGUAGE sql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    BEGIN ATOMIC
 DELETE FROM fleetrender.requests
   WHERE (requests.ctid = ANY (withdraw.own_requests));
END;


--
-- Name: FUNCTION withdraw(own_requests tid[]); Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON FUNCTION fleetrender.withdraw(own_requests tid[]) IS 'Internal: takes back requests that this transaction made.';


--
-- Name: honcho_instances; Type: TABLE; Schema: groudon; Owner: -
--

CREATE TABLE groudon.honcho_instances (
    tenant_id text NOT NULL,
    version_id text NOT NULL,
    status text DEFAULT 'pending'::text NOT NULL,
    namespace text,
    overrides jsonb DEFAULT '{}'::jsonb NOT NULL,
    CONSTRAINT honcho_instances_status_check CHECK ((status = ANY (ARRAY['pending'::text, 'updating'::text, 'live'::text, 'stopped'::text, 'deleted'::text])))
);


--
-- Name: TABLE honcho_instances; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON TABLE groudon.honcho_instances IS 'What each tenant runs.';


--
-- Name: COLUMN honcho_instances.status; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.honcho_instances.status IS 'pending and updating are written as live. A deleted tenant leaves the files.';


--
-- Name: COLUMN honcho_instances.overrides; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.honcho_instances.overrides IS 'A JSON object that is merged over the tenant''s entry.';


--
-- Name: tenant_batch_allocations; Type: TABLE; Schema: groudon; Owner: -
--

CREATE TABLE groudon.tenant_batch_allocations (
    tenant_id text NOT NULL,
    cluster_index integer NOT NULL,
    batch_index integer NOT NULL,
    is_allocated boolean DEFAULT true NOT NULL,
    CONSTRAINT tenant_batch_allocations_batch_index_check CHECK ((batch_index >= 0)),
    CONSTRAINT tenant_batch_allocations_cluster_index_check CHECK ((cluster_index >= 0))
);


--
-- Name: TABLE tenant_batch_allocations; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON TABLE groudon.tenant_batch_allocations IS 'Where each tenant runs. groudon.allocate(tenant_id) picks a place.';


--
-- Name: COLUMN tenant_batch_allocations.is_allocated; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.tenant_batch_allocations.is_allocated IS 'False takes the tenant out of the files and frees its place.';


--
-- Name: tenants; Type: TABLE; Schema: groudon; Owner: -
--

CREATE TABLE groudon.tenants (
    id text NOT NULL,
    name text DEFAULT ''::text NOT NULL
);


--
-- Name: TABLE tenants; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON TABLE groudon.tenants IS 'One row for each customer.';


--
-- Name: absence(text); Type: FUNCTION; Schema: groudon; Owner: -
--

CREATE FUNCTION groudon.absence(tenant_id text) RETURNS text
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    BEGIN ATOMIC
 SELECT
         CASE
             WHEN (t.id IS NULL) THEN 'no such tenant: groudon.tenants has no row for it'::text
             WHEN (i.status = 'deleted'::text) THEN 'deleted: its status in groudon.honcho_instances is deleted'::text
             WHEN (i.tenant_id IS NULL) THEN 'no instance: groudon.honcho_instances has no row for it'::text
             WHEN (a.is_allocated IS NOT TRUE) THEN 'not allocated: groudon.allocate gives it a place'::text
             ELSE NULL::text
         END AS "case"
    FROM (((( SELECT) one_row
      LEFT JOIN groudon.tenants t ON ((t.id = absence.tenant_id)))
      LEFT JOIN groudon.honcho_instances i ON ((i.tenant_id = t.id)))
      LEFT JOIN groudon.tenant_batch_allocations a ON ((a.tenant_id = t.id)));
END;


--
-- Name: FUNCTION absence(tenant_id text); Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON FUNCTION groudon.absence(tenant_id text) IS 'Why a tenant is not in groudon.fleet, or null if it is.';


--
-- Name: allocate(text); Type: FUNCTION; Schema: groudon; Owner: -
--

CREATE FUNCTION groudon.allocate(tenant_id text, OUT cluster_index integer, OUT batch_index integer) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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


--
-- Name: FUNCTION allocate(tenant_id text, OUT cluster_index integer, OUT batch_index integer); Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON FUNCTION groudon.allocate(tenant_id text, OUT cluster_index integer, OUT batch_index integer) IS 'Puts a tenant in the lowest free place and returns it. A tenant that has a place keeps it.';


--
-- Name: highest_cluster(); Type: FUNCTION; Schema: groudon; Owner: -
--

CREATE FUNCTION groudon.highest_cluster() RETURNS bigint
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    BEGIN ATOMIC
 SELECT max(a.cluster_index) AS max
    FROM groudon.tenant_batch_allocations a
   WHERE (a.is_allocated AND (NOT (EXISTS ( SELECT
            FROM groudon.honcho_instances i
           WHERE ((i.tenant_id = a.tenant_id) AND (i.status = 'deleted'::text))))));
END;


--
-- Name: FUNCTION highest_cluster(); Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON FUNCTION groudon.highest_cluster() IS 'The highest cluster in which a tenant has a place, even one with no instance yet.';


--
-- Name: capacity; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.capacity (
    only_row boolean DEFAULT true NOT NULL,
    batches_per_cluster integer NOT NULL,
    tenants_per_batch integer NOT NULL,
    CONSTRAINT capacity_only_row_check CHECK (only_row)
);


--
-- Name: TABLE capacity; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.capacity IS 'The fleet.* settings, as `fleetrender migrate` last stored them for groudon.allocate.';


--
-- Name: lock_capacity(); Type: FUNCTION; Schema: groudon; Owner: -
--

CREATE FUNCTION groudon.lock_capacity(OUT batches integer, OUT tenants integer) RETURNS record
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    BEGIN ATOMIC
 UPDATE fleetrender.capacity SET only_row = true
   RETURNING capacity.batches_per_cluster,
     capacity.tenants_per_batch;
END;


--
-- Name: FUNCTION lock_capacity(OUT batches integer, OUT tenants integer); Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON FUNCTION groudon.lock_capacity(OUT batches integer, OUT tenants integer) IS 'Internal: makes callers of groudon.allocate take turns.';


--
-- Name: actions; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.actions (
    id bigint NOT NULL,
    slot text NOT NULL,
    action text NOT NULL,
    role text DEFAULT COALESCE(NULLIF(current_setting('role'::text), 'none'::text), (SESSION_USER)::text) NOT NULL,
    actor text DEFAULT NULLIF(current_setting('fleetrender.actor'::text, true), ''::text),
    acted_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    detail text
);


--
-- Name: TABLE actions; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.actions IS 'Who paused, resumed, requested or approved, and when. The latest 1,000 of each kind.';


--
-- Name: COLUMN actions.id; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.actions.id IS 'Counts up.';


--
-- Name: COLUMN actions.slot; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.actions.slot IS 'The slot that was acted on.';


--
-- Name: COLUMN actions.action; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.actions.action IS 'pause, resume, request or approve.';


--
-- Name: COLUMN actions.role; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.actions.role IS 'The database role.';


--
-- Name: COLUMN actions.actor; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.actions.actor IS 'user@host as the command reported it, or null from SQL.';


--
-- Name: COLUMN actions.acted_at; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.actions.acted_at IS 'When.';


--
-- Name: COLUMN actions.detail; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.actions.detail IS 'What was approved.';


--
-- Name: actions_id_seq; Type: SEQUENCE; Schema: fleetrender; Owner: -
--

ALTER TABLE fleetrender.actions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME fleetrender.actions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: adopted_commits; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.adopted_commits (
    id bigint NOT NULL,
    target text NOT NULL,
    commit text NOT NULL,
    lineage text NOT NULL,
    pass text
);


--
-- Name: TABLE adopted_commits; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.adopted_commits IS 'Internal: recent commits by others at which this database was known to be the right one.';


--
-- Name: adopted_commits_id_seq; Type: SEQUENCE; Schema: fleetrender; Owner: -
--

ALTER TABLE fleetrender.adopted_commits ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME fleetrender.adopted_commits_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: approvals; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.approvals (
    id bigint NOT NULL,
    fingerprint text NOT NULL
);


--
-- Name: TABLE approvals; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.approvals IS 'Internal: released holds that no pass has seen yet.';


--
-- Name: approvals_id_seq; Type: SEQUENCE; Schema: fleetrender; Owner: -
--

ALTER TABLE fleetrender.approvals ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME fleetrender.approvals_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: builds; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.builds (
    id bigint NOT NULL,
    tag text NOT NULL,
    project text NOT NULL,
    region text,
    clusters bigint[] NOT NULL,
    build_id text,
    status text NOT NULL,
    log_url text,
    started_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    ended_at timestamp with time zone
);


--
-- Name: TABLE builds; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.builds IS 'The latest 1,000 builds of clusters. A row is written before its build is submitted.';


--
-- Name: COLUMN builds.id; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.builds.id IS 'Counts up.';


--
-- Name: COLUMN builds.tag; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.builds.tag IS 'Finds the build in Cloud Build if its id never came back.';


--
-- Name: COLUMN builds.project; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.builds.project IS 'The Google Cloud project.';


--
-- Name: COLUMN builds.region; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.builds.region IS 'Where Cloud Build runs it, or null for the local runner.';


--
-- Name: COLUMN builds.clusters; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.builds.clusters IS 'The indices that it makes or finishes.';


--
-- Name: COLUMN builds.build_id; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.builds.build_id IS 'Its id in Cloud Build.';


--
-- Name: COLUMN builds.status; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.builds.status IS 'As Cloud Build gives it; else SUBMITTING, NOT_SUBMITTED or INTERRUPTED.';


--
-- Name: COLUMN builds.log_url; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.builds.log_url IS 'The link to its log.';


--
-- Name: COLUMN builds.started_at; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.builds.started_at IS 'When the row was written.';


--
-- Name: COLUMN builds.ended_at; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.builds.ended_at IS 'Null while it is followed. No other build starts until then.';


--
-- Name: builds_id_seq; Type: SEQUENCE; Schema: fleetrender; Owner: -
--

ALTER TABLE fleetrender.builds ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME fleetrender.builds_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: clusters; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.clusters (
    index bigint NOT NULL,
    octet integer NOT NULL,
    is_listed boolean NOT NULL,
    is_registered boolean NOT NULL
);


--
-- Name: TABLE clusters; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.clusters IS 'Each cluster that was listed, or that a build set out to make.';


--
-- Name: COLUMN clusters.index; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.clusters.index IS '3 means cluster-3.';


--
-- Name: COLUMN clusters.octet; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.clusters.octet IS 'Its subnet is 10.<octet>.0.0/21.';


--
-- Name: COLUMN clusters.is_listed; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.clusters.is_listed IS 'Whether it existed when last looked for.';


--
-- Name: COLUMN clusters.is_registered; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.clusters.is_registered IS 'False until a build has registered it with Argo CD. One that was found is taken to be registered.';


--
-- Name: published; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.published (
    tenant text NOT NULL,
    cluster text NOT NULL,
    batch bigint,
    namespace text NOT NULL,
    state text NOT NULL,
    commit text NOT NULL,
    published_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    fingerprint text NOT NULL,
    requested_at timestamp with time zone
);


--
-- Name: TABLE published; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.published IS 'What git held at the last successful pass. Passes go by git itself, and by this copy only while the branch is gone.';


--
-- Name: COLUMN published.tenant; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.published.tenant IS 'The tenant.';


--
-- Name: COLUMN published.cluster; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.published.cluster IS 'The folder under clusters/.';


--
-- Name: COLUMN published.batch; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.published.batch IS 'Its batch file, or null if only the networking file shows it.';


--
-- Name: COLUMN published.namespace; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.published.namespace IS 'Its namespace.';


--
-- Name: COLUMN published.state; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.published.state IS 'Its state.';


--
-- Name: COLUMN published.commit; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.published.commit IS 'The commit in which its present entry was first seen.';


--
-- Name: COLUMN published.published_at; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.published.published_at IS 'When that was.';


--
-- Name: COLUMN published.fingerprint; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.published.fingerprint IS 'Internal: names its exact entry.';


--
-- Name: COLUMN published.requested_at; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.published.requested_at IS 'When the oldest request that this entry served was made, if there was one.';


--
-- Name: removals; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.removals (
    id bigint NOT NULL,
    tenant text NOT NULL,
    cluster text NOT NULL,
    batch bigint,
    commit text NOT NULL,
    removed_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);


--
-- Name: TABLE removals; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.removals IS 'Internal: tenants that have left git and not yet the cluster. Passes only append, so that none waits for the tracker, which deletes.';


--
-- Name: open_removals; Type: VIEW; Schema: fleetrender; Owner: -
--

CREATE VIEW fleetrender.open_removals AS
 SELECT DISTINCT ON (r.tenant) r.id,
    r.tenant,
    r.cluster,
    r.batch,
    r.commit,
    r.removed_at
   FROM fleetrender.removals r
  WHERE (NOT (EXISTS ( SELECT
           FROM fleetrender.published
          WHERE (published.tenant = r.tenant))))
  ORDER BY r.tenant, r.id DESC;


--
-- Name: VIEW open_removals; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON VIEW fleetrender.open_removals IS 'Internal: the last removal of each tenant that has not come back.';


--
-- Name: tracked; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.tracked (
    tenant text NOT NULL,
    fingerprint text,
    progress text NOT NULL,
    application text,
    object text,
    message text,
    steps jsonb NOT NULL,
    applied_at timestamp with time zone,
    healthy_since timestamp with time zone
);


--
-- Name: TABLE tracked; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.tracked IS 'Internal: what Argo CD last said of each entry. Use the view fleetrender.deliveries.';


--
-- Name: COLUMN tracked.fingerprint; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.tracked.fingerprint IS 'The entry that was judged, or null for a removal.';


--
-- Name: tracker; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.tracker (
    only_row boolean DEFAULT true NOT NULL,
    started_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    alive_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    seen_at timestamp with time zone,
    stuck_after interval NOT NULL,
    error text,
    CONSTRAINT tracker_only_row_check CHECK (only_row)
);


--
-- Name: TABLE tracker; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.tracker IS 'Internal: whether the leader can see Argo CD. It has a row while argo.url is set.';


--
-- Name: tracking; Type: VIEW; Schema: fleetrender; Owner: -
--

CREATE VIEW fleetrender.tracking AS
 SELECT tracker.stuck_after,
    tracker.seen_at,
        CASE
            WHEN ((tracker.alive_at < (clock_timestamp() - '00:01:00'::interval)) AND (tracker.error IS NULL)) THEN 'no daemon is following Argo CD'::text
            ELSE tracker.error
        END AS error
   FROM fleetrender.tracker;


--
-- Name: VIEW tracking; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON VIEW fleetrender.tracking IS 'Internal: fleetrender.tracker, with a tracker that has gone silent as an error.';


--
-- Name: delivery_states; Type: VIEW; Schema: fleetrender; Owner: -
--

CREATE VIEW fleetrender.delivery_states AS
 SELECT e.tenant,
    e.cluster,
    e.batch,
    e.state,
    e.commit,
    e.published_at,
    e.is_removal,
        CASE
            WHEN (t.progress = ANY (ARRAY['unhealthy'::text, 'healthy'::text])) THEN 'applied'::text
            WHEN ((k.stuck_after IS NULL) OR (k.error IS NOT NULL) OR (t.progress = 'unknown'::text)) THEN 'unknown'::text
            WHEN ((t.progress = 'troubled'::text) AND ((e.published_at + k.stuck_after) <= statement_timestamp())) THEN 'stuck'::text
            ELSE 'on_its_way'::text
        END AS status,
    t.progress,
    t.applied_at,
    t.healthy_since,
    t.application,
    t.object,
        CASE
            WHEN (t.progress = ANY (ARRAY['unhealthy'::text, 'healthy'::text])) THEN t.message
            WHEN (k.stuck_after IS NULL) THEN 'argo.url is not set, so nothing follows Argo CD'::text
            ELSE COALESCE(k.error, t.message)
        END AS message,
    COALESCE(t.steps, '[]'::jsonb) AS steps,
    k.error AS tracking_error
   FROM ((( SELECT published.tenant,
            published.cluster,
            published.batch,
            published.state,
            published.commit,
            published.published_at,
            published.fingerprint,
            false AS is_removal
           FROM fleetrender.published
        UNION ALL
         SELECT open_removals.tenant,
            open_removals.cluster,
            open_removals.batch,
            NULL::text,
            open_removals.commit,
            open_removals.removed_at,
            NULL::text,
            true
           FROM fleetrender.open_removals) e
     LEFT JOIN ( SELECT tracking.stuck_after,
            tracking.seen_at,
            tracking.error
           FROM fleetrender.tracking
         LIMIT 1) k ON (true))
     LEFT JOIN fleetrender.tracked t ON (((t.tenant = e.tenant) AND (NOT (t.fingerprint IS DISTINCT FROM e.fingerprint)) AND (e.published_at <= k.seen_at))));


--
-- Name: VIEW delivery_states; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON VIEW fleetrender.delivery_states IS 'Internal: how far each published entry or removal has come, whatever waits behind it.';


--
-- Name: lineage_holds; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.lineage_holds (
    lineage text NOT NULL,
    subject text NOT NULL,
    is_file boolean NOT NULL,
    cause text NOT NULL,
    reason text NOT NULL,
    cluster text,
    action text,
    detail text,
    since timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    latch text,
    fingerprint text
);


--
-- Name: TABLE lineage_holds; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.lineage_holds IS 'Internal: the holds of each history, so that they outlast a new git.url, and a pass against another history can''t end them.';


--
-- Name: COLUMN lineage_holds.latch; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.lineage_holds.latch IS 'The cause that lasts until the difference is approved or undone.';


--
-- Name: slots; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.slots (
    slot text NOT NULL,
    paused_at timestamp with time zone,
    attempts integer DEFAULT 0 NOT NULL,
    last_error text,
    last_warning text,
    last_attempt_at timestamp with time zone,
    next_attempt_at timestamp with time zone,
    last_success_at timestamp with time zone,
    last_full_at timestamp with time zone,
    last_commit text,
    last_place text,
    last_push text,
    last_lineage text,
    lineage text,
    worker text,
    worker_setup text,
    lease_token text,
    lease_expires_at timestamp with time zone,
    is_pushing boolean DEFAULT false NOT NULL
);


--
-- Name: TABLE slots; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.slots IS 'Internal: the state and lease behind fleetrender.queue. Use that view.';


--
-- Name: COLUMN slots.last_place; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.slots.last_place IS 'Names the git.branch and git.path of the last success, which fleetrender.published is a copy of.';


--
-- Name: COLUMN slots.last_push; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.slots.last_push IS 'The newest row of fleetrender.pushes on that branch.';


--
-- Name: COLUMN slots.last_lineage; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.slots.last_lineage IS 'That branch''s history.';


--
-- Name: COLUMN slots.lineage; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.slots.lineage IS 'Whose holds fleetrender.holds shows.';


--
-- Name: holds; Type: VIEW; Schema: fleetrender; Owner: -
--

CREATE VIEW fleetrender.holds AS
 SELECT lineage_holds.subject,
    lineage_holds.is_file,
    lineage_holds.cause,
    lineage_holds.reason,
    lineage_holds.cluster,
    lineage_holds.action,
    lineage_holds.detail,
    lineage_holds.since,
    lineage_holds.fingerprint
   FROM fleetrender.lineage_holds
  WHERE (lineage_holds.lineage = ( SELECT slots.lineage
           FROM fleetrender.slots
          WHERE (slots.slot = 'helm_render'::text)));


--
-- Name: VIEW holds; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON VIEW fleetrender.holds IS 'Tenants and files that are kept as git has them. Mend the rows, or run `fleetrender approve`.';


--
-- Name: COLUMN holds.subject; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.holds.subject IS 'The tenant, or the path of the file.';


--
-- Name: COLUMN holds.is_file; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.holds.is_file IS 'Whether the subject is a file.';


--
-- Name: COLUMN holds.cause; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.holds.cause IS 'bad_row, disruptions, stops, changes, unreadable or unknown_commit.';


--
-- Name: COLUMN holds.reason; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.holds.reason IS 'The cause in words, with the fix.';


--
-- Name: COLUMN holds.cluster; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.holds.cluster IS 'Where git has it or, for a newcomer, where it would go.';


--
-- Name: COLUMN holds.action; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.holds.action IS 'What releasing it would do: add, update, stop, move or remove.';


--
-- Name: COLUMN holds.detail; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.holds.detail IS 'The place and the keys that would change.';


--
-- Name: COLUMN holds.since; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.holds.since IS 'When it was first held.';


--
-- Name: COLUMN holds.fingerprint; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.holds.fingerprint IS 'Internal: names the exact change. Null for a bad row, which can''t be approved.';


--
-- Name: deliveries; Type: VIEW; Schema: fleetrender; Owner: -
--

CREATE VIEW fleetrender.deliveries AS
 SELECT tenants.tenant,
    COALESCE(queue.behind, d.status) AS status,
    COALESCE(((queue.behind IS NULL) AND (d.state = 'live'::text) AND (d.progress = 'healthy'::text)), false) AS ready,
    COALESCE(((queue.behind IS NULL) AND d.is_removal), false) AS is_removal,
    d.commit,
    d.published_at,
        CASE
            WHEN (queue.behind IS NULL) THEN d.applied_at
            ELSE NULL::timestamp with time zone
        END AS applied_at,
        CASE
            WHEN (queue.behind IS NULL) THEN d.healthy_since
            ELSE NULL::timestamp with time zone
        END AS healthy_since,
        CASE
            WHEN (queue.behind IS NULL) THEN d.application
            ELSE NULL::text
        END AS application,
        CASE
            WHEN (queue.behind IS NULL) THEN d.object
            ELSE NULL::text
        END AS object,
        CASE
            WHEN (queue.behind IS NULL) THEN d.message
            ELSE h.reason
        END AS message
   FROM ((( SELECT published.tenant
           FROM fleetrender.published
        UNION
         SELECT open_removals.tenant
           FROM fleetrender.open_removals
        UNION
         SELECT requests.tenant
           FROM fleetrender.requests
          WHERE ((requests.slot = 'helm_render'::text) AND (requests.tenant IS NOT NULL))
        UNION
         SELECT holds.subject
           FROM fleetrender.holds
          WHERE (NOT holds.is_file)) tenants
     LEFT JOIN fleetrender.delivery_states d USING (tenant))
     LEFT JOIN fleetrender.holds h ON (((h.subject = tenants.tenant) AND (NOT h.is_file)))),
    LATERAL ( SELECT
                CASE
                    WHEN (h.subject IS NOT NULL) THEN 'held'::text
                    WHEN ((EXISTS ( SELECT
                       FROM fleetrender.requests r
                      WHERE ((r.slot = 'helm_render'::text) AND (r.tenant IS NULL)))) OR (tenants.tenant IN ( SELECT r.tenant
                       FROM fleetrender.requests r
                      WHERE (r.slot = 'helm_render'::text)))) THEN 'waiting'::text
                    ELSE NULL::text
                END AS behind
         OFFSET 0) queue;


--
-- Name: VIEW deliveries; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON VIEW fleetrender.deliveries IS 'How far each tenant''s present row has come. Tell a customer "ready" when the column ready does.';


--
-- Name: COLUMN deliveries.tenant; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.deliveries.tenant IS 'The tenant.';


--
-- Name: COLUMN deliveries.status; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.deliveries.status IS 'waiting (for a pass), held, on_its_way, stuck, applied, or unknown while Argo CD can''t be seen.';


--
-- Name: COLUMN deliveries.ready; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.deliveries.ready IS 'Whether it is live, applied and healthy, with nothing newer behind.';


--
-- Name: COLUMN deliveries.is_removal; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.deliveries.is_removal IS 'Whether it has left git. Its row goes once Argo CD has applied that.';


--
-- Name: COLUMN deliveries.commit; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.deliveries.commit IS 'The commit of its published entry, or of its removal.';


--
-- Name: COLUMN deliveries.published_at; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.deliveries.published_at IS 'When that was pushed.';


--
-- Name: COLUMN deliveries.applied_at; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.deliveries.applied_at IS 'When all its Applications were first seen to have that entry.';


--
-- Name: COLUMN deliveries.healthy_since; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.deliveries.healthy_since IS 'Since when that entry has been healthy, or null if it is not.';


--
-- Name: COLUMN deliveries.application; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.deliveries.application IS 'The Application that it waits for.';


--
-- Name: COLUMN deliveries.object; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.deliveries.object IS 'The object that Argo CD names.';


--
-- Name: COLUMN deliveries.message; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.deliveries.message IS 'Why it is not ready, in Argo CD''s words if it has any.';


--
-- Name: migrations; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);


--
-- Name: provisioning; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.provisioning (
    only_row boolean DEFAULT true NOT NULL,
    listed_at timestamp with time zone,
    project text,
    accepted_clusters bigint DEFAULT 0 NOT NULL,
    CONSTRAINT provisioning_only_row_check CHECK (only_row)
);


--
-- Name: TABLE provisioning; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.provisioning IS 'Internal: when clusters were last listed, and the size of fleet that a person has accepted.';


--
-- Name: COLUMN provisioning.project; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.provisioning.project IS 'The Google Cloud project that fleetrender.clusters are in.';


--
-- Name: pushes; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.pushes (
    id text NOT NULL,
    place text NOT NULL,
    lineage text NOT NULL,
    previous text,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    has_landed boolean DEFAULT false NOT NULL,
    disrupted text[],
    stopped text[],
    changes bigint NOT NULL,
    fleet_before bigint NOT NULL,
    counts boolean NOT NULL
);


--
-- Name: TABLE pushes; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.pushes IS 'Internal: the id in each commit''s Fleet-Pass trailer, with what it took from the guard''s budgets. Never delete from it: the branch may be wound back to any commit.';


--
-- Name: COLUMN pushes.place; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.pushes.place IS 'Names its git.branch and git.path.';


--
-- Name: COLUMN pushes.lineage; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.pushes.lineage IS 'Names the history that it continues on that branch, by the git.url, git.branch and git.path where that began.';


--
-- Name: COLUMN pushes.previous; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.pushes.previous IS 'The nearest earlier pass on the branch that counts.';


--
-- Name: COLUMN pushes.counts; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.pushes.counts IS 'Whether it spent from a budget or changed the size of the fleet.';


--
-- Name: watches; Type: VIEW; Schema: fleetrender; Owner: -
--

CREATE VIEW fleetrender.watches AS
 SELECT format('%I.%I'::text, n.nspname, c.relname) AS table_name,
    NULLIF(parsed.arguments[1], ''::text) AS tenant_column,
    NULLIF(parsed.arguments[2:t.tgnargs], '{}'::text[]) AS columns,
    ( SELECT format('the trigger on %I.%I names the column %I, which is gone; run `fleetrender watch` on that table again'::text, n.nspname, c.relname, name.name) AS format
           FROM unnest(parsed.arguments[:t.tgnargs]) name(name)
          WHERE ((name.name <> ''::text) AND (NOT (EXISTS ( SELECT
                   FROM pg_attribute a
                  WHERE ((a.attrelid = c.oid) AND (a.attname = name.name) AND (NOT a.attisdropped))))))
         LIMIT 1) AS problem
   FROM ((pg_trigger t
     JOIN pg_class c ON ((c.oid = t.tgrelid)))
     JOIN pg_namespace n ON ((n.oid = c.relnamespace))),
    LATERAL ( SELECT ARRAY( SELECT convert_from(decode(part.part[1], 'hex'::text), (current_setting('server_encoding'::text))::name) AS convert_from
                   FROM regexp_matches(encode(t.tgargs, 'hex'::text), '((?:[1-9a-f].|0[1-9a-f])*)00'::text, 'g'::text) part(part)) AS arguments) parsed
  WHERE ((t.tgname = 'fleetrender_rows'::name) AND (t.tgparentid = (0)::oid));


--
-- Name: VIEW watches; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON VIEW fleetrender.watches IS 'The tables whose changes ask for a render.';


--
-- Name: COLUMN watches.table_name; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.watches.table_name IS 'The table.';


--
-- Name: COLUMN watches.tenant_column; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.watches.tenant_column IS 'The column that names the tenant. Without one, each change asks for a full pass.';


--
-- Name: COLUMN watches.columns; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.watches.columns IS 'The columns whose updates matter, or null for all.';


--
-- Name: COLUMN watches.problem; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.watches.problem IS 'Why the trigger no longer fits the table. Writes still succeed, and ask for a full pass.';


--
-- Name: queue; Type: VIEW; Schema: fleetrender; Owner: -
--

CREATE VIEW fleetrender.queue AS
 SELECT s.slot,
        CASE
            WHEN (s.paused_at IS NOT NULL) THEN 'disabled'::text
            WHEN ((r.waiting > 0) OR (s.attempts > 0)) THEN 'pending'::text
            ELSE 'idle'::text
        END AS status,
    r.waiting,
    r.pending_since,
    s.attempts,
    COALESCE(s.last_error, s.last_warning, ( SELECT min(watches.problem) AS min
           FROM fleetrender.watches
          WHERE (s.slot = 'helm_render'::text))) AS last_error,
    s.next_attempt_at,
    s.last_success_at,
    s.last_commit,
    ( SELECT count(*) AS count
           FROM fleetrender.holds
          WHERE ((NOT holds.is_file) AND (s.slot = 'helm_render'::text))) AS held,
        CASE
            WHEN (s.lease_expires_at > clock_timestamp()) THEN s.worker
            ELSE NULL::text
        END AS worker,
    b.status AS build_status,
    b.log_url AS build_log
   FROM (fleetrender.slots s
     LEFT JOIN ( SELECT builds.id,
            builds.tag,
            builds.project,
            builds.region,
            builds.clusters,
            builds.build_id,
            builds.status,
            builds.log_url,
            builds.started_at,
            builds.ended_at
           FROM fleetrender.builds
          ORDER BY builds.id DESC
         LIMIT 1) b ON ((s.slot = 'cluster_manager'::text))),
    LATERAL ( SELECT count(*) AS waiting,
            min(requests.requested_at) AS pending_since
           FROM fleetrender.requests
          WHERE (requests.slot = s.slot)) r
  ORDER BY s.slot DESC;


--
-- Name: VIEW queue; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON VIEW fleetrender.queue IS 'One row for each loop. Set status to pending to ask for a full pass, to disabled to pause, and to idle to resume.';


--
-- Name: COLUMN queue.slot; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.queue.slot IS 'helm_render writes the values files; cluster_manager provisions clusters.';


--
-- Name: COLUMN queue.status; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.queue.status IS 'idle, disabled, or pending until the remote has the change.';


--
-- Name: COLUMN queue.waiting; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.queue.waiting IS 'How many requests wait. They are in fleetrender.requests.';


--
-- Name: COLUMN queue.pending_since; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.queue.pending_since IS 'When the oldest of them was made.';


--
-- Name: COLUMN queue.attempts; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.queue.attempts IS 'Failed passes since the last success.';


--
-- Name: COLUMN queue.last_error; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.queue.last_error IS 'Why the last pass failed, or what is wrong with the hierarchy or a trigger.';


--
-- Name: COLUMN queue.next_attempt_at; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.queue.next_attempt_at IS 'When a failed pass is tried again.';


--
-- Name: COLUMN queue.last_success_at; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.queue.last_success_at IS 'When a pass last succeeded. Passes are in fleetrender.renders.';


--
-- Name: COLUMN queue.last_commit; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.queue.last_commit IS 'The last commit that fleetrender made or, before its first, the tip that it found.';


--
-- Name: COLUMN queue.held; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.queue.held IS 'How many tenants are held. They are in fleetrender.holds.';


--
-- Name: COLUMN queue.worker; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.queue.worker IS 'Who holds the lease. Null means that no daemon is running.';


--
-- Name: COLUMN queue.build_status; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.queue.build_status IS 'For cluster_manager, how its latest build stands or ended. Builds are in fleetrender.builds.';


--
-- Name: COLUMN queue.build_log; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.queue.build_log IS 'The link to the log of that build.';


--
-- Name: reference_migrations; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.reference_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);


--
-- Name: removals_id_seq; Type: SEQUENCE; Schema: fleetrender; Owner: -
--

ALTER TABLE fleetrender.removals ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME fleetrender.removals_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: renders; Type: TABLE; Schema: fleetrender; Owner: -
--

CREATE TABLE fleetrender.renders (
    id bigint NOT NULL,
    slot text NOT NULL,
    reason text NOT NULL,
    scope text,
    outcome text NOT NULL,
    commit text,
    summary text,
    added integer DEFAULT 0 NOT NULL,
    changed integer DEFAULT 0 NOT NULL,
    stopped integer DEFAULT 0 NOT NULL,
    moved integer DEFAULT 0 NOT NULL,
    removed integer DEFAULT 0 NOT NULL,
    held integer DEFAULT 0 NOT NULL,
    started_at timestamp with time zone NOT NULL,
    duration interval NOT NULL,
    error text,
    worker text NOT NULL,
    answers bigint[] DEFAULT '{}'::bigint[] NOT NULL
);


--
-- Name: TABLE renders; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON TABLE fleetrender.renders IS 'The latest 5,000 passes.';


--
-- Name: COLUMN renders.id; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.id IS 'Counts up.';


--
-- Name: COLUMN renders.slot; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.slot IS 'The loop that made the pass.';


--
-- Name: COLUMN renders.reason; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.reason IS 'start, notify, poll, stale, tip (the branch moved), retry or manual.';


--
-- Name: COLUMN renders.scope; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.scope IS 'full, or incremental if only the requested tenants were read. Null if it failed.';


--
-- Name: COLUMN renders.outcome; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.outcome IS 'pushed, unchanged or failed; for cluster_manager, built in place of pushed.';


--
-- Name: COLUMN renders.commit; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.commit IS 'The commit that was pushed.';


--
-- Name: COLUMN renders.summary; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.summary IS 'That commit''s subject.';


--
-- Name: COLUMN renders.added; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.added IS 'New tenants.';


--
-- Name: COLUMN renders.changed; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.changed IS 'Tenants whose values changed.';


--
-- Name: COLUMN renders.stopped; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.stopped IS 'Tenants that left the state live.';


--
-- Name: COLUMN renders.moved; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.moved IS 'Tenants that got another namespace, cluster or batch.';


--
-- Name: COLUMN renders.removed; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.removed IS 'Tenants that left the files.';


--
-- Name: COLUMN renders.held; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.held IS 'Tenants that were held.';


--
-- Name: COLUMN renders.started_at; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.started_at IS 'When the pass began.';


--
-- Name: COLUMN renders.duration; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.duration IS 'How long it took.';


--
-- Name: COLUMN renders.error; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.error IS 'Why it failed.';


--
-- Name: COLUMN renders.worker; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.worker IS 'Who ran it.';


--
-- Name: COLUMN renders.answers; Type: COMMENT; Schema: fleetrender; Owner: -
--

COMMENT ON COLUMN fleetrender.renders.answers IS 'Internal: the requests of `fleetrender render` that it served.';


--
-- Name: renders_id_seq; Type: SEQUENCE; Schema: fleetrender; Owner: -
--

ALTER TABLE fleetrender.renders ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME fleetrender.renders_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: requests_id_seq; Type: SEQUENCE; Schema: fleetrender; Owner: -
--

ALTER TABLE fleetrender.requests ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME fleetrender.requests_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: argo_webhook_queue; Type: VIEW; Schema: groudon; Owner: -
--

CREATE VIEW groudon.argo_webhook_queue AS
 SELECT queue.slot,
    queue.status,
    queue.waiting,
    queue.pending_since,
    queue.attempts,
    queue.last_error,
    queue.next_attempt_at,
    queue.last_success_at,
    queue.last_commit,
    queue.held,
    queue.worker,
    queue.build_status,
    queue.build_log
   FROM fleetrender.queue;


--
-- Name: VIEW argo_webhook_queue; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON VIEW groudon.argo_webhook_queue IS 'The same as fleetrender.queue. Set status to pending to ask for a full pass, to disabled to pause, and to idle to resume.';


--
-- Name: COLUMN argo_webhook_queue.slot; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.argo_webhook_queue.slot IS 'helm_render writes the values files; cluster_manager provisions clusters.';


--
-- Name: COLUMN argo_webhook_queue.status; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.argo_webhook_queue.status IS 'idle, disabled, or pending until the remote has the change.';


--
-- Name: COLUMN argo_webhook_queue.waiting; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.argo_webhook_queue.waiting IS 'How many requests wait. They are in fleetrender.requests.';


--
-- Name: COLUMN argo_webhook_queue.pending_since; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.argo_webhook_queue.pending_since IS 'When the oldest of them was made.';


--
-- Name: COLUMN argo_webhook_queue.attempts; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.argo_webhook_queue.attempts IS 'Failed passes since the last success.';


--
-- Name: COLUMN argo_webhook_queue.last_error; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.argo_webhook_queue.last_error IS 'Why the last pass failed, or what is wrong with the hierarchy or a trigger.';


--
-- Name: COLUMN argo_webhook_queue.next_attempt_at; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.argo_webhook_queue.next_attempt_at IS 'When a failed pass is tried again.';


--
-- Name: COLUMN argo_webhook_queue.last_success_at; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.argo_webhook_queue.last_success_at IS 'When a pass last succeeded. Passes are in fleetrender.renders.';


--
-- Name: COLUMN argo_webhook_queue.last_commit; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.argo_webhook_queue.last_commit IS 'The last commit that fleetrender made or, before its first, the tip that it found.';


--
-- Name: COLUMN argo_webhook_queue.held; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.argo_webhook_queue.held IS 'How many tenants are held. They are in fleetrender.holds.';


--
-- Name: COLUMN argo_webhook_queue.worker; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.argo_webhook_queue.worker IS 'Who holds the lease. Null means that no daemon is running.';


--
-- Name: COLUMN argo_webhook_queue.build_status; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.argo_webhook_queue.build_status IS 'For cluster_manager, how its latest build stands or ended. Builds are in fleetrender.builds.';


--
-- Name: COLUMN argo_webhook_queue.build_log; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.argo_webhook_queue.build_log IS 'The link to the log of that build.';


--
-- Name: honcho_versions; Type: TABLE; Schema: groudon; Owner: -
--

CREATE TABLE groudon.honcho_versions (
    id text NOT NULL,
    image_repository text NOT NULL,
    image_tag text NOT NULL
);


--
-- Name: TABLE honcho_versions; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON TABLE groudon.honcho_versions IS 'The images that tenants can run.';


--
-- Name: tenant_databases; Type: TABLE; Schema: groudon; Owner: -
--

CREATE TABLE groudon.tenant_databases (
    tenant_id text NOT NULL,
    host text NOT NULL,
    port integer DEFAULT 5432 NOT NULL,
    name text NOT NULL,
    secret_ref text NOT NULL
);


--
-- Name: TABLE tenant_databases; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON TABLE groudon.tenant_databases IS 'Each tenant''s own database. A tenant without a row here is held.';


--
-- Name: fleet; Type: VIEW; Schema: groudon; Owner: -
--

CREATE VIEW groudon.fleet AS
 SELECT t.id AS tenant,
    a.cluster_index AS cluster,
    a.batch_index AS batch,
        CASE
            WHEN (i.status = ANY (ARRAY['pending'::text, 'updating'::text])) THEN 'live'::text
            ELSE i.status
        END AS state,
    i.namespace,
    v.image_repository AS "image.repository",
    v.image_tag AS "image.tag",
    d.host AS "database.host",
    d.port AS "database.port",
    d.name AS "database.name",
    d.secret_ref AS "database.secretRef",
    i.overrides AS "values",
        CASE
            WHEN (d.tenant_id IS NULL) THEN 'no row in groudon.tenant_databases'::text
            ELSE NULL::text
        END AS problem
   FROM ((((groudon.tenants t
     JOIN groudon.honcho_instances i ON ((i.tenant_id = t.id)))
     JOIN groudon.tenant_batch_allocations a ON ((a.tenant_id = t.id)))
     JOIN groudon.honcho_versions v ON ((v.id = i.version_id)))
     LEFT JOIN groudon.tenant_databases d ON ((d.tenant_id = t.id)))
  WHERE (a.is_allocated AND (i.status <> 'deleted'::text));


--
-- Name: VIEW fleet; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON VIEW groudon.fleet IS 'One row for each tenant that should exist. Argo CD deletes a tenant that leaves this view.';


--
-- Name: COLUMN fleet.tenant; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.fleet.tenant IS 'The tenant''s id, and its key in the files.';


--
-- Name: COLUMN fleet.cluster; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.fleet.cluster IS '3 means cluster-3.';


--
-- Name: COLUMN fleet.batch; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.fleet.batch IS 'The batch file within the cluster.';


--
-- Name: COLUMN fleet.state; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.fleet.state IS 'live or stopped.';


--
-- Name: COLUMN fleet.namespace; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.fleet.namespace IS 'Null means tenant-<tenant>.';


--
-- Name: COLUMN fleet."image.repository"; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.fleet."image.repository" IS 'From groudon.honcho_versions.';


--
-- Name: COLUMN fleet."image.tag"; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.fleet."image.tag" IS 'From groudon.honcho_versions.';


--
-- Name: COLUMN fleet."database.host"; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.fleet."database.host" IS 'From groudon.tenant_databases.';


--
-- Name: COLUMN fleet."database.port"; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.fleet."database.port" IS 'From groudon.tenant_databases.';


--
-- Name: COLUMN fleet."database.name"; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.fleet."database.name" IS 'From groudon.tenant_databases.';


--
-- Name: COLUMN fleet."database.secretRef"; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.fleet."database.secretRef" IS 'The name of a secret, never the secret.';


--
-- Name: COLUMN fleet."values"; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.fleet."values" IS 'The instance''s overrides, merged over its entry.';


--
-- Name: COLUMN fleet.problem; Type: COMMENT; Schema: groudon; Owner: -
--

COMMENT ON COLUMN groudon.fleet.problem IS 'If not null, the tenant is held for this reason.';


--
-- Data for Name: actions; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.actions (id, slot, action, role, actor, acted_at, detail) FROM stdin;
1	helm_render	approve	postgres	operator@host	2026-12-29 04:53:30.467785+00	remove 1 tenant: t1
\.


--
-- Data for Name: adopted_commits; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.adopted_commits (id, target, commit, lineage, pass) FROM stdin;
1	a53d4ba4ed24497fdf5d1308f5986969	d0b66909199ad181c98fa4d7f11e795c3da5d392	a53d4ba4ed24497fdf5d1308f5986969	41ee8396f175feb97688b8bf731fb00e
\.


--
-- Data for Name: approvals; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.approvals (id, fingerprint) FROM stdin;
1	01757ed49b8b4ebd948ab6ddfbfe4bec
\.


--
-- Data for Name: builds; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.builds (id, tag, project, region, clusters, build_id, status, log_url, started_at, ended_at) FROM stdin;
\.


--
-- Data for Name: capacity; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.capacity (only_row, batches_per_cluster, tenants_per_batch) FROM stdin;
t	50	10
\.


--
-- Data for Name: clusters; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.clusters (index, octet, is_listed, is_registered) FROM stdin;
\.


--
-- Data for Name: lineage_holds; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.lineage_holds (lineage, subject, is_file, cause, reason, cluster, action, detail, since, latch, fingerprint) FROM stdin;
a53d4ba4ed24497fdf5d1308f5986969	t0	f	bad_row	no row in groudon.tenant_databases	cluster-0	\N	\N	2026-12-29 04:53:30.417596+00	\N	\N
a53d4ba4ed24497fdf5d1308f5986969	t1	f	disruptions	3 disruptions within 10m exceed guard.max_disruptions (2); put the rows right, or run `fleetrender approve`	cluster-0	remove	cluster-0 batch 1	2026-12-29 04:53:30.417752+00	disruptions	01757ed49b8b4ebd948ab6ddfbfe4bec
a53d4ba4ed24497fdf5d1308f5986969	t2	f	disruptions	3 disruptions within 10m exceed guard.max_disruptions (2); put the rows right, or run `fleetrender approve`	cluster-0	remove	cluster-0 batch 0	2026-12-29 04:53:30.417762+00	disruptions	82e6076b83de3d2f49b307359281f192
a53d4ba4ed24497fdf5d1308f5986969	t3	f	disruptions	3 disruptions within 10m exceed guard.max_disruptions (2); put the rows right, or run `fleetrender approve`	cluster-0	remove	cluster-0 batch 1	2026-12-29 04:53:30.417767+00	disruptions	45f2e1a2327c5ee18a7fbedd5a9ccfee
\.


--
-- Data for Name: migrations; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	state	2026-12-29 04:53:29.659773+00	t	\\x7cb802d59fa64ca543842e3bc5d1552deb4dc564de880dad745b476f4e22ba4f822133649c747d58a80917bd76ff6b5a	22639366
2	triggers	2026-12-29 04:53:29.659773+00	t	\\x1022579101b9fb5dcde4151047fbc96f047210adb1b5feea9af3183b1ae4ab846e6978e0d637a7fb82ba955d5e110713	8730990
3	provisioning	2026-12-29 04:53:29.659773+00	t	\\x6b2a2ae0d50aa47aea633455c07135de0d232c3c1c3addcadf45d064074d35eea90fe7d1b7fed69c4c85fa075aed8264	6471158
4	queue	2026-12-29 04:53:29.659773+00	t	\\xca9f3a14189d5a0c39814b2ea70ff7863b49a8a338ba8eef153952bba31b4153dc9310e36acbf9a7a8a95720a1cd3ad4	3827608
5	deliveries	2026-12-29 04:53:29.659773+00	t	\\xec9af4cde26450eda99038eaf4737c9d432d40bc5cf00c3195216eba22233d8a123f5942561eb61f228b6decb5a534b4	11778366
\.


--
-- Data for Name: provisioning; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.provisioning (only_row, listed_at, project, accepted_clusters) FROM stdin;
t	\N	\N	0
\.


--
-- Data for Name: published; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.published (tenant, cluster, batch, namespace, state, commit, published_at, fingerprint, requested_at) FROM stdin;
t5	cluster-0	1	tenant-t5	live	9e98a109512be5d419255293b09f446db9e00c29	2026-12-29 04:53:29.951252+00	a17d12e1b859077084cef296cc9892bb	2026-12-29 04:53:29.772441+00
t8	cluster-1	0	tenant-t8	live	9e98a109512be5d419255293b09f446db9e00c29	2026-12-29 04:53:29.951261+00	98c6bfe0ff78d66f87cf470a68ca305c	2026-12-29 04:53:29.772441+00
t9	cluster-1	1	tenant-t9	live	9e98a109512be5d419255293b09f446db9e00c29	2026-12-29 04:53:29.951268+00	936eab1ad0fa358b1ea3957f665fb359	2026-12-29 04:53:29.772441+00
t2	cluster-0	0	tenant-t2	live	9e98a109512be5d419255293b09f446db9e00c29	2026-12-29 04:53:29.951273+00	1845a0a548a256a28fef3658fb67c811	2026-12-29 04:53:29.772441+00
t6	cluster-1	0	tenant-t6	live	9e98a109512be5d419255293b09f446db9e00c29	2026-12-29 04:53:29.951281+00	5174d650a72e82c348486e9281c2c4ec	2026-12-29 04:53:29.772441+00
t0	cluster-0	0	tenant-t0	live	9e98a109512be5d419255293b09f446db9e00c29	2026-12-29 04:53:29.951287+00	b161e34bb47b88fd191d770ceff48578	2026-12-29 04:53:29.772441+00
t7	cluster-1	1	tenant-t7	live	9e98a109512be5d419255293b09f446db9e00c29	2026-12-29 04:53:29.951293+00	f7cc976d2015336fce8b36f669f266cd	2026-12-29 04:53:29.772441+00
t1	cluster-0	1	tenant-t1	live	9e98a109512be5d419255293b09f446db9e00c29	2026-12-29 04:53:29.951298+00	77b4905cd66c9067913de22742ed6085	2026-12-29 04:53:29.772441+00
t3	cluster-0	1	tenant-t3	live	9e98a109512be5d419255293b09f446db9e00c29	2026-12-29 04:53:29.951304+00	cd87c3be8eb5633acd582a5c30eb67ed	2026-12-29 04:53:29.772441+00
t4	cluster-0	0	tenant-t4	stopped	9ec4c1ff57f6623323cc72f7958ecdbc75c28630	2026-12-29 04:53:30.439504+00	6dc7c1d757bb39e21528b64044b84ce1	2026-12-29 04:53:30.359067+00
\.


--
-- Data for Name: pushes; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.pushes (id, place, lineage, previous, created_at, has_landed, disrupted, stopped, changes, fleet_before, counts) FROM stdin;
41ee8396f175feb97688b8bf731fb00e	c3afe7d8858b43aa55d7f08cec1abe5e	a53d4ba4ed24497fdf5d1308f5986969	\N	2026-12-29 04:53:29.92712+00	t	\N	\N	0	0	t
bb9f6ecfa278deaea57a99703be101fc	c3afe7d8858b43aa55d7f08cec1abe5e	a53d4ba4ed24497fdf5d1308f5986969	41ee8396f175feb97688b8bf731fb00e	2026-12-29 04:53:30.41697+00	t	\N	{t4}	0	10	t
\.


--
-- Data for Name: reference_migrations; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.reference_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	fleet	2026-12-29 04:53:29.659773+00	t	\\xa7eaa6578657701e6eafd1de445ac8faca969443b42b6738518054553581d8ed853646ca0270b812f14a4c8cb1592905	20502153
\.


--
-- Data for Name: removals; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.removals (id, tenant, cluster, batch, commit, removed_at) FROM stdin;
\.


--
-- Data for Name: renders; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.renders (id, slot, reason, scope, outcome, commit, summary, added, changed, stopped, moved, removed, held, started_at, duration, error, worker, answers) FROM stdin;
1	helm_render	manual	full	pushed	9e98a109512be5d419255293b09f446db9e00c29	Add 10 tenants (cluster-0, cluster-1)	10	0	0	0	0	0	2026-12-29 04:53:29.908951+00	00:00:00.044518	\N	host/1	{}
2	helm_render	manual	full	unchanged	\N	\N	0	0	0	0	0	0	2026-12-29 04:53:30.247583+00	00:00:00.049235	\N	host/1	{}
3	helm_render	manual	full	pushed	9ec4c1ff57f6623323cc72f7958ecdbc75c28630	Stop t4 (cluster-0)	0	0	1	0	0	4	2026-12-29 04:53:30.399043+00	00:00:00.042554	\N	host/1	{}
\.


--
-- Data for Name: requests; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.requests (id, slot, tenant, table_name, operation, requested_at, role) FROM stdin;
52	helm_render	\N	\N	APPROVE	2026-12-29 04:53:30.468293+00	postgres
53	helm_render	t5	groudon.honcho_instances	UPDATE	2026-12-29 04:53:30.497175+00	postgres
\.


--
-- Data for Name: slots; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.slots (slot, paused_at, attempts, last_error, last_warning, last_attempt_at, next_attempt_at, last_success_at, last_full_at, last_commit, last_place, last_push, last_lineage, lineage, worker, worker_setup, lease_token, lease_expires_at, is_pushing) FROM stdin;
cluster_manager	\N	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	f
helm_render	\N	0	\N	\N	\N	\N	2026-12-29 04:53:30.442018+00	2026-12-29 04:53:30.442018+00	9ec4c1ff57f6623323cc72f7958ecdbc75c28630	c3afe7d8858b43aa55d7f08cec1abe5e	bb9f6ecfa278deaea57a99703be101fc	a53d4ba4ed24497fdf5d1308f5986969	a53d4ba4ed24497fdf5d1308f5986969	\N	\N	\N	\N	f
\.


--
-- Data for Name: tracked; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.tracked (tenant, fingerprint, progress, application, object, message, steps, applied_at, healthy_since) FROM stdin;
\.


--
-- Data for Name: tracker; Type: TABLE DATA; Schema: fleetrender; Owner: -
--

COPY fleetrender.tracker (only_row, started_at, alive_at, seen_at, stuck_after, error) FROM stdin;
\.


--
-- Data for Name: honcho_instances; Type: TABLE DATA; Schema: groudon; Owner: -
--

COPY groudon.honcho_instances (tenant_id, version_id, status, namespace, overrides) FROM stdin;
t0	2.10	live	\N	{}
t6	2.10	live	\N	{}
t7	2.10	live	\N	{}
t8	2.10	live	\N	{}
t9	2.10	live	\N	{}
t4	2.10	stopped	\N	{}
t5	2.10	live	\N	{"replicas": 3}
\.


--
-- Data for Name: honcho_versions; Type: TABLE DATA; Schema: groudon; Owner: -
--

COPY groudon.honcho_versions (id, image_repository, image_tag) FROM stdin;
2.10	ghcr.io/plastic-labs/honcho	2.10
\.


--
-- Data for Name: tenant_batch_allocations; Type: TABLE DATA; Schema: groudon; Owner: -
--

COPY groudon.tenant_batch_allocations (tenant_id, cluster_index, batch_index, is_allocated) FROM stdin;
t0	0	0	t
t4	0	0	t
t5	0	1	t
t6	1	0	t
t7	1	1	t
t8	1	0	t
t9	1	1	t
\.


--
-- Data for Name: tenant_databases; Type: TABLE DATA; Schema: groudon; Owner: -
--

COPY groudon.tenant_databases (tenant_id, host, port, name, secret_ref) FROM stdin;
t4	db-0.prod.internal	5432	honcho_t4	tenants/t4
t5	db-0.prod.internal	5432	honcho_t5	tenants/t5
t6	db-0.prod.internal	5432	honcho_t6	tenants/t6
t7	db-0.prod.internal	5432	honcho_t7	tenants/t7
t8	db-0.prod.internal	5432	honcho_t8	tenants/t8
t9	db-0.prod.internal	5432	honcho_t9	tenants/t9
\.


--
-- Data for Name: tenants; Type: TABLE DATA; Schema: groudon; Owner: -
--

COPY groudon.tenants (id, name) FROM stdin;
t0	
t4	
t5	
t6	
t7	
t8	
t9	
\.


--
-- Name: actions_id_seq; Type: SEQUENCE SET; Schema: fleetrender; Owner: -
--

SELECT pg_catalog.setval('fleetrender.actions_id_seq', 1, true);


--
-- Name: adopted_commits_id_seq; Type: SEQUENCE SET; Schema: fleetrender; Owner: -
--

SELECT pg_catalog.setval('fleetrender.adopted_commits_id_seq', 1, true);


--
-- Name: approvals_id_seq; Type: SEQUENCE SET; Schema: fleetrender; Owner: -
--

SELECT pg_catalog.setval('fleetrender.approvals_id_seq', 1, true);


--
-- Name: builds_id_seq; Type: SEQUENCE SET; Schema: fleetrender; Owner: -
--

SELECT pg_catalog.setval('fleetrender.builds_id_seq', 1, false);


--
-- Name: removals_id_seq; Type: SEQUENCE SET; Schema: fleetrender; Owner: -
--

SELECT pg_catalog.setval('fleetrender.removals_id_seq', 1, false);


--
-- Name: renders_id_seq; Type: SEQUENCE SET; Schema: fleetrender; Owner: -
--

SELECT pg_catalog.setval('fleetrender.renders_id_seq', 3, true);


--
-- Name: requests_id_seq; Type: SEQUENCE SET; Schema: fleetrender; Owner: -
--

SELECT pg_catalog.setval('fleetrender.requests_id_seq', 53, true);


--
-- Name: actions actions_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.actions
    ADD CONSTRAINT actions_pkey PRIMARY KEY (id);


--
-- Name: adopted_commits adopted_commits_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.adopted_commits
    ADD CONSTRAINT adopted_commits_pkey PRIMARY KEY (id);


--
-- Name: approvals approvals_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (id);


--
-- Name: builds builds_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.builds
    ADD CONSTRAINT builds_pkey PRIMARY KEY (id);


--
-- Name: capacity capacity_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.capacity
    ADD CONSTRAINT capacity_pkey PRIMARY KEY (only_row);


--
-- Name: clusters clusters_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.clusters
    ADD CONSTRAINT clusters_pkey PRIMARY KEY (index);


--
-- Name: lineage_holds lineage_holds_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.lineage_holds
    ADD CONSTRAINT lineage_holds_pkey PRIMARY KEY (lineage, subject, is_file);


--
-- Name: migrations migrations_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);


--
-- Name: provisioning provisioning_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.provisioning
    ADD CONSTRAINT provisioning_pkey PRIMARY KEY (only_row);


--
-- Name: published published_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.published
    ADD CONSTRAINT published_pkey PRIMARY KEY (tenant);


--
-- Name: pushes pushes_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.pushes
    ADD CONSTRAINT pushes_pkey PRIMARY KEY (id);


--
-- Name: reference_migrations reference_migrations_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.reference_migrations
    ADD CONSTRAINT reference_migrations_pkey PRIMARY KEY (version);


--
-- Name: removals removals_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.removals
    ADD CONSTRAINT removals_pkey PRIMARY KEY (tenant, id);


--
-- Name: renders renders_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.renders
    ADD CONSTRAINT renders_pkey PRIMARY KEY (id);


--
-- Name: requests requests_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (id);


--
-- Name: slots slots_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.slots
    ADD CONSTRAINT slots_pkey PRIMARY KEY (slot);


--
-- Name: tracked tracked_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.tracked
    ADD CONSTRAINT tracked_pkey PRIMARY KEY (tenant);


--
-- Name: tracker tracker_pkey; Type: CONSTRAINT; Schema: fleetrender; Owner: -
--

ALTER TABLE ONLY fleetrender.tracker
    ADD CONSTRAINT tracker_pkey PRIMARY KEY (only_row);


--
-- Name: honcho_instances honcho_instances_pkey; Type: CONSTRAINT; Schema: groudon; Owner: -
--

ALTER TABLE ONLY groudon.honcho_instances
    ADD CONSTRAINT honcho_instances_pkey PRIMARY KEY (tenant_id);


--
-- Name: honcho_versions honcho_versions_pkey; Type: CONSTRAINT; Schema: groudon; Owner: -
--

ALTER TABLE ONLY groudon.honcho_versions
    ADD CONSTRAINT honcho_versions_pkey PRIMARY KEY (id);


--
-- Name: tenant_batch_allocations tenant_batch_allocations_pkey; Type: CONSTRAINT; Schema: groudon; Owner: -
--

ALTER TABLE ONLY groudon.tenant_batch_allocations
    ADD CONSTRAINT tenant_batch_allocations_pkey PRIMARY KEY (tenant_id);


--
-- Name: tenant_databases tenant_databases_pkey; Type: CONSTRAINT; Schema: groudon; Owner: -
--

ALTER TABLE ONLY groudon.tenant_databases
    ADD CONSTRAINT tenant_databases_pkey PRIMARY KEY (tenant_id);


--
-- Name: tenants tenants_pkey; Type: CONSTRAINT; Schema: groudon; Owner: -
--

ALTER TABLE ONLY groudon.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (id);


--
-- Name: one_build_at_a_time; Type: INDEX; Schema: fleetrender; Owner: -
--

CREATE UNIQUE INDEX one_build_at_a_time ON fleetrender.builds USING btree ((true)) WHERE (ended_at IS NULL);


--
-- Name: pushes_created_at_idx; Type: INDEX; Schema: fleetrender; Owner: -
--

CREATE INDEX pushes_created_at_idx ON fleetrender.pushes USING btree (created_at) WHERE (NOT has_landed);


--
-- Name: pushes_created_at_idx1; Type: INDEX; Schema: fleetrender; Owner: -
--

CREATE INDEX pushes_created_at_idx1 ON fleetrender.pushes USING btree (created_at) WHERE ((disrupted IS NOT NULL) OR (stopped IS NOT NULL));


--
-- Name: tracked_tenant_idx; Type: INDEX; Schema: fleetrender; Owner: -
--

CREATE INDEX tracked_tenant_idx ON fleetrender.tracked USING btree (tenant) WHERE (progress = ANY (ARRAY['troubled'::text, 'on_its_way'::text]));


--
-- Name: honcho_instances_version_id_idx; Type: INDEX; Schema: groudon; Owner: -
--

CREATE INDEX honcho_instances_version_id_idx ON groudon.honcho_instances USING btree (version_id);


--
-- Name: queue update_queue; Type: TRIGGER; Schema: fleetrender; Owner: -
--

CREATE TRIGGER update_queue INSTEAD OF UPDATE ON fleetrender.queue FOR EACH ROW EXECUTE FUNCTION fleetrender.update_queue();


--
-- Name: honcho_instances fleetrender_rows; Type: TRIGGER; Schema: groudon; Owner: -
--

CREATE TRIGGER fleetrender_rows AFTER INSERT OR DELETE OR UPDATE ON groudon.honcho_instances FOR EACH ROW EXECUTE FUNCTION fleetrender.request_render('tenant_id');

ALTER TABLE groudon.honcho_instances ENABLE ALWAYS TRIGGER fleetrender_rows;


--
-- Name: honcho_versions fleetrender_rows; Type: TRIGGER; Schema: groudon; Owner: -
--

CREATE TRIGGER fleetrender_rows AFTER INSERT OR DELETE OR UPDATE ON groudon.honcho_versions FOR EACH ROW EXECUTE FUNCTION fleetrender.request_render('');

ALTER TABLE groudon.honcho_versions ENABLE ALWAYS TRIGGER fleetrender_rows;


--
-- Name: tenant_batch_allocations fleetrender_rows; Type: TRIGGER; Schema: groudon; Owner: -
--

CREATE TRIGGER fleetrender_rows AFTER INSERT OR DELETE OR UPDATE ON groudon.tenant_batch_allocations FOR EACH ROW EXECUTE FUNCTION fleetrender.request_render('tenant_id');

ALTER TABLE groudon.tenant_batch_allocations ENABLE ALWAYS TRIGGER fleetrender_rows;


--
-- Name: tenant_databases fleetrender_rows; Type: TRIGGER; Schema: groudon; Owner: -
--

CREATE TRIGGER fleetrender_rows AFTER INSERT OR DELETE OR UPDATE ON groudon.tenant_databases FOR EACH ROW EXECUTE FUNCTION fleetrender.request_render('tenant_id');

ALTER TABLE groudon.tenant_databases ENABLE ALWAYS TRIGGER fleetrender_rows;


--
-- Name: tenants fleetrender_rows; Type: TRIGGER; Schema: groudon; Owner: -
--

CREATE TRIGGER fleetrender_rows AFTER INSERT OR DELETE OR UPDATE ON groudon.tenants FOR EACH ROW EXECUTE FUNCTION fleetrender.request_render('id');

ALTER TABLE groudon.tenants ENABLE ALWAYS TRIGGER fleetrender_rows;


--
-- Name: honcho_instances fleetrender_truncate; Type: TRIGGER; Schema: groudon; Owner: -
--

CREATE TRIGGER fleetrender_truncate AFTER TRUNCATE ON groudon.honcho_instances FOR EACH STATEMENT EXECUTE FUNCTION fleetrender.request_render();

ALTER TABLE groudon.honcho_instances ENABLE ALWAYS TRIGGER fleetrender_truncate;


--
-- Name: honcho_versions fleetrender_truncate; Type: TRIGGER; Schema: groudon; Owner: -
--

CREATE TRIGGER fleetrender_truncate AFTER TRUNCATE ON groudon.honcho_versions FOR EACH STATEMENT EXECUTE FUNCTION fleetrender.request_render();

ALTER TABLE groudon.honcho_versions ENABLE ALWAYS TRIGGER fleetrender_truncate;


--
-- Name: tenant_batch_allocations fleetrender_truncate; Type: TRIGGER; Schema: groudon; Owner: -
--

CREATE TRIGGER fleetrender_truncate AFTER TRUNCATE ON groudon.tenant_batch_allocations FOR EACH STATEMENT EXECUTE FUNCTION fleetrender.request_render();

ALTER TABLE groudon.tenant_batch_allocations ENABLE ALWAYS TRIGGER fleetrender_truncate;


--
-- Name: tenant_databases fleetrender_truncate; Type: TRIGGER; Schema: groudon; Owner: -
--

CREATE TRIGGER fleetrender_truncate AFTER TRUNCATE ON groudon.tenant_databases FOR EACH STATEMENT EXECUTE FUNCTION fleetrender.request_render();

ALTER TABLE groudon.tenant_databases ENABLE ALWAYS TRIGGER fleetrender_truncate;


--
-- Name: tenants fleetrender_truncate; Type: TRIGGER; Schema: groudon; Owner: -
--

CREATE TRIGGER fleetrender_truncate AFTER TRUNCATE ON groudon.tenants FOR EACH STATEMENT EXECUTE FUNCTION fleetrender.request_render();

ALTER TABLE groudon.tenants ENABLE ALWAYS TRIGGER fleetrender_truncate;


--
-- Name: honcho_instances honcho_instances_tenant_id_fkey; Type: FK CONSTRAINT; Schema: groudon; Owner: -
--

ALTER TABLE ONLY groudon.honcho_instances
    ADD CONSTRAINT honcho_instances_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES groudon.tenants(id) ON DELETE CASCADE;


--
-- Name: honcho_instances honcho_instances_version_id_fkey; Type: FK CONSTRAINT; Schema: groudon; Owner: -
--

ALTER TABLE ONLY groudon.honcho_instances
    ADD CONSTRAINT honcho_instances_version_id_fkey FOREIGN KEY (version_id) REFERENCES groudon.honcho_versions(id);


--
-- Name: tenant_batch_allocations tenant_batch_allocations_tenant_id_fkey; Type: FK CONSTRAINT; Schema: groudon; Owner: -
--

ALTER TABLE ONLY groudon.tenant_batch_allocations
    ADD CONSTRAINT tenant_batch_allocations_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES groudon.tenants(id) ON DELETE CASCADE;


--
-- Name: tenant_databases tenant_databases_tenant_id_fkey; Type: FK CONSTRAINT; Schema: groudon; Owner: -
--

ALTER TABLE ONLY groudon.tenant_databases
    ADD CONSTRAINT tenant_databases_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES groudon.tenants(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--


