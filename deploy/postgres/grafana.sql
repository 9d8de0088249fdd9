-- Gives Grafana a role that can read the ledger, and nothing else. Run it with psql 15 or later in
-- the ledger's database, as a user who may create roles, before or after Rondo has made its tables.
-- It reads GRAFANA_LEDGER_PASSWORD from the environment.
-- `-v owner=` and `-v prefix=` default to rondo.
\set ON_ERROR_STOP on
\getenv password GRAFANA_LEDGER_PASSWORD
\if :{?owner} \else \set owner rondo \endif
\if :{?prefix} \else \set prefix rondo \endif

CREATE ROLE grafana LOGIN PASSWORD :'password';
ALTER ROLE grafana SET search_path = :"prefix";
ALTER ROLE grafana SET statement_timeout = '30s';
ALTER ROLE grafana SET work_mem = '64MB';
ALTER ROLE grafana SET jit = off;

CREATE SCHEMA IF NOT EXISTS :"prefix" AUTHORIZATION :"owner";
GRANT USAGE ON SCHEMA :"prefix" TO grafana;
GRANT SELECT ON ALL TABLES IN SCHEMA :"prefix" TO grafana;
ALTER DEFAULT PRIVILEGES FOR ROLE :"owner" IN SCHEMA :"prefix" GRANT SELECT ON TABLES TO grafana;
