# This file holds no secret, so it is deployed with the project.
shop:
  target: local
  outputs:
    local:
      type: duckdb
      path: "{{ env_var('SHOP_DATABASE', '/tmp/shop.duckdb') }}"
