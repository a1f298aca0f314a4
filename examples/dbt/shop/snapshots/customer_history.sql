{% snapshot customer_history %}
{{ config(target_schema='main', unique_key='customer_id', strategy='check', check_cols=['country']) }}

select * from {{ ref('customers') }}
{% endsnapshot %}
