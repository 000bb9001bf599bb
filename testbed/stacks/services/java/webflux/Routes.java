package stacks.webflux;

import static stacks.webflux.Timed.timed;

import io.r2dbc.spi.R2dbcException;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import org.springframework.http.HttpHeaders;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;
import stacks.common.Ballast;
import stacks.common.PoolTimeout;
import stacks.common.Postgres;
import stacks.common.Timings;
import stacks.common.Work;

@RestController
class Routes {
  private final Database database;
  private final WebClient client;
  private final Scheduler workers =
      Schedulers.newBoundedElastic(Work.OFFLOAD_THREADS, Schedulers.DEFAULT_BOUNDED_ELASTIC_QUEUESIZE, "offload");

  Routes(Database database, WebClient.Builder builder) {
    this.database = database;
    client = builder.build();
  }

  @GetMapping("/ready")
  Mono<ResponseEntity<String>> ready() {
    return answer(timings -> Mono.empty());
  }

  @GetMapping("/healthy")
  Mono<ResponseEntity<String>> healthy() {
    return answer(timings -> database.read(timings, 1));
  }

  @GetMapping("/sql")
  Mono<ResponseEntity<String>> sql(@RequestParam int ms) {
    return answer(timings -> database.sleep(timings, false, ms));
  }

  @GetMapping("/hasty")
  Mono<ResponseEntity<String>> hasty(@RequestParam int ms) {
    return answer(timings -> database.sleep(timings, true, ms));
  }

  @GetMapping("/update")
  Mono<ResponseEntity<String>> update(@RequestParam int id, @RequestParam(defaultValue = "0") int timeout) {
    return answer(timings -> database.update(timings, id, timeout));
  }

  @GetMapping("/many")
  Mono<ResponseEntity<String>> many(@RequestParam int n) {
    return answer(timings -> database.read(timings, n));
  }

  @GetMapping("/call")
  Mono<ResponseEntity<String>> call(@RequestParam URI url, @RequestParam(defaultValue = "0") int timeout) {
    return answer(timings -> timed(timings, "call", timeout > 0 ? get(url).timeout(Duration.ofMillis(timeout)) : get(url)));
  }

  @GetMapping("/resolve")
  Mono<ResponseEntity<String>> resolve(@RequestParam URI url) {
    return answer(timings ->
        timed(timings, "call", client.get().uri(url).header(HttpHeaders.CONNECTION, "close").retrieve().toEntity(String.class)));
  }

  @GetMapping("/fanout")
  Mono<ResponseEntity<String>> fanout(@RequestParam List<URI> url) {
    return answer(timings -> timed(timings, "call", Mono.zip(url.stream().map(this::get).toList(), answers -> answers.length)));
  }

  @GetMapping("/compute")
  Mono<ResponseEntity<String>> compute(@RequestParam int ms) {
    return answer(timings -> Mono.fromRunnable(() -> timings.work(() -> Work.spin(ms))));
  }

  @GetMapping("/offload")
  Mono<ResponseEntity<String>> offload(@RequestParam int ms) {
    return answer(timings -> {
      long queued = System.nanoTime();
      return Mono.just(ms).publishOn(workers).doOnNext(asked -> {
        timings.add("queue", queued);
        timings.work(() -> Work.sleep(asked));
      });
    });
  }

  @GetMapping("/pause")
  Mono<ResponseEntity<String>> pause(@RequestParam int ms) {
    return answer(timings -> timed(timings, "work", Mono.delay(Duration.ofMillis(ms))));
  }

  @GetMapping("/collect")
  Mono<ResponseEntity<String>> collect() {
    return answer(timings -> Mono.fromRunnable(() -> timings.work(System::gc)));
  }

  @GetMapping("/ballast")
  Mono<ResponseEntity<String>> ballast(@RequestParam boolean on) {
    return answer(timings -> Mono.fromRunnable(() -> Ballast.set(on)).subscribeOn(workers));
  }

  private Mono<ResponseEntity<String>> get(URI url) {
    return client.get().uri(url).retrieve().toEntity(String.class);
  }

  private static Mono<ResponseEntity<String>> answer(Function<Timings, Mono<?>> handler) {
    Timings timings = new Timings();
    return Mono.defer(() -> handler.apply(timings))
        .then(Mono.fromSupplier(() -> response(200, timings, "ok")))
        .onErrorResume(error -> Mono.just(response(status(error), timings, error.toString())));
  }

  private static ResponseEntity<String> response(int status, Timings timings, String body) {
    return ResponseEntity.status(status).header(Timings.HEADER, timings.header()).body(body);
  }

  private static int status(Throwable failure) {
    return switch (failure) {
      case PoolTimeout e -> 503;
      case TimeoutException e -> 504;
      case R2dbcException e when Postgres.LOCK_NOT_AVAILABLE.equals(e.getSqlState()) -> 504;
      default -> 500;
    };
  }
}
