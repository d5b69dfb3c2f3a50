CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL);

CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers,
    placed_at TEXT NOT NULL, -- 2024-03-01 09:30:00
    shipping INTEGER NOT NULL,
    cancelled_at TEXT
);

CREATE TABLE lines (
    order_id INTEGER NOT NULL REFERENCES orders,
    quantity INTEGER NOT NULL,
    price INTEGER NOT NULL
);

CREATE TABLE payments (
    order_id INTEGER NOT NULL REFERENCES orders,
    received_at TEXT NOT NULL,
    amount INTEGER NOT NULL
);
