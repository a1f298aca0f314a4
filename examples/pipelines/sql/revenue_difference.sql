SELECT
  (SELECT SUM(revenue) FROM mart.daily_revenue)
  - (SELECT SUM(amount) FROM raw.orders WHERE order_date < DATE '{{ data_interval_end | ds }}')
