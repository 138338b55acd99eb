-- Work that only one process may do at a time. The holder raises `beat` for as long as it lives.
CREATE TABLE fx_leases (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    beat BIGINT NOT NULL
);

CREATE TABLE fx_sites (
    id TEXT PRIMARY KEY,
    -- 1 if a request named it, and 0 if the operator did.
    is_callers BIGINT NOT NULL,
    used_at BIGINT NOT NULL,
    bytes BIGINT NOT NULL DEFAULT 0,
    -- These three are NULL until a crawl has published something.
    edition BIGINT,
    crawled_at BIGINT,
    manifest BYTEA
);

CREATE TABLE fx_site_pages (
    site TEXT NOT NULL REFERENCES fx_sites (id) ON DELETE CASCADE,
    page_key BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    document BYTEA NOT NULL,
    PRIMARY KEY (site, page_key)
);

-- Every change to an owner's files and stores first locks this row, so that no two of them can deadlock.
CREATE TABLE fx_owners (
    owner TEXT PRIMARY KEY,
    stored_bytes BIGINT NOT NULL
);

-- In this table and the next ones, `number` follows the time of creation and is part of the id.
CREATE TABLE fx_files (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    number BIGINT NOT NULL,
    name BYTEA NOT NULL,
    -- NULL until the upload is whole.
    purpose TEXT,
    bytes BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX fx_files_by_owner ON fx_files (owner, number);
CREATE INDEX fx_files_by_expiry ON fx_files (expires_at);

CREATE TABLE fx_file_parts (
    file TEXT NOT NULL REFERENCES fx_files (id) ON DELETE CASCADE,
    part BIGINT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (file, part)
);

CREATE TABLE fx_file_texts (
    file TEXT PRIMARY KEY REFERENCES fx_files (id) ON DELETE CASCADE,
    document BYTEA NOT NULL
);

CREATE TABLE fx_stores (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    number BIGINT NOT NULL,
    details BYTEA NOT NULL,
    active_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- It is drawn anew with each change that a search can see.
    edition BIGINT NOT NULL DEFAULT 0,
    -- When a file last left it.
    removed_at BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX fx_stores_by_owner ON fx_stores (owner, number);
CREATE INDEX fx_stores_by_expiry ON fx_stores (expires_at);

CREATE TABLE fx_batches (
    id TEXT PRIMARY KEY,
    store TEXT NOT NULL REFERENCES fx_stores (id) ON DELETE CASCADE,
    is_cancelled BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX fx_batches_by_store ON fx_batches (store);

-- A file in a store. `number`, `name`, `bytes` and `expires_at` repeat the file's.
CREATE TABLE fx_store_files (
    store TEXT NOT NULL REFERENCES fx_stores (id),
    file TEXT NOT NULL REFERENCES fx_files (id),
    number BIGINT NOT NULL,
    -- The number of this attachment of the file.
    version BIGINT NOT NULL,
    batch TEXT,
    -- queued, read, completed, failed or cancelled.
    state TEXT NOT NULL,
    bytes BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    name BYTEA NOT NULL,
    -- These three are JSON.
    attributes BYTEA NOT NULL,
    chunking BYTEA NOT NULL,
    remark BYTEA NOT NULL,
    -- The keys of its passages' vectors, eight bytes each.
    contents BYTEA,
    PRIMARY KEY (store, file)
);
CREATE INDEX fx_store_files_in_order ON fx_store_files (store, number);
CREATE INDEX fx_store_files_by_state ON fx_store_files (store, state, expires_at, bytes);
CREATE INDEX fx_store_files_by_batch ON fx_store_files (batch, number);
CREATE INDEX fx_store_files_by_file ON fx_store_files (file);
CREATE INDEX fx_store_files_by_name ON fx_store_files (name);
CREATE INDEX fx_store_files_unfinished ON fx_store_files (store) WHERE state IN ('queued', 'read');
