display_name: API Extension
type: api
github_project: underspan/underspan

status:
  disable_codecov_badge: true
  class: extension
  stability:
    alpha: [extension]

tests:
  config:
    endpoint: 127.0.0.1:0
