package stacks.webflux;

import reactor.core.publisher.Mono;
import stacks.common.Timings;

final class Timed {
  private Timed() {}

  /** Adds the time from the subscription to the result, or to the error, to the metric. */
  static <T> Mono<T> timed(Timings timings, String metric, Mono<T> step) {
    return Mono.defer(() -> {
      long start = System.nanoTime();
      return step.doOnSuccess(result -> timings.add(metric, start)).doOnError(error -> timings.add(metric, start));
    });
  }
}
