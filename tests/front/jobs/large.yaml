rtt: 40ms
queues:
  scans: {}
publishers:
  scanner: {routing_key: scans, count: 100, size: 1MB}
consumers:
  ocr: {queue: scans, bandwidth: 20Mbit/s, work: 500ms, memory_limit: 16MB}
