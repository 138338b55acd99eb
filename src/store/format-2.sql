CREATE TABLE fx_spent_approvals (
    id TEXT PRIMARY KEY,
    spent_at BIGINT NOT NULL
);
CREATE INDEX fx_spent_approvals_by_time ON fx_spent_approvals (spent_at);

-- It leads from a client's tool call back to the turn that made it.
CREATE TABLE fx_calls (
    digest TEXT NOT NULL,
    turn TEXT NOT NULL REFERENCES fx_turns (id) ON DELETE CASCADE,
    PRIMARY KEY (digest, turn)
);
CREATE INDEX fx_calls_by_turn ON fx_calls (turn);
