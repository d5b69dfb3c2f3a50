SELECT
    c.name,
    SUM(l.quantity * l.price) + SUM(o.shipping) AS billed,
    COALESCE(SUM(p.amount), 0) AS paid,
    SUM(l.quantity * l.price) + SUM(o.shipping) - COALESCE(SUM(p.amount), 0) AS owed
FROM customers c
LEFT JOIN orders o ON o.customer_id = c.id
LEFT JOIN lines l ON l.order_id = o.id
LEFT JOIN payments p ON p.order_id = o.id AND p.received_at <= :until
WHERE o.cancelled_at IS NULL AND o.placed_at <= :until
GROUP BY c.name
ORDER BY owed DESC, c.name;
