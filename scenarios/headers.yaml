# A headers exchange ignores the routing key. What matches no binding goes to its alternate exchange.
name: headers
description: Routing by headers, with x-match all and any, and an alternate exchange for the rest.
duration: 10s

exchanges:
  documents: {type: headers, arguments: {alternate-exchange: unmatched}}
  unmatched: {type: fanout}

queues: {pdf-reports: {}, archive: {}, leftovers: {}}

bindings:
  - {exchange: documents, queue: pdf-reports, arguments: {x-match: all, format: pdf, type: report}}
  - {exchange: documents, queue: archive, arguments: {x-match: any, format: pdf, type: invoice}}
  - {exchange: unmatched, queue: leftovers}

publishers:
  reports: {exchange: documents, headers: {format: pdf, type: report}, rate: 20/s}
  invoices: {exchange: documents, headers: {format: xml, type: invoice}, rate: 30/s}
  photos: {exchange: documents, headers: {format: jpeg}, rate: 10/s}

consumers:
  printer: {queue: pdf-reports, prefetch: 5, work: 10ms}
  archiver: {queue: archive, prefetch: 5, work: 5ms}
