-- One for each embedding model that has been used. A server can give two models one name, so a model is known by its
-- landmark: the vector that it gives to a fixed text.
CREATE TABLE fx_vector_spaces (
    id BIGINT PRIMARY KEY,
    -- A digest of the model's name and of the prefix that passages get.
    model TEXT NOT NULL,
    landmark BYTEA NOT NULL
);

CREATE TABLE fx_vectors (
    space BIGINT NOT NULL,
    -- The first 64 bits of the SHA-256 of the text that was embedded.
    content BIGINT NOT NULL,
    -- In days since 1970. It may lag by a week.
    used_day BIGINT NOT NULL,
    -- One signed byte for each dimension.
    vector BYTEA NOT NULL,
    PRIMARY KEY (space, content)
);
CREATE INDEX fx_vectors_by_use ON fx_vectors (used_day);
