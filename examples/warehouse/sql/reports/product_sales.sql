SELECT
  DATE_TRUNC(order_date, MONTH) AS month,
  category,
  product_name,
  SUM(quantity) AS units,
  SAFE_DIVIDE(SUM(margin), SUM(revenue)) AS margin_rate
FROM core.order_lines
GROUP BY month, category, product_name
