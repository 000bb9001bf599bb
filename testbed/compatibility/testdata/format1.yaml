# Every key of Underspan's own components. It is validated, and never run.
# Once it is released it does not change: later keys go into a file of their own.
receivers:
  otlp: {protocols: {grpc: {}, http: {}}}
  ebpf:
    targets:
      pids: [4211]
      executables: [payments]
      cgroups: [/sys/fs/cgroup/system.slice]
      pods: [{namespace: shop, labels: {app: payments}, selector: tier in (web)}]
    kubernetes: {node: node-1, kubeconfig: /etc/underspan/kubeconfig}
    overhead_budget: 2%
    control: {enabled: true, directory: /run/underspan}
    probes:
      scheduler: &group {enabled: true, sampling: 50%, rate_limit: 100000, burst_limit: 200000}
      sockets: *group
      tcp: *group
      block: *group
      memory: *group
      locks: *group
      syscalls: *group
    metrics: {interval: 30s, histograms: explicit, by_pid: true, slow_file: 10ms, max_programs: 100, max_series: 1000}
    profiles: {enabled: true, types: [cpu, offcpu, memory, alloc], frequency: 49, stacks_per_second: 20, idle: true, interval: 30s, stack_kib: 16, memory_mib: 64}
    recorder:
      pids: [4211]
      executables: [payments]
      window: 20s
      max_size_mib: 4
      save_when: [{service: payments, span: charge, root_cause: net.peer, min_duration: 500ms, failed: true}]
      linger: 1s
      min_interval: 2m
      directory: /var/lib/underspan/recordings
      max_files: 10
      files: [/etc/payments/*.yaml]
      omit_ports: [8200]
      omit_patterns: ['(?i)authorization: ([^\r]+)']
    live_probes:
      - {probe: "uprobe:main.charge", executable: payments, duration: 1m, budget: 5%, args: [str], redact: ['\d{16}'], spans_above: 1ms}
      - {probe: "usdt:python:gc__start", until: "usdt:python:gc__done", pid: 4211}
    read_traceparent: false
    buffer_kib: 4096
    drain_interval: 100ms
    export_timeline: true
    keep_capabilities: [BPF, PERFMON, SYS_PTRACE]

processors:
  causal:
    explain_above: 10ms
    max_wait: 1s
    timeline: {max_age: 1m, trust_remote: true}
    memory: {limit_mib: 64, yield_at_mib: 400}
    baseline: {enabled: true, max_operations: 1024}
    kernel_spans: {enabled: true, min_duration: 2ms, max_per_span: 8}
    senders:
      strict: true
      trusted: {users: [root, 10001], cgroups: [/system.slice/otelcol*.service], networks: [10.0.0.0/8], ports: [14317]}
  domain:
    presets: [payments]
    events:
      - name: refund
        disabled: false
        match: [{span: POST /refunds, attributes: {http.route: /refunds}}]
        id: "{refund.id}"
        description: "refund {refund.id}"
        triggered_by: [payment]
        deadline: 2s
        window: clearing
    windows:
      clearing: {time_zone: Europe/London, days: [mon, fri], open: "08:00", close: "18:00", every: 1h, length: 10m, except: [2027-12-27]}
    memory_mib: 8

connectors:
  evidence:
    max_events: 10000
    slow_events: 50ms
    all_events: {pids: [4211], executables: [payments], cgroups: [/system.slice]}
    keep_above: 10ms
    shed: true
    metrics: {interval: 30s, max_services: 100}

exporters:
  nop: {}
  kernel_store: {store: store, keep_above: 10ms, shed: true, timeout: 20s, sending_queue: &queue {queue_size: 33554432}, retry_on_failure: &retry {max_interval: 1m}}
  neo4j:
    endpoint: neo4j://localhost:7687
    username: neo4j
    password: example
    database: neo4j
    tls: {insecure: true}
    shed: true
    max_age: 48h
    max_processes: 5000
    max_resources: 5000
    keep_above: 10ms
    timeout: 20s
    sending_queue: *queue
    retry_on_failure: *retry

extensions:
  sender:
    private_files: [{path: /var/lib/underspan/recordings.jsonl, parent_mode: 0o700}]
    private_directories: [{path: /var/log/otel/underspan-recordings, parent_mode: 0o755, files: ["*.jsonl"], link: /var/log/otel/recordings.jsonl}]
  store: {directory: /var/lib/underspan/store, max_age: 48h, max_size_mib: 512, keep_limits: true}
  store/fleet:
    clickhouse:
      endpoint: tcp://localhost:9000
      username: underspan
      password: example
      database: underspan
      tls: {insecure: true}
      cluster: main
      replicated: true
      create_schema: false
  api:
    endpoint: localhost:4320
    store: store
    allow_control: true
    dashboard: {enabled: true, trace_links: {Jaeger: "http://localhost:16686/trace/{trace_id}"}}
  replay:
    store: store
    max_running: 1
    timeout: 1m
    programs:
      payments:
        command: [/opt/payments/bin/payments]
        directory: /opt/payments
        user: nobody
        env: {LOG_LEVEL: debug}
        recorded_env: [LEDGER_URL]
        recorded_files: [/etc/payments/*.yaml]

service:
  extensions: [sender, store, store/fleet, api, replay]
  pipelines:
    traces: {receivers: [otlp, ebpf], processors: [causal, domain], exporters: [kernel_store, neo4j, evidence]}
    metrics: {receivers: [ebpf, evidence], exporters: [nop]}
    logs: {receivers: [ebpf, evidence], exporters: [kernel_store, neo4j]}
