-- From here on, a turn that was deleted has an expires_at of -1, and keeps its text only for its conversation.
-- A conversation that lasts until it is deleted has the largest expires_at there is.
WITH RECURSIVE held (id) AS (
    SELECT head FROM fx_conversations WHERE head IS NOT NULL
    UNION SELECT t.parent FROM fx_turns t JOIN held ON t.id = held.id WHERE t.parent IS NOT NULL
)
UPDATE fx_turns SET expires_at = -1, records = CAST('{"input":[],"output":[]}' AS BYTEA)
WHERE expires_at = 0 AND NOT EXISTS (SELECT 1 FROM held WHERE held.id = fx_turns.id);
