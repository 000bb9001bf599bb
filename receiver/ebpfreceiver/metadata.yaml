display_name: eBPF Receiver
type: ebpf
github_project: underspan/underspan

status:
  disable_codecov_badge: true
  class: receiver
  stability:
    alpha: [traces]
  unsupported_platforms: [darwin, windows]

tests:
  config:
    # No process has this number. The default would watch the whole machine.
    targets:
      pids: [4194304]

attributes:
  group:
    description: A group of probes.
    type: string
    enum: [scheduler, sockets, tcp, block, memory, locks, syscalls]

telemetry:
  metrics:
    ebpf_lost_records:
      enabled: true
      description: Records that did not fit in the ring buffer.
      stability: alpha
      unit: "{record}"
      sum:
        value_type: int
        monotonic: true
    ebpf_probes_attached:
      enabled: true
      description: 1 for a group of probes that is attached, 0 for one that failed.
      stability: alpha
      unit: "{group}"
      attributes: [group]
      gauge:
        value_type: int
    ebpf_records:
      enabled: true
      description: Records read from the kernel.
      stability: alpha
      unit: "{record}"
      sum:
        value_type: int
        monotonic: true
    ebpf_unwatched_threads:
      enabled: true
      description: Target threads that are not watched, because the kernel had no memory for their state.
      stability: alpha
      unit: "{thread}"
      sum:
        value_type: int
        monotonic: true
