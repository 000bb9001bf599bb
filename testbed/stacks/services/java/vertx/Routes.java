package stacks.vertx;

import static stacks.vertx.Timed.timed;

import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpResponseExpectation;
import io.vertx.core.http.PoolOptions;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import io.vertx.ext.web.client.HttpRequest;
import io.vertx.ext.web.client.WebClient;
import io.vertx.ext.web.client.WebClientOptions;
import io.vertx.pgclient.PgException;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeoutException;
import java.util.function.BiFunction;
import stacks.common.Ballast;
import stacks.common.PoolTimeout;
import stacks.common.Postgres;
import stacks.common.Timings;
import stacks.common.Work;

final class Routes {
  /** The default is 5 to each server. */
  private static final int CLIENT_CONNECTIONS = 256;

  private final Vertx vertx;
  private final Database database;
  private final WebClient client;

  Routes(Vertx vertx) {
    this.vertx = vertx;
    database = new Database(vertx);
    client = WebClient.create(vertx, new WebClientOptions(), new PoolOptions().setHttp1MaxSize(CLIENT_CONNECTIONS));
  }

  Router router() {
    Router router = Router.router(vertx);
    route(router, "/ready", (request, timings) -> Future.succeededFuture());
    route(router, "/healthy", (request, timings) -> database.read(timings, 1));
    route(router, "/sql", (request, timings) -> database.sleep(timings, false, number(request, "ms")));
    route(router, "/hasty", (request, timings) -> database.sleep(timings, true, number(request, "ms")));
    route(router, "/update", (request, timings) -> database.update(timings, number(request, "id"), number(request, "timeout")));
    route(router, "/many", (request, timings) -> database.read(timings, number(request, "n")));
    route(router, "/call", (request, timings) -> timed(timings, "call", () -> send(get(request).timeout(number(request, "timeout")))));
    route(router, "/resolve", (request, timings) -> timed(timings, "call", () -> send(get(request).putHeader("Connection", "close"))));
    route(router, "/fanout", (request, timings) ->
        timed(timings, "call", () -> Future.all(request.queryParam("url").stream().map(client::getAbs).map(Routes::send).toList())));
    route(router, "/compute", (request, timings) -> onLoop(timings, () -> Work.spin(number(request, "ms"))));
    route(router, "/offload", (request, timings) -> offload(timings, number(request, "ms")));
    route(router, "/pause", (request, timings) -> timed(timings, "work", () -> vertx.timer(Math.max(1, number(request, "ms")))));
    route(router, "/collect", (request, timings) -> onLoop(timings, System::gc));
    route(router, "/ballast", (request, timings) -> onWorker(() -> Ballast.set(number(request, "on") == 1)));
    return router;
  }

  private Future<?> offload(Timings timings, int ms) {
    long queued = System.nanoTime();
    return onWorker(() -> {
      timings.add("queue", queued);
      timings.work(() -> Work.sleep(ms));
    });
  }

  /** The work is unordered, since a verticle's ordered work runs one piece at a time. */
  private Future<?> onWorker(Runnable work) {
    return vertx.executeBlocking(Executors.callable(work), false);
  }

  private static Future<?> onLoop(Timings timings, Runnable work) {
    timings.work(work);
    return Future.succeededFuture();
  }

  private HttpRequest<Buffer> get(RoutingContext request) {
    return client.getAbs(request.queryParams().get("url"));
  }

  private static Future<Void> send(HttpRequest<Buffer> call) {
    return call.send().expecting(HttpResponseExpectation.SC_SUCCESS).mapEmpty();
  }

  /** A parameter that is absent counts as 0. */
  private static int number(RoutingContext request, String name) {
    String value = request.queryParams().get(name);
    return value == null ? 0 : Integer.parseInt(value);
  }

  private static void route(Router router, String path, BiFunction<RoutingContext, Timings, Future<?>> handler) {
    router.get(path).handler(request -> {
      Timings timings = new Timings();
      handler.apply(request, timings).onComplete(outcome -> request.response()
          .setStatusCode(outcome.succeeded() ? 200 : status(outcome.cause()))
          .putHeader(Timings.HEADER, timings.header())
          .end(outcome.succeeded() ? "ok" : outcome.cause().toString()));
    });
  }

  private static int status(Throwable failure) {
    return switch (failure) {
      case PoolTimeout e -> 503;
      case TimeoutException e -> 504;
      case PgException e when Postgres.LOCK_NOT_AVAILABLE.equals(e.getSqlState()) -> 504;
      default -> 500;
    };
  }
}
