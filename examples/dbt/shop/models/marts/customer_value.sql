select customer_id, name, sum(euros) as euros
from {{ ref('paid_orders') }}
left join {{ ref('customers') }} using (customer_id)
group by customer_id, name
