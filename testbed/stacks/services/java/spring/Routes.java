package stacks.spring;

import java.net.URI;
import java.net.http.HttpTimeoutException;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import stacks.common.Ballast;
import stacks.common.PoolTimeout;
import stacks.common.Postgres;
import stacks.common.Timings;
import stacks.common.Work;

@RestController
class Routes {
  private interface Handler {
    void handle(Timings timings) throws Exception;
  }

  private final Database database;
  private final Upstream upstream;
  private final Executor workers = Executors.newFixedThreadPool(Work.OFFLOAD_THREADS);

  Routes(Database database, Upstream upstream) {
    this.database = database;
    this.upstream = upstream;
  }

  @GetMapping("/ready")
  ResponseEntity<String> ready() {
    return answer(timings -> {});
  }

  @GetMapping("/healthy")
  ResponseEntity<String> healthy() {
    return answer(timings -> database.read(timings, 1));
  }

  @GetMapping("/sql")
  ResponseEntity<String> sql(@RequestParam int ms) {
    return answer(timings -> database.sleep(timings, false, ms));
  }

  @GetMapping("/hasty")
  ResponseEntity<String> hasty(@RequestParam int ms) {
    return answer(timings -> database.sleep(timings, true, ms));
  }

  @GetMapping("/update")
  ResponseEntity<String> update(@RequestParam int id, @RequestParam(defaultValue = "0") int timeout) {
    return answer(timings -> database.update(timings, id, timeout));
  }

  @GetMapping("/many")
  ResponseEntity<String> many(@RequestParam int n) {
    return answer(timings -> database.read(timings, n));
  }

  @GetMapping("/call")
  ResponseEntity<String> call(@RequestParam URI url, @RequestParam(defaultValue = "0") int timeout) {
    return answer(timings -> upstream.call(timings, url, timeout));
  }

  /** The JDK's client refuses "Connection: close". It has no connection to a new host name, so it opens one. */
  @GetMapping("/resolve")
  ResponseEntity<String> resolve(@RequestParam URI url) {
    return answer(timings -> upstream.call(timings, url, 0));
  }

  @GetMapping("/fanout")
  ResponseEntity<String> fanout(@RequestParam List<URI> url) {
    return answer(timings -> upstream.callAll(timings, url));
  }

  @GetMapping("/compute")
  ResponseEntity<String> compute(@RequestParam int ms) {
    return answer(timings -> timings.work(() -> Work.spin(ms)));
  }

  @GetMapping("/offload")
  ResponseEntity<String> offload(@RequestParam int ms) {
    return answer(timings -> {
      long queued = System.nanoTime();
      CompletableFuture.runAsync(() -> {
        timings.add("queue", queued);
        timings.work(() -> Work.sleep(ms));
      }, workers).join();
    });
  }

  @GetMapping("/pause")
  ResponseEntity<String> pause(@RequestParam int ms) {
    return answer(timings -> timings.work(() -> Work.sleep(ms)));
  }

  @GetMapping("/collect")
  ResponseEntity<String> collect() {
    return answer(timings -> timings.work(System::gc));
  }

  @GetMapping("/ballast")
  ResponseEntity<String> ballast(@RequestParam boolean on) {
    return answer(timings -> Ballast.set(on));
  }

  private static ResponseEntity<String> answer(Handler handler) {
    Timings timings = new Timings();
    try {
      handler.handle(timings);
      return response(200, timings, "ok");
    } catch (Exception e) {
      return response(status(e), timings, e.toString());
    }
  }

  private static ResponseEntity<String> response(int status, Timings timings, String body) {
    return ResponseEntity.status(status).header(Timings.HEADER, timings.header()).body(body);
  }

  private static int status(Exception failure) {
    return switch (failure) {
      case PoolTimeout e -> 503;
      case HttpTimeoutException e -> 504;
      case SQLException e when Postgres.LOCK_NOT_AVAILABLE.equals(e.getSQLState()) -> 504;
      default -> 500;
    };
  }
}
