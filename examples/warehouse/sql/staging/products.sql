SELECT
  UPPER(sku) AS sku,
  TRIM(name) AS product_name,
  COALESCE(category, 'other') AS category,
  CAST(cost_cents AS NUMERIC) / 100 AS unit_cost
FROM raw.products
