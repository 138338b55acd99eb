-- Digests of the request's `user` and `safety_identifier`, with a space between them. Earlier turns have these in `response`.
ALTER TABLE fx_turns ADD COLUMN sender TEXT;
-- JSON.
ALTER TABLE fx_turns ADD COLUMN feedback BYTEA;

-- What was asked with a key that has `insights`. The id is the response's.
CREATE TABLE fx_questions (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    sender TEXT,
    base TEXT,
    asked_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- answered, unanswered or failed.
    outcome TEXT NOT NULL,
    -- It repeats that of `feedback`.
    rating TEXT,
    tokens BIGINT NOT NULL,
    -- These two are JSON.
    details BYTEA NOT NULL,
    feedback BYTEA,
    answer BYTEA NOT NULL
);
CREATE INDEX fx_questions_by_time ON fx_questions (asked_at, id);
CREATE INDEX fx_questions_by_expiry ON fx_questions (expires_at);

-- `key_name` is empty for callers with no proxy key, and `model` for names that the upstream refused.
CREATE TABLE fx_spending (
    day BIGINT NOT NULL,
    key_name TEXT NOT NULL,
    model TEXT NOT NULL,
    runs BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    searches BIGINT NOT NULL,
    -- In billionths of a dollar, or NULL if no cost is known.
    cost BIGINT,
    PRIMARY KEY (day, key_name, model)
);
CREATE INDEX fx_spending_by_key ON fx_spending (key_name, day);

-- Only a key with a quota was counted before, as one number a day.
INSERT INTO fx_spending SELECT day, key_name, '', 0, tokens, 0, 0, 0, NULL FROM fx_usage;
DROP TABLE fx_usage;
