SELECT
  order_id,
  UPPER(sku) AS sku,
  quantity,
  CAST(unit_price_cents AS NUMERIC) / 100 AS unit_price
FROM raw.order_items
WHERE quantity > 0
