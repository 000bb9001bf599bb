display_name: eBPF Receiver
type: ebpf
github_project: underspan/underspan

status:
  disable_codecov_badge: true
  class: receiver
  stability:
    alpha: [traces, metrics, logs]
    development: [profiles]
  unsupported_platforms: [darwin, windows]

tests:
  config:
    # No process has this number. The default would watch the whole machine.
    targets:
      pids: [4194304]
    control:
      enabled: false

attributes:
  detail:
    description: A group of probes, or other detail that can be shed.
    type: string
    enum: [scheduler, sockets, tcp, block, memory, locks, syscalls, untraced, go_queues, short_spans, profiles, live_probes, recorder, busy_threads]
  group:
    description: A group of probes, or the flight recorder.
    type: string
    enum: [scheduler, sockets, tcp, block, memory, locks, syscalls, recorder]
  part:
    description: A group of probes, the profiler, the live probes, the flight recorder, or the rest of the collector's work.
    type: string
    enum: [scheduler, sockets, tcp, block, memory, locks, syscalls, profiles, live_probes, recorder, collector]

telemetry:
  metrics:
    ebpf_buffer_fill:
      enabled: true
      description: How full the fullest ring buffer was when they were last read.
      stability: alpha
      unit: "1"
      gauge:
        value_type: double
    ebpf_lost_records:
      enabled: true
      description: Records that did not fit in their ring buffer.
      stability: alpha
      unit: "{record}"
      sum:
        value_type: int
        monotonic: true
    ebpf_overhead:
      enabled: true
      description: The share of the node's CPU that watching takes, over about five seconds.
      stability: alpha
      unit: "1"
      attributes: [part]
      gauge:
        value_type: double
        async: true
    ebpf_probes_attached:
      enabled: true
      description: 1 for a group of probes that is attached, 0 for one that is not.
      stability: alpha
      unit: "{group}"
      attributes: [group]
      gauge:
        value_type: int
        async: true
    ebpf_records:
      enabled: true
      description: Records read from the kernel.
      stability: alpha
      unit: "{record}"
      sum:
        value_type: int
        monotonic: true
    ebpf_shed:
      enabled: true
      description: 1 for a detail that is left out for its cost, 0 otherwise.
      stability: alpha
      unit: "{detail}"
      attributes: [detail]
      gauge:
        value_type: int
        async: true
    ebpf_unwatched_threads:
      enabled: true
      description: Target threads that are not watched, because the kernel had no memory for their state.
      stability: alpha
      unit: "{thread}"
      sum:
        value_type: int
        monotonic: true
