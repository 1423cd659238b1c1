-- Runs at every `docker compose up`, and fills the tables only the first time.
\set ON_ERROR_STOP on
\set tenants 120

select not exists (select from groudon.honcho_versions) as is_new \gset
\if :is_new
  \ir ../../assets/fleet/populate.sql
\endif
