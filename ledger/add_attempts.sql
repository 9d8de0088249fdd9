-- Stores a batch of attempts. $1 is a JSON array of them, each with its `record` in base64.
--
-- An attempt that Redis forgot is made again under its id, and may end otherwise. Of such versions
-- a success counts, and otherwise the latest.
INSERT INTO attempts AS old (
  site, target, series, id, occurrence, started, lateness_ms, duration_ms, next_retry, tries,
  passed_slots, number, in_doubt, outcome, trigger, reason, child_entry, record, is_first)
SELECT DISTINCT ON (site, target_ms, series, id)
  site, instant(target_ms), series, id, occurrence, instant(started_ms), lateness_ms, duration_ms,
  instant(nullif(next_retry_ms, 0)), tries, passed_slots, nullif(number, 0), in_doubt, outcome,
  trigger, reason, child_entry, decode(record, 'base64'), id = occurrence
FROM json_to_recordset($1) AS new (
  site text COLLATE "C", target_ms bigint, series text COLLATE "C", id text COLLATE "C",
  occurrence text, started_ms bigint, lateness_ms bigint, duration_ms bigint, next_retry_ms bigint,
  tries bigint, passed_slots bigint, number bigint, in_doubt boolean, outcome text, trigger text,
  reason text, child_entry text, record text)
WHERE NOT EXISTS (SELECT FROM purges p WHERE p.site = new.site AND p.time >= instant(started_ms))
ORDER BY site, target_ms, series, id, outcome = 'success' DESC, started_ms DESC
ON CONFLICT (site, target, series, id) DO UPDATE
SET (started, lateness_ms, duration_ms, next_retry, tries, passed_slots, number, in_doubt, outcome,
     trigger, reason, child_entry, record) =
    (excluded.started, excluded.lateness_ms, excluded.duration_ms, excluded.next_retry,
     excluded.tries, excluded.passed_slots, excluded.number, excluded.in_doubt, excluded.outcome,
     excluded.trigger, excluded.reason, excluded.child_entry, excluded.record)
WHERE (excluded.outcome = 'success', excluded.started) > (old.outcome = 'success', old.started)
