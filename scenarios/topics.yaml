# In a binding key, * stands for one word and # for any number. Quote both: YAML has its own use for them.
name: topics
description: Subscribers choose by pattern. Two matching bindings still make one copy.
duration: 20s

exchanges:
  topic_logs: {type: topic}

publishers:
  emitter:
    exchange: topic_logs
    routing_key: [kern.critical, kern.info, auth.info, cron.info]  # in turn
    rate: 100/s

consumers:
  archive: {subscribe: {exchange: topic_logs, keys: ["#"]}, auto_ack: true, work: 2ms}
  kernel: {subscribe: {exchange: topic_logs, keys: ["kern.*", "*.critical"]}, auto_ack: true, work: 4ms}
  pager: {subscribe: {exchange: topic_logs, keys: ["*.critical"]}, auto_ack: true, work: 6ms}
