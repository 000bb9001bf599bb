package stacks.vertx;

import io.vertx.core.Future;
import java.util.function.Supplier;
import stacks.common.Timings;

final class Timed {
  private Timed() {}

  /** Starts the step, and adds the time until it succeeds or fails to the metric. */
  static <T> Future<T> timed(Timings timings, String metric, Supplier<Future<T>> step) {
    long start = System.nanoTime();
    return step.get().andThen(outcome -> timings.add(metric, start));
  }
}
