-- Text from outside is kept in BYTEA columns, as JSON, so that it may hold any character.
CREATE TABLE fx_turns (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    parent TEXT REFERENCES fx_turns (id),
    -- 0 once it is deleted, or if it only adds items to a conversation.
    expires_at BIGINT NOT NULL,
    -- Set while a background run holds it.
    lease_until BIGINT,
    cancel_asked BIGINT NOT NULL DEFAULT 0,
    response BYTEA,
    records BYTEA NOT NULL
);
CREATE INDEX fx_turns_by_parent ON fx_turns (parent) WHERE parent IS NOT NULL;
CREATE INDEX fx_turns_by_expiry ON fx_turns (expires_at);

CREATE TABLE fx_events (
    turn TEXT NOT NULL REFERENCES fx_turns (id) ON DELETE CASCADE,
    -- The sequence number that follows the last of these frames.
    until_number BIGINT NOT NULL,
    frames BYTEA NOT NULL,
    PRIMARY KEY (turn, until_number)
);

CREATE TABLE fx_conversations (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    head TEXT REFERENCES fx_turns (id),
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    holder TEXT,
    lease_until BIGINT NOT NULL DEFAULT 0,
    metadata BYTEA NOT NULL
);
CREATE INDEX fx_conversations_by_head ON fx_conversations (head) WHERE head IS NOT NULL;
CREATE INDEX fx_conversations_by_expiry ON fx_conversations (expires_at);

CREATE TABLE fx_usage (
    key_name TEXT NOT NULL,
    day BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (key_name, day)
);

CREATE TABLE fx_secrets (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
