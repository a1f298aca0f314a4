SELECT
  id AS customer_id,
  COALESCE(UPPER(country), 'unknown') AS country,
  DATE(signed_up_at) AS signup_date
FROM raw.customers
WHERE NOT is_test_account
