select ordered_on, count(*) as orders, sum(euros) as euros
from {{ ref('paid_orders') }}
group by ordered_on
