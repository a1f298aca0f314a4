-- The shop sends an order again whenever it changes, so keep its newest row.
SELECT
  id AS order_id,
  customer_id,
  DATE(created_at) AS order_date,
  LOWER(status) AS status
FROM raw.orders
WHERE DATE(created_at) < DATE '{{ ds }}'
QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY updated_at DESC) = 1
