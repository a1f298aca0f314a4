SELECT
  orders.order_date,
  customers.country,
  COUNT(*) AS order_count,
  SUM(orders.net_paid) AS revenue
FROM core.orders AS orders
JOIN core.customers AS customers USING (customer_id)
GROUP BY orders.order_date, customers.country
