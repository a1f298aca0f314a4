models:
  - name: revenue
    description: The paid orders of each day, in euros.
    config:
      meta:
        airflow: {retries: 5}

  - name: customer_value
    description: What each customer has paid, in euros.
    columns:
      - name: customer_id
        data_tests:
          - relationships:
              arguments: {to: ref('customers'), field: customer_id}
