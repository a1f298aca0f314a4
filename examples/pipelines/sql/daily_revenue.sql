SELECT order_date, country, COUNT(*) AS orders, SUM(amount) AS revenue
FROM raw.orders
WHERE order_date < DATE '{{ data_interval_end | ds }}'
GROUP BY order_date, country
