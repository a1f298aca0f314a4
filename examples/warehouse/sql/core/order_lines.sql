SELECT
  orders.order_id,
  orders.order_date,
  products.sku,
  products.product_name,
  products.category,
  items.quantity,
  items.quantity * items.unit_price AS revenue,
  items.quantity * (items.unit_price - products.unit_cost) AS margin
FROM staging.order_items AS items
JOIN staging.orders AS orders USING (order_id)
JOIN staging.products AS products USING (sku)
WHERE orders.status != 'cancelled'
