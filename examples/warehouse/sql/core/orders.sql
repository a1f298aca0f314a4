WITH totals AS (
  SELECT order_id, SUM(revenue) AS revenue
  FROM core.order_lines
  GROUP BY order_id
)

SELECT
  orders.order_id,
  orders.customer_id,
  orders.order_date,
  totals.revenue,
  COALESCE(payments.paid - payments.refunded, 0) AS net_paid
FROM staging.orders AS orders
JOIN totals USING (order_id)
LEFT JOIN core.order_payments AS payments USING (order_id)
