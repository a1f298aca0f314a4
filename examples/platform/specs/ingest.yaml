for_each:
  table:
    - {name: orders, key: order_id}
    - {name: order_items, key: item_id}
    - {name: customers, key: customer_id}
    - {name: addresses, key: address_id}
    - {name: products, key: sku}
    - {name: categories, key: category_id}
    - {name: payments, key: payment_id}
    - {name: refunds, key: refund_id}
    - {name: shipments, key: shipment_id}
    - {name: suppliers, key: supplier_id}
    - {name: coupons, key: code}
    - {name: reviews, key: review_id}

metadata:
  title: Ingest ${each.table.name}

dag:
  dag_id: ingest_${each.table.name}
  schedule: 0 2 * * *
  data_interval: true
  tags: [ingest]

tasks:
  - use: load_table
    group_id: ${each.table.name}
    with:
      table: ${each.table.name}
      key: ${each.table.key}
