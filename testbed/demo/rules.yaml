processors:
  domain:
    presets: [payments]
    events:
      - {name: payment, deadline: 100ms}
      - {name: settlement, deadline: 200ms}
    windows:
      # Instant payments settle round the clock.
      settlement_day: {time_zone: UTC}
