WITH totals AS (
    SELECT
        o.customer_id,
        CASE WHEN o.cancelled_at IS NULL THEN o.shipping + (
            SELECT COALESCE(SUM(quantity * price), 0) FROM lines WHERE order_id = o.id
        ) END AS billed,
        (
            SELECT SUM(amount) FROM payments WHERE order_id = o.id AND date(received_at) <= :until
        ) AS paid
    FROM orders o
    WHERE date(o.placed_at) <= :until
)
SELECT
    c.name,
    COALESCE(SUM(t.billed), 0) AS billed,
    COALESCE(SUM(t.paid), 0) AS paid,
    COALESCE(SUM(t.billed), 0) - COALESCE(SUM(t.paid), 0) AS owed
FROM customers c
LEFT JOIN totals t ON t.customer_id = c.id
GROUP BY c.id
ORDER BY owed DESC, c.name;
