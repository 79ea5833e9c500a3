CREATE TABLE stock (
    sku       text PRIMARY KEY,
    available integer NOT NULL CHECK (available >= 0)
);

CREATE TABLE reservations (
    order_id   text NOT NULL,
    sku        text NOT NULL REFERENCES stock,
    quantity   integer NOT NULL,
    held_until timestamptz NOT NULL,
    PRIMARY KEY (order_id, sku)
);

INSERT INTO stock VALUES ('MUG', 3), ('TEAPOT', 1);
