select order_id, customer_id, ordered_on, lower(status) as status, currency, cents
from {{ ref('orders') }}
where ordered_on <= date '{{ var("day", "9999-12-31") }}'
