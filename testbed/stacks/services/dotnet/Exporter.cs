using System.Collections.Concurrent;
using System.Diagnostics;
using System.Text;
using System.Text.Json;

namespace Stacks;

/// <summary>
/// Listens to the activities of ASP.NET Core and HttpClient, as OpenTelemetry's SDK does, and sends
/// them from a thread of its own on the schedule of the SDK's batch processor.
/// </summary>
internal sealed class Exporter : IHostedService, IDisposable
{
    private const int Batch = 512;
    private const int Capacity = 2048;
    private static readonly TimeSpan Delay = TimeSpan.FromSeconds(5);

    private readonly string url = (Environment.GetEnvironmentVariable("OTEL_EXPORTER_OTLP_ENDPOINT") ?? "http://localhost:4318").TrimEnd('/') + "/v1/traces";
    // Without a propagator, the client makes no activities of its own.
    private readonly HttpClient client = new(new SocketsHttpHandler { ActivityHeadersPropagator = null }) { Timeout = TimeSpan.FromSeconds(10) };
    private readonly ConcurrentQueue<Activity> ended = new();
    private readonly AutoResetEvent due = new(false);
    private readonly ActivityListener listener;
    private readonly Thread sender;
    private volatile bool stopping;

    public Exporter()
    {
        listener = new ActivityListener
        {
            ShouldListenTo = source => source.Name is "Microsoft.AspNetCore" or "System.Net.Http",
            Sample = (ref options) => options.Parent == default || options.Parent.TraceFlags.HasFlag(ActivityTraceFlags.Recorded)
                ? ActivitySamplingResult.AllDataAndRecorded
                : ActivitySamplingResult.PropagationData,
            ActivityStopped = Add,
        };
        sender = new Thread(Run) { IsBackground = true };
    }

    public Task StartAsync(CancellationToken cancellationToken)
    {
        ActivitySource.AddActivityListener(listener);
        sender.Start();
        return Task.CompletedTask;
    }

    public Task StopAsync(CancellationToken cancellationToken)
    {
        listener.Dispose();
        stopping = true;
        due.Set();
        sender.Join();
        Flush();
        return Task.CompletedTask;
    }

    public void Dispose()
    {
        client.Dispose();
        due.Dispose();
    }

    private void Add(Activity span)
    {
        if (span.Recorded && ended.Count < Capacity)
        {
            ended.Enqueue(span);
        }
        if (ended.Count >= Batch)
        {
            due.Set();
        }
    }

    private void Run()
    {
        while (!stopping)
        {
            due.WaitOne(Delay);
            Flush();
        }
    }

    private void Flush()
    {
        List<Activity> spans = [];
        while (ended.TryDequeue(out var span))
        {
            spans.Add(span);
        }
        foreach (var batch in spans.Chunk(Batch))
        {
            Post(batch);
        }
    }

    private void Post(Activity[] spans)
    {
        using var request = new HttpRequestMessage(HttpMethod.Post, url);
        request.Content = new StringContent(JsonSerializer.Serialize(Otlp.Request(spans)), Encoding.UTF8, "application/json");
        try
        {
            using var response = client.Send(request);
            response.EnsureSuccessStatusCode();
        }
        catch (Exception error) when (error is HttpRequestException or OperationCanceledException)
        {
            Console.Error.WriteLine($"exporting spans: {error.Message}");
        }
    }
}
