-- Version 1 of the ledger. docs/ledger.md explains the columns.
--
-- `record` is the message as it was on its topic, from which a series' history is read back.

-- By the month of the target, since that is the same each time that an attempt is published.
CREATE TABLE attempts (
  target       timestamptz NOT NULL,
  started      timestamptz NOT NULL,
  lateness_ms  bigint NOT NULL,
  duration_ms  bigint NOT NULL,
  next_retry   timestamptz,
  tries        bigint NOT NULL,
  passed_slots bigint NOT NULL,
  number       bigint,
  in_doubt     boolean NOT NULL,
  is_first     boolean NOT NULL, -- of its occurrence, whose id it then has
  site         text COLLATE "C" NOT NULL,
  outcome      text COLLATE "C" NOT NULL,
  series       text COLLATE "C" NOT NULL,
  occurrence   text COLLATE "C" NOT NULL,
  id           text COLLATE "C" NOT NULL,
  trigger      text NOT NULL,
  reason       text NOT NULL,
  child_entry  text NOT NULL,
  record       bytea NOT NULL,
  PRIMARY KEY (site, target, series, id)
) PARTITION BY RANGE (target);
CREATE INDEX ON attempts (series);
CREATE INDEX ON attempts (started) INCLUDE (lateness_ms, outcome, site);
CREATE INDEX ON attempts (started) WHERE outcome = 'failure';
CREATE INDEX ON attempts (site, target, series) WHERE NOT is_first;

CREATE TABLE changes (
  time   timestamptz NOT NULL,
  target timestamptz,
  site   text COLLATE "C" NOT NULL,
  series text COLLATE "C" NOT NULL,
  cause  text COLLATE "C" NOT NULL,
  action text,
  status text NOT NULL,
  by     text NOT NULL,
  event  text COLLATE "C" NOT NULL,
  record bytea NOT NULL,
  PRIMARY KEY (series, time, cause, event)
) PARTITION BY RANGE (time);
CREATE INDEX ON changes (time);

-- Each occurrence once: its success or, without one, its latest attempt.
--
-- This is no DISTINCT ON, so that any condition on the view can use the table's indexes. Most
-- occurrences have one attempt, so the later ones are searched apart, by their own small index.
CREATE VIEW occurrences AS
SELECT site, series, split_part(series, '/', 4) AS parent_entry, occurrence, target, outcome,
       reason, child_entry, number, in_doubt, next_retry, trigger, started, id, record,
       (SELECT sum(passed_slots) FROM attempts b
        WHERE (b.site, b.target, b.series, b.occurrence)
            = (a.site, a.target, a.series, a.occurrence)) AS passed_slots
FROM attempts a
WHERE NOT EXISTS (
    SELECT FROM attempts b
    WHERE (b.site, b.target, b.series, b.occurrence) = (a.site, a.target, a.series, a.occurrence)
      AND NOT b.is_first
      AND (b.outcome = 'success', b.started, length(b.id), b.id)
        > (a.outcome = 'success', a.started, length(a.id), a.id))
  AND (is_first OR NOT EXISTS (
    SELECT FROM attempts b
    WHERE (b.site, b.target, b.series, b.id) = (a.site, a.target, a.series, a.occurrence)
      AND (b.outcome = 'success', b.started) > (a.outcome = 'success', a.started) OFFSET 0));

-- How far each partition has been stored.
CREATE TABLE positions (
  topic       text,
  partition   integer,
  next_offset bigint NOT NULL,
  -- Kafka's time of the record before that, if it was read. It tells a re-created topic.
  last_ms     bigint,
  -- When the ledger last had all that the partition held.
  caught_up   timestamptz,
  PRIMARY KEY (topic, partition)
);

-- Records that Kafka dropped before the ledger read them. They are from between the two times.
CREATE TABLE gaps (
  topic        text,
  partition    integer,
  first_offset bigint,
  records      bigint NOT NULL,
  after        timestamptz NOT NULL,
  before       timestamptz NOT NULL,
  PRIMARY KEY (topic, partition, first_offset)
);

-- Other partitions may still hold a purged site's older records, which must not be stored.
CREATE TABLE purges (
  site text COLLATE "C" PRIMARY KEY,
  time timestamptz NOT NULL
);

CREATE FUNCTION instant(ms bigint) RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE
RETURN timestamptz 'epoch' + ms * interval '1 millisecond';

-- Attaching, unlike CREATE TABLE ... PARTITION OF, does not wait for the parent's readers.
CREATE PROCEDURE add_month(parent text, month date) LANGUAGE plpgsql AS $$
DECLARE
  child text := parent || to_char(month, '_YYYY_MM');
BEGIN
  IF to_regclass(child) IS NULL THEN
    EXECUTE format('CREATE TABLE %I (LIKE %I)', child, parent);
    EXECUTE format('ALTER TABLE %I ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)',
                   parent, child, month, month + interval '1 month');
  END IF;
END $$;

CREATE PROCEDURE drop_months_before(oldest timestamptz) LANGUAGE plpgsql AS $$
DECLARE
  child regclass;
BEGIN
  FOR child IN
    SELECT inhrelid FROM pg_inherits
    WHERE inhparent IN ('attempts'::regclass, 'changes'::regclass)
      AND right(inhrelid::regclass::text, 7) COLLATE "C" < to_char(oldest, 'YYYY_MM')
  LOOP
    EXECUTE format('DROP TABLE %s', child);
  END LOOP;
END $$;
