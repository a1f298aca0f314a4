-- Of the customers who first ordered in one month, how many ordered in each later month.
SELECT
  DATE_TRUNC(customers.first_order_date, MONTH) AS cohort,
  DATE_DIFF(orders.order_date, customers.first_order_date, MONTH) AS months_later,
  COUNT(DISTINCT customer_id) AS active_customers
FROM core.customers AS customers
JOIN core.orders AS orders USING (customer_id)
GROUP BY cohort, months_later
