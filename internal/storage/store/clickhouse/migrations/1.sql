{{/* Searches and sums go by time, so spans are in order of it. */}}
{{.Create "spans"}} (
    Timestamp DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    TraceId String CODEC(ZSTD(1)),
    SpanId String CODEC(ZSTD(1)),
    ParentSpanId String CODEC(ZSTD(1)),
    Duration Int64 CODEC(T64, ZSTD(1)),
    ServiceName LowCardinality(String) CODEC(ZSTD(1)),
    Host LowCardinality(String) CODEC(ZSTD(1)),
    SpanName LowCardinality(String) CODEC(ZSTD(1)),
    SpanKind LowCardinality(String) CODEC(ZSTD(1)),
    Entry Bool CODEC(ZSTD(1)),
    Failed Bool CODEC(ZSTD(1)),
    RootCause LowCardinality(String) CODEC(ZSTD(1)),
    Chain Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ImpactMs Float64 CODEC(ZSTD(1)),
    Confidence Float64 CODEC(ZSTD(1)),
    CulpritName LowCardinality(String) CODEC(ZSTD(1)),
    CulpritPid UInt32 CODEC(ZSTD(1)),
    Resource String CODEC(ZSTD(1)),
    Summary String CODEC(ZSTD(1)),
    BusinessEvent LowCardinality(String) CODEC(ZSTD(1)),
    BusinessId String CODEC(ZSTD(1)),
    OwnEvent Bool COMMENT 'the span is the business event, and not below it' CODEC(ZSTD(1)),
    Missed Bool CODEC(ZSTD(1)),
    LostMs Float64 COMMENT 'the part of ImpactMs that is beyond the usual duration' CODEC(ZSTD(1)),
    Attributes String CODEC(ZSTD(1)),
    ResourceAttributes String CODEC(ZSTD(1)),
    INDEX business BusinessId TYPE bloom_filter(0.001) GRANULARITY 1
) {{.Engine "Timestamp, TraceId, SpanId"}};
{{.Spread "spans" "TraceId"}}

{{/* A Bloom filter on the spans' trace ids would have to be read whole for each trace. */}}
{{.Create "traces"}} (
    TraceId String CODEC(ZSTD(1)),
    Timestamp DateTime64(9, 'UTC') CODEC(T64, ZSTD(1))
) {{.Engine "TraceId, Timestamp"}};
{{.Spread "traces" "TraceId"}}

{{.Create "edges"}} (
    TraceId String CODEC(ZSTD(1)),
    Id String CODEC(ZSTD(1)),
    ParentId String CODEC(ZSTD(1)),
    Timestamp DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    Duration Int64 CODEC(T64, ZSTD(1)),
    ServiceName LowCardinality(String) CODEC(ZSTD(1)),
    Host LowCardinality(String) CODEC(ZSTD(1)),
    Name LowCardinality(String) CODEC(ZSTD(1)),
    Cause LowCardinality(String) CODEC(ZSTD(1)),
    Depth UInt32 CODEC(T64, ZSTD(1)),
    WeightMs Float64 CODEC(ZSTD(1)),
    Evidence LowCardinality(String) CODEC(ZSTD(1)),
    Critical Bool CODEC(ZSTD(1)),
    Pid UInt32 CODEC(ZSTD(1)),
    ThreadName LowCardinality(String) CODEC(ZSTD(1)),
    CulpritName LowCardinality(String) CODEC(ZSTD(1)),
    CulpritPid UInt32 CODEC(ZSTD(1)),
    Resource String CODEC(ZSTD(1)),
    BusinessEvent LowCardinality(String) CODEC(ZSTD(1)),
    BusinessId String CODEC(ZSTD(1)),
    Attributes String CODEC(ZSTD(1))
) {{.Engine "TraceId, Timestamp, Id"}};
{{.Spread "edges" "TraceId"}}

{{/* The key is all that tells two events apart. Those of no trace come first, in order of time.
     Columns that mostly repeat take LZ4, which costs a tenth more disk and merges faster. */}}
{{.Create "events"}} (
    TraceId String CODEC(LZ4),
    SpanId String CODEC(LZ4),
    Timestamp DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    Duration Int64 CODEC(T64, ZSTD(1)),
    ServiceName LowCardinality(String) CODEC(LZ4),
    Host LowCardinality(String) CODEC(LZ4),
    Kind LowCardinality(String) CODEC(LZ4),
    Cause LowCardinality(String) CODEC(LZ4),
    Depth UInt32 CODEC(T64, ZSTD(1)),
    WeightMs Float64 CODEC(ZSTD(1)),
    Critical Bool CODEC(LZ4),
    Pid UInt32 CODEC(LZ4),
    Tid UInt32 CODEC(LZ4),
    ThreadName LowCardinality(String) CODEC(LZ4),
    CulpritPid UInt32 CODEC(LZ4),
    CulpritTid UInt32 CODEC(LZ4),
    CulpritName LowCardinality(String) CODEC(LZ4),
    Resource String CODEC(LZ4),
    Cpu Int64 COMMENT '-1 if not known' CODEC(LZ4),
    Syscall LowCardinality(String) CODEC(LZ4),
    Fd Int64 COMMENT '-1 if there is none' CODEC(LZ4),
    Detail LowCardinality(String) CODEC(LZ4),
    Bytes UInt32 CODEC(T64, ZSTD(1)),
    Omitted UInt32 CODEC(LZ4),
    BusinessEvent LowCardinality(String) CODEC(LZ4),
    BusinessId String CODEC(LZ4),
    BusinessDescription String CODEC(LZ4),
    Stack Array(String) COMMENT 'of a sample, the outermost function first' CODEC(ZSTD(1)),
    WakerStack Array(String) CODEC(ZSTD(1)),
    PRIMARY KEY (TraceId, Timestamp)
) {{.Engine "TraceId, Timestamp, SpanId, Depth, Host, Tid, Kind, Cause, Duration, Detail, Resource, Stack, WakerStack"}};
{{.Spread "events" "TraceId, Host"}}

{{/* Pieces of recordings. They are large, and compressed already. */}}
{{.Create "recordings"}} (
    RecordingId String CODEC(ZSTD(1)),
    Offset UInt64 CODEC(ZSTD(1)),
    Timestamp DateTime64(9, 'UTC') CODEC(ZSTD(1)),
    Length UInt64 CODEC(ZSTD(1)),
    Bytes UInt64 COMMENT 'of the whole recording' CODEC(ZSTD(1)),
    About String CODEC(ZSTD(1)),
    Data String CODEC(ZSTD(1))
) {{.Engine "RecordingId, Offset"}};
{{.Spread "recordings" "RecordingId"}}

{{.View "spans"}};
{{.View "edges"}};
{{.View "events"}};
