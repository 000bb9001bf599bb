display_name: Sender Extension
type: sender
github_project: underspan/underspan

status:
  disable_codecov_badge: true
  class: extension
  stability:
    alpha: [extension]
