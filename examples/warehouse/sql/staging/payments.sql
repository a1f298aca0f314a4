SELECT
  id AS payment_id,
  order_id,
  CAST(amount_cents AS NUMERIC) / 100 AS amount
FROM raw.payments
WHERE state = 'captured'
