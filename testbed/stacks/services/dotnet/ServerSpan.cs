using System.Diagnostics;

namespace Stacks;

internal static class ServerSpan
{
    /// <summary>Middleware that names and tags the request's activity, as OpenTelemetry's instrumentation does.</summary>
    public static async Task Describe(HttpContext context, RequestDelegate next)
    {
        await next(context);
        if (Activity.Current is not { } span)
        {
            return;
        }
        string? route = (context.GetEndpoint() as RouteEndpoint)?.RoutePattern.RawText;
        span.DisplayName = $"{context.Request.Method} {route}".TrimEnd();
        span.SetTag("http.request.method", context.Request.Method)
            .SetTag("http.route", route)
            .SetTag("url.path", context.Request.Path.Value)
            .SetTag("http.response.status_code", context.Response.StatusCode);
        if (context.Response.StatusCode >= 500)
        {
            span.SetStatus(ActivityStatusCode.Error);
        }
    }
}
