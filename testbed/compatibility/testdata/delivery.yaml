# The keys of causal's delivery section, as print-config shows them. It is validated, and never run.
# Once it is released it does not change: later keys go into a file of their own.
receivers:
  ebpf: {targets: {executables: [java]}}
processors:
  causal: {delivery: {role: explain}}
  causal/deliver-traces:
    delivery: {request_bytes: 262144, measure: protobuf, role: deliver, counters: causal/counters, exporters: causal/exporters}
  causal/counters: {delivery: {role: branch}}
  causal/exporters: {delivery: {role: branch}}
exporters: {nop: , debug: }
service:
  pipelines:
    traces: {receivers: [ebpf], processors: [causal, causal/deliver-traces], exporters: [nop, debug]}
    traces/counters: {receivers: [ebpf], processors: [causal/counters], exporters: [debug]}
    traces/exporters: {receivers: [ebpf], processors: [causal/exporters], exporters: [nop]}
