SELECT
  customer_id,
  MIN(order_date) AS first_order_date,
  MAX(order_date) AS last_order_date,
  SUM(amount) AS lifetime_value
FROM raw.orders
WHERE order_date < DATE '{{ data_interval_end | ds }}'
GROUP BY customer_id
