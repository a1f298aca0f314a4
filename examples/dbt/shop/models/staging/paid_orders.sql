{{ config(materialized='ephemeral') }}

select order_id, customer_id, ordered_on, cast(cents * euros / 100 as decimal(12, 2)) as euros
from {{ ref('stg_orders') }}
join {{ source('finance', 'exchange_rates') }} using (currency)
where status = 'paid'
