SELECT
  id AS refund_id,
  payment_id,
  CAST(amount_cents AS NUMERIC) / 100 AS amount
FROM raw.refunds
