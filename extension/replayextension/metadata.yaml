display_name: Replay Extension
type: replay
github_project: underspan/underspan

status:
  disable_codecov_badge: true
  class: extension
  stability:
    alpha: [extension]

tests:
  host: newHost(t)
