-- The keys of the messages that Leveret has handled, for `deduplicate`.
CREATE TABLE leveret_handled (
    contract   text COLLATE "C" NOT NULL,
    handler    text COLLATE "C" NOT NULL,
    key        text COLLATE "C" NOT NULL,
    expires_at timestamptz NOT NULL,
    -- What the handler published: an item of each array for each message.
    publishers text[],
    properties bytea[],
    bodies     bytea[],
    -- An RPC's response.
    response   bytea,
    PRIMARY KEY (contract, handler, key)
);
CREATE INDEX leveret_handled_expiry ON leveret_handled (expires_at);
-- The host reads the format from this comment.
COMMENT ON TABLE leveret_handled IS 'leveret format 1';
