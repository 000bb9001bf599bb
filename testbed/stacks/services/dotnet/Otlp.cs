using System.Diagnostics;
using System.Globalization;

namespace Stacks;

/// <summary>Activities in the shape of OTLP's JSON.</summary>
internal static class Otlp
{
    private static readonly Dictionary<string, object?> Resource = new()
    {
        ["service.name"] = Environment.GetEnvironmentVariable("OTEL_SERVICE_NAME"),
        ["process.pid"] = Environment.ProcessId,
        ["telemetry.sdk.language"] = "dotnet",
    };

    public static object Request(IEnumerable<Activity> spans) => new
    {
        resourceSpans = new[]
        {
            new
            {
                resource = new { attributes = Resource.Select(Attribute) },
                scopeSpans = spans.GroupBy(span => span.Source.Name, (name, group) => new { scope = new { name }, spans = group.Select(Span) }),
            },
        },
    };

    private static object Span(Activity span) => new
    {
        traceId = span.TraceId.ToHexString(),
        spanId = span.SpanId.ToHexString(),
        parentSpanId = span.ParentSpanId == default ? "" : span.ParentSpanId.ToHexString(),
        name = span.DisplayName,
        // OTLP has the same kinds in the same order, after one for "unspecified".
        kind = (int)span.Kind + 1,
        startTimeUnixNano = UnixNano(span.StartTimeUtc),
        endTimeUnixNano = UnixNano(span.StartTimeUtc + span.Duration),
        attributes = span.TagObjects.Select(Attribute),
        status = new { code = (int)span.Status },
    };

    private static object Attribute(KeyValuePair<string, object?> pair) => new
    {
        key = pair.Key,
        value = new Dictionary<string, string?>
        {
            [pair.Value is int ? "intValue" : "stringValue"] = Convert.ToString(pair.Value, CultureInfo.InvariantCulture),
        },
    };

    private static string UnixNano(DateTime time) =>
        ((time - DateTime.UnixEpoch).Ticks * TimeSpan.NanosecondsPerTick).ToString(CultureInfo.InvariantCulture);
}
