sources:
  - name: finance
    tables:
      - name: exchange_rates
        description: Another team would load this table. Here DuckDB reads these rows in its place.
        config:
          meta:
            external_location: "(from (values ('EUR', 1.00), ('GBP', 1.20)) as rates (currency, euros))"
