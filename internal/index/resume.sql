-- A paused run is resumed by the same agent's next run in the conversation. Empty text is NULL here.
CREATE OR REPLACE TEMP TABLE turns AS
SELECT run_key, paused_on,
       CASE WHEN paused_on IS NOT NULL THEN lead(run_id) OVER agent END AS resumed_by,
       CASE WHEN lag(paused_on) OVER agent IS NOT NULL THEN lag(run_id) OVER agent END AS resumes
FROM run_rows
WHERE conversation_key IN $conversations
WINDOW agent AS (PARTITION BY conversation_key, agent_id, root ORDER BY started_ns, run_id);

UPDATE run_rows AS r
SET resumes = t.resumes, resumed_by = t.resumed_by,
    waiting_on = CASE WHEN t.resumed_by IS NULL THEN coalesce(t.paused_on, r.waiting_on) END
FROM turns AS t
WHERE r.run_key = t.run_key AND (r.resumes IS DISTINCT FROM t.resumes OR r.resumed_by IS DISTINCT FROM t.resumed_by);

-- The producer has had its answer, and does not say which.
UPDATE review_rows SET state = 'unrecorded'
WHERE state = 'pending' AND run_key IN (SELECT run_key FROM turns WHERE resumed_by IS NOT NULL);
