WITH by_day AS (
  SELECT order_date, SUM(revenue) AS revenue
  FROM reports.daily_revenue
  GROUP BY order_date
)

SELECT
  order_date,
  revenue,
  SUM(revenue) OVER (ORDER BY UNIX_DATE(order_date) RANGE BETWEEN 6 PRECEDING AND CURRENT ROW) AS revenue_7_days
FROM by_day
