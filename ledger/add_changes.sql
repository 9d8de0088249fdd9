-- Stores a batch of changes. $1 is a JSON array of them, each with its `record` in base64.
--
-- An event that is applied again has a new time, so its change is known by the event's id.
INSERT INTO changes (time, target, site, series, cause, action, status, by, event, record)
SELECT DISTINCT ON (series, cause, event, CASE WHEN event = '' THEN time END)
       time, target, site, series, cause, nullif(action, 'unspecified'), status, by, event,
       decode(record, 'base64')
FROM json_to_recordset($1) AS new (
       time timestamptz, target timestamptz, site text, series text COLLATE "C", cause text,
       action text, status text, by text, event text, record text)
WHERE NOT EXISTS (SELECT FROM purges p WHERE p.site = new.site AND p.time >= new.time)
  AND (event = '' OR NOT EXISTS (
        SELECT FROM changes old
        WHERE (old.series, old.cause, old.event) = (new.series, new.cause, new.event) OFFSET 0))
ORDER BY series, cause, event, CASE WHEN event = '' THEN time END, time
ON CONFLICT DO NOTHING
