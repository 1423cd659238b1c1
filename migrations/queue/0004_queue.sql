create view fleetrender.queue as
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
       b.log_url as build_log
from fleetrender.slots s
left join (select * from fleetrender.builds order by id desc limit 1) b on s.slot = 'cluster_manager',
lateral (select count(*) as waiting, min(requested_at) as pending_since from fleetrender.requests where slot = s.slot) r
order by s.slot desc;
comment on view fleetrender.queue is 'One row for each loop. Set status to pending to ask for a full pass, to disabled to pause, and to idle to resume.';
comment on column fleetrender.queue.slot is 'helm_render writes the values files; cluster_manager provisions clusters.';
comment on column fleetrender.queue.status is 'idle, disabled, or pending until the remote has the change.';
comment on column fleetrender.queue.waiting is 'How many requests wait. They are in fleetrender.requests.';
comment on column fleetrender.queue.pending_since is 'When the oldest of them was made.';
comment on column fleetrender.queue.attempts is 'Failed passes since the last success.';
comment on column fleetrender.queue.last_error is 'Why the last pass failed, or what is wrong with the hierarchy or a trigger.';
comment on column fleetrender.queue.next_attempt_at is 'When a failed pass is tried again.';
comment on column fleetrender.queue.last_success_at is 'When a pass last succeeded. Passes are in fleetrender.renders.';
comment on column fleetrender.queue.last_commit is 'The last commit that fleetrender made or, before its first, the tip that it found.';
comment on column fleetrender.queue.held is 'How many tenants are held. They are in fleetrender.holds.';
comment on column fleetrender.queue.worker is 'Who holds the lease. Null means that no daemon is running.';
comment on column fleetrender.queue.build_status is 'For cluster_manager, how its latest build stands or ended. Builds are in fleetrender.builds.';
comment on column fleetrender.queue.build_log is 'The link to the log of that build.';

create function fleetrender.update_queue() returns trigger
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
comment on function fleetrender.update_queue is 'Internal: makes the view fleetrender.queue take updates of status.';

create trigger update_queue instead of update on fleetrender.queue for each row execute function fleetrender.update_queue();
