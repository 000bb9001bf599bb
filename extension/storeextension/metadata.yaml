display_name: Store Extension
type: store
github_project: underspan/underspan

status:
  disable_codecov_badge: true
  class: extension
  stability:
    alpha: [extension]

tests:
  config:
    clickhouse:
      endpoint: tcp://127.0.0.1:1
