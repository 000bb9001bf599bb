# Rules for the metrics of docs/metrics.md. They keep every label, so they work with or
# without honor_labels.
# go generate fills in the lists after causal_root_cause!~ from the table of causes.
groups:
  # A histogram reaches Prometheus as one native series or as _sum and _count, by how it
  # is scraped. These take either.
  - name: underspan.records
    rules:
      - record: underspan:runqueue_delay_seconds:rate2m
        expr: rate(kernel_runqueue_delay_seconds_sum[2m]) or histogram_sum(rate(kernel_runqueue_delay_seconds[2m]))
      - record: underspan:runqueue_delay_seconds:mean2m
        expr: |
          underspan:runqueue_delay_seconds:rate2m
          / (rate(kernel_runqueue_delay_seconds_count[2m]) or histogram_count(rate(kernel_runqueue_delay_seconds[2m])))
      - record: underspan:block_service_seconds:rate2m
        expr: rate(kernel_block_service_duration_seconds_sum[2m]) or histogram_sum(rate(kernel_block_service_duration_seconds[2m]))
      - record: underspan:block_service_seconds:mean2m
        expr: |
          underspan:block_service_seconds:rate2m
          / (rate(kernel_block_service_duration_seconds_count[2m]) or histogram_count(rate(kernel_block_service_duration_seconds[2m])))
      - record: underspan:file_sync_seconds:rate2m
        expr: rate(kernel_file_sync_duration_seconds_sum[2m]) or histogram_sum(rate(kernel_file_sync_duration_seconds[2m]))
      - record: underspan:file_sync_seconds:mean2m
        expr: |
          underspan:file_sync_seconds:rate2m
          / (rate(kernel_file_sync_duration_seconds_count[2m]) or histogram_count(rate(kernel_file_sync_duration_seconds[2m])))
      - record: underspan:lock_wait_seconds:rate2m
        expr: rate(kernel_lock_wait_duration_seconds_sum[2m]) or histogram_sum(rate(kernel_lock_wait_duration_seconds[2m]))
      - record: underspan:reclaim_seconds:rate2m
        expr: rate(kernel_memory_reclaim_duration_seconds_sum[2m]) or histogram_sum(rate(kernel_memory_reclaim_duration_seconds[2m]))
      - record: underspan:gc_pause_seconds:rate2m
        expr: rate(go_memory_gc_pause_duration_seconds_sum[2m]) or histogram_sum(rate(go_memory_gc_pause_duration_seconds[2m]))
      # Calls a second, made up for the time in which the syscall probes were detached.
      - record: underspan:syscalls:rate5m
        expr: |
          rate(kernel_syscall_count_total[5m])
          / on (instance, exported_instance) group_left ()
          (max by (instance, exported_instance) (rate(kernel_probe_time_seconds_total{kernel_probe_group="syscalls"}[5m])) > 0)

  - name: underspan.critical
    rules:
      - alert: UnderspanRequestsStalled
        expr: rate(causal_time_lost_seconds_total{causal_root_cause!~"cpu.user|net.peer|sleep|unknown"}[2m]) > 5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            The requests of {{ or $labels.exported_job $labels.job }} lose {{ $value | humanizeDuration }} each second to {{ $labels.causal_root_cause }}.
      - alert: UnderspanResourceExhausted
        expr: rate(kernel_syscall_errors_total{error_type=~"EMFILE|ENFILE|ENOSPC|EDQUOT"}[2m]) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ or $labels.service_name "A process" }} gets {{ $labels.error_type }} from {{ $labels.kernel_syscall_name }}.
      - alert: UnderspanCPUStarved
        expr: underspan:runqueue_delay_seconds:mean2m > 0.05 and underspan:runqueue_delay_seconds:rate2m > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ or $labels.service_name "A process" }} waits {{ $value | humanizeDuration }} for a CPU whenever it wants one.
      - alert: UnderspanDiskStalled
        expr: underspan:block_service_seconds:mean2m > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.system_device }} takes {{ $value | humanizeDuration }} for a request.
      - alert: UnderspanMemoryThrashing
        expr: underspan:reclaim_seconds:rate2m > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ or $labels.service_name "A process" }} spends {{ $value | humanizeDuration }} each second making room in memory.

  - name: underspan.warning
    rules:
      - alert: UnderspanRequestsDelayed
        expr: rate(causal_time_lost_seconds_total{causal_root_cause!~"cpu.user|net.peer|sleep|unknown"}[2m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The requests of {{ or $labels.exported_job $labels.job }} lose {{ $value | humanizeDuration }} each second to {{ $labels.causal_root_cause }}.
      - alert: UnderspanCPUContended
        expr: underspan:runqueue_delay_seconds:mean2m > 0.005 and underspan:runqueue_delay_seconds:rate2m > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ or $labels.service_name "A process" }} waits {{ $value | humanizeDuration }} for a CPU whenever it wants one.
      - alert: UnderspanCPUThrottled
        expr: rate(kernel_cpu_throttled_time_seconds_total[2m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            A CPU quota holds the threads of {{ or $labels.service_name "A process" }} back for {{ $value | humanizeDuration }} each second.
      - alert: UnderspanDiskSlow
        expr: underspan:block_service_seconds:mean2m > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.system_device }} takes {{ $value | humanizeDuration }} for a request.
      - alert: UnderspanSyncSlow
        expr: underspan:file_sync_seconds:mean2m > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ or $labels.service_name "A process" }} takes {{ $value | humanizeDuration }} to sync a file.
      - alert: UnderspanMemoryShort
        expr: underspan:reclaim_seconds:rate2m > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ or $labels.service_name "A process" }} spends {{ $value | humanizeDuration }} each second making room in memory.
      - alert: UnderspanLockContended
        expr: underspan:lock_wait_seconds:rate2m{kernel_lock_type=~"futex_mutex|file|kernel"} > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The threads of {{ or $labels.service_name "A process" }} wait {{ $value | humanizeDuration }} each second for {{ $labels.kernel_lock_type }} locks.
      # Threads that have never been idle are more likely readers than a pool.
      - alert: UnderspanThreadPoolStarved
        expr: kernel_thread_pool_utilization_ratio > 0.99 and min_over_time(kernel_thread_pool_utilization_ratio[6h]) < 0.9
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            No thread {{ $labels.kernel_thread_name }} of {{ or $labels.service_name "A process" }} is idle any more.
      - alert: UnderspanGoroutinesQueued
        expr: kernel_goroutine_runnable > 100
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanize }} goroutines of {{ or $labels.service_name "A process" }} wait for a processor.
      - alert: UnderspanGCPausesLong
        expr: underspan:gc_pause_seconds:rate2m > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Garbage collection stops {{ or $labels.service_name "A process" }} for {{ $value | humanizePercentage }} of the time.
      - alert: UnderspanAcceptQueueLong
        expr: kernel_tcp_accept_queue_size > 50
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanize }} connections wait for {{ or $labels.service_name "A process" }} to accept them.
      - alert: UnderspanTCPRetransmitting
        expr: rate(kernel_tcp_retransmits_total[2m]) > 50
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ or $labels.service_name "A process" }} sends {{ $value | humanize }} segments again each second.
      - alert: UnderspanProbesDetached
        expr: kernel_probe_coverage_ratio{kernel_probe_group="scheduler"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            No probe is attached, so nothing is counted. See `underspan control`.

  - name: underspan.info
    rules:
      - alert: UnderspanTimeLost
        expr: rate(causal_time_lost_seconds_total{causal_root_cause!~"cpu.user|net.peer|sleep|unknown"}[2m]) > 0.05
        for: 10m
        labels: {severity: info}
        annotations:
          summary: >-
            The requests of {{ or $labels.exported_job $labels.job }} lose {{ $value | humanizeDuration }} each second to {{ $labels.causal_root_cause }}.
      - alert: UnderspanConnectsFailing
        expr: rate(kernel_tcp_connections_total{kernel_tcp_event="failed"}[2m]) > 1
        for: 10m
        labels: {severity: info}
        annotations:
          summary: >-
            {{ or $labels.service_name "A process" }} fails to connect {{ $value | humanize }} times a second.
      - alert: UnderspanCountsPartial
        expr: rate(kernel_probe_time_seconds_total[10m]) < 0.9 and kernel_probe_time_seconds_total > 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: >-
            The {{ $labels.kernel_probe_group }} probes are attached for {{ $value | humanizePercentage }} of the time, and their counts are low to match.
      - alert: UnderspanSeriesOverflow
        expr: count by (instance) ({otel_scope_name="underspan", otel_metric_overflow="true", __name__=~"kernel_(runqueue|syscall)_.+"})
        for: 10m
        labels: {severity: info}
        annotations:
          summary: >-
            Some counts have no series of their own. Raise 'max_programs' or 'max_series'.
