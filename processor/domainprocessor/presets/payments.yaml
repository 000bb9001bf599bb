# Payments, settlement, clearing and order books. The deadlines and hours are
# starting values, and no scheme's or exchange's own: override them by name.
#
# Rules match names and routes, never an id alone, since baggage often copies an id
# to every span of a trace.
events:
  - name: payment
    match:
      - span: '(?i)POST (/\S*)?/payments?/?'
      - span: '(?i)([\w.]+/)?((create|process|authori[sz]e|capture)[ ._-]?payment|payment([ ._-](create|process|authori[sz]e|capture))?)'
    id: '{payment.id}'
    description: 'payment[ {payment.id}]'
    deadline: 1s

  - name: ledger_write
    match:
      - span: '(?i)([\w.]+/)?((write|post|append)[ ._-]?ledger|ledger[ ._-]?(write|post|append))'
    id: '{ledger.entry.id|settlement.id|payment.id}'
    description: 'ledger write[ of settlement {settlement.id}]'
    triggered_by: [payment, order_match]
    deadline: 100ms

  - name: settlement_boundary
    match:
      - span: '(?i)([\w.]+/)?(close[ ._-]?settlement([ ._-]?(cycle|batch))?|settlement[ ._-]?(close|cut-?off|boundary))'
    id: '{settlement.cycle.id}'
    description: 'close of settlement cycle[ {settlement.cycle.id}]'
    window: settlement_cycle

  - name: settlement
    match:
      - span: '(?i)POST (/\S*)?/settlements?/?'
      - span: '(?i)([\w.]+/)?(settle([ ._-]?(payment|trade|batch))?|settlement)'
    id: '{settlement.id}'
    description: 'settlement[ {settlement.id}]'
    triggered_by: [payment, order_match]
    deadline: 5s
    window: settlement_day

  - name: clearing
    match:
      - span: '(?i)POST (/\S*)?/clearing(/\S*)?'
      - span: '(?i)([\w.]+/)?(clear[ ._-]?(batch|payments?|trades?)|submit[ ._-]?clearing|clearing([ ._-]?(submit|batch|run))?)'
    id: '{clearing.batch.id}'
    description: 'clearing[ of batch {clearing.batch.id}]'
    triggered_by: [settlement, payment]
    window: clearing

  - name: order_entry
    match:
      - span: '(?i)POST (/\S*)?/orders?/?'
      - span: '(?i)([\w.]+/)?((place|submit|new|amend)[ ._-]?order|order[ ._-](place|submit|new|amend))'
    id: '{order.id}'
    description: 'order[ {order.id}][ for {order.symbol}]'
    deadline: 10ms
    window: trading_session

  - name: order_cancel
    match:
      - span: '(?i)DELETE (/\S*)?/orders?/\S+'
      - span: '(?i)([\w.]+/)?(cancel[ ._-]?order|order[ ._-]cancel)'
    id: '{order.id}'
    description: 'cancellation of order[ {order.id}]'
    deadline: 10ms

  - name: order_match
    match:
      - span: '(?i)([\w.]+/)?(match[ ._-]?orders?|order([ ._-]?book)?[ ._-]match)'
    id: '{trade.id}'
    description: 'match[ of trade {trade.id}][ in {order.symbol}]'
    triggered_by: [order_entry]
    deadline: 5ms

  - name: order_book_update
    match:
      - span: '(?i)([\w.]+/)?((update|publish|snapshot)[ ._-]?order[ ._-]?book|order[ ._-]?book[ ._-](update|publish|snapshot))'
    id: '{order.symbol}'
    description: 'order book update[ of {order.symbol}]'
    triggered_by: [order_match]
    deadline: 5ms

windows:
  settlement_day: {time_zone: Europe/Berlin, days: [mon-fri], open: '07:00', close: '18:00'}
  settlement_cycle: {time_zone: UTC, every: 1h}
  clearing: {time_zone: Europe/Berlin, days: [mon-fri], open: '08:00', close: '16:30', every: 2h, length: 30m}
  trading_session: {time_zone: America/New_York, days: [mon-fri], open: '09:30', close: '16:00'}
