SELECT
  customers.customer_id,
  customers.country,
  customers.signup_date,
  MIN(orders.order_date) AS first_order_date,
  COALESCE(SUM(orders.net_paid), 0) AS lifetime_value
FROM staging.customers AS customers
LEFT JOIN core.orders AS orders USING (customer_id)
GROUP BY customers.customer_id, customers.country, customers.signup_date
