create table fleetrender.provisioning (
    only_row          boolean primary key default true check (only_row),
    listed_at         timestamptz,
    project           text,
    accepted_clusters bigint not null default 0
);
insert into fleetrender.provisioning default values;
comment on table fleetrender.provisioning is 'Internal: when clusters were last listed, and the size of fleet that a person has accepted.';
comment on column fleetrender.provisioning.project is 'The Google Cloud project that fleetrender.clusters are in.';

create table fleetrender.clusters (
    index         bigint primary key,
    octet         integer not null,
    is_listed     boolean not null,
    is_registered boolean not null
);
comment on table fleetrender.clusters is 'Each cluster that was listed, or that a build set out to make.';
comment on column fleetrender.clusters.index is '3 means cluster-3.';
comment on column fleetrender.clusters.octet is 'Its subnet is 10.<octet>.0.0/21.';
comment on column fleetrender.clusters.is_listed is 'Whether it existed when last looked for.';
comment on column fleetrender.clusters.is_registered is 'False until a build has registered it with Argo CD. One that was found is taken to be registered.';

create table fleetrender.builds (
    id         bigint generated always as identity primary key,
    tag        text not null,
    project    text not null,
    region     text,
    clusters   bigint[] not null,
    build_id   text,
    status     text not null,
    log_url    text,
    started_at timestamptz not null default clock_timestamp(),
    ended_at   timestamptz
);
create unique index one_build_at_a_time on fleetrender.builds ((true)) where ended_at is null;
comment on table fleetrender.builds is 'The latest 1,000 builds of clusters. A row is written before its build is submitted.';
comment on column fleetrender.builds.id is 'Counts up.';
comment on column fleetrender.builds.tag is 'Finds the build in Cloud Build if its id never came back.';
comment on column fleetrender.builds.project is 'The Google Cloud project.';
comment on column fleetrender.builds.region is 'Where Cloud Build runs it, or null for the local runner.';
comment on column fleetrender.builds.clusters is 'The indices that it makes or finishes.';
comment on column fleetrender.builds.build_id is 'Its id in Cloud Build.';
comment on column fleetrender.builds.status is 'As Cloud Build gives it; else SUBMITTING, NOT_SUBMITTED or INTERRUPTED.';
comment on column fleetrender.builds.log_url is 'The link to its log.';
comment on column fleetrender.builds.started_at is 'When the row was written.';
comment on column fleetrender.builds.ended_at is 'Null while it is followed. No other build starts until then.';
