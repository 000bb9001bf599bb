using System.Diagnostics;
using Stacks;

var builder = WebApplication.CreateBuilder(args);
builder.Services.AddHostedService<Exporter>();
var app = builder.Build();
app.Use(ServerSpan.Describe);

using var client = new HttpClient();

app.MapGet("/ready", () => "ok");
app.MapGet("/healthy", () => "ok");
app.MapGet("/call", (HttpResponse response, string url, int? timeout) => Measure(response, "call", async () =>
{
    using var deadline = new CancellationTokenSource(timeout ?? Timeout.Infinite);
    await client.GetStringAsync(url, deadline.Token);
}));
app.MapGet("/compute", (HttpResponse response, int ms) => Measure(response, "work", () =>
{
    for (long start = Stopwatch.GetTimestamp(); Stopwatch.GetElapsedTime(start).TotalMilliseconds < ms;)
    {
        Thread.SpinWait(100);
    }
    return Task.CompletedTask;
}));
app.MapGet("/pause", (HttpResponse response, int ms) => Measure(response, "work", () => Task.Delay(ms)));

app.Run();

// Answers with the outcome of the step, and with its duration in Server-Timing.
static async Task<IResult> Measure(HttpResponse response, string metric, Func<Task> step)
{
    long start = Stopwatch.GetTimestamp();
    try
    {
        await step();
        return Results.Text("ok");
    }
    catch (Exception error)
    {
        return Results.Text(error.Message, statusCode: error is OperationCanceledException ? 504 : 500);
    }
    finally
    {
        response.Headers["Server-Timing"] = FormattableString.Invariant($"{metric};dur={Stopwatch.GetElapsedTime(start).TotalMilliseconds:F3}");
    }
}
