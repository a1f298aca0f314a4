-- One row for each order that was paid. A payment can be refunded in several parts.
WITH returned AS (
  SELECT payment_id, SUM(amount) AS amount
  FROM staging.refunds
  GROUP BY payment_id
)

SELECT
  payments.order_id,
  SUM(payments.amount) AS paid,
  COALESCE(SUM(returned.amount), 0) AS refunded
FROM staging.payments AS payments
LEFT JOIN returned USING (payment_id)
GROUP BY payments.order_id
