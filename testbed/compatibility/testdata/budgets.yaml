# The keys that say which spans gain anything, and at what cost. It is validated, and never run.
receivers:
  ebpf: {always_shed: [syscalls], recorder: {pids: [4211], directory: /var/lib/underspan/recordings, pinned: true}}
processors:
  causal: {explain_all: true, cpu_budget: 20%}
exporters: {nop: }
service:
  pipelines:
    traces: {receivers: [ebpf], processors: [causal], exporters: [nop]}
