SELECT customer_id, COUNT(order_id) AS orders, SUM(total) AS revenue, MAX(ordered_at) AS last_order
FROM `{{ project }}.clean.customers`
LEFT JOIN `{{ project }}.clean.orders` USING (customer_id)
GROUP BY customer_id
