definitions: shop.json
publishers:
  checkout: {exchange: orders, routing_key: [order.eu.placed, order.eu.returned]}
  billing: {exchange: orders, routing_key: [order.eu.paid, invoice.issued]}
  alerts: {service: billing, exchange: amq.fanout}
consumers:
  billing: {queue: billing, prefetch: 20}
  warehouse: {queue: shipping}
  auditor: {queue: [audit, leftovers]}
