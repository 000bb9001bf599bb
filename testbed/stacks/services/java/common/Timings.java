package stacks.common;

import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;

/** What one request's handler measured, on any thread, for its Server-Timing header. */
public final class Timings {
  public static final String HEADER = "Server-Timing";

  private final Map<String, Long> nanos = new LinkedHashMap<>();

  /** Adds the time since start, a reading of System.nanoTime, to the metric. */
  public void add(String metric, long start) {
    long elapsed = System.nanoTime() - start;
    synchronized (this) {
      nanos.merge(metric, elapsed, Long::sum);
    }
  }

  /** Runs the work on this thread, as the metric "work". */
  public void work(Runnable work) {
    long start = System.nanoTime();
    try {
      work.run();
    } finally {
      add("work", start);
    }
  }

  public synchronized String header() {
    return nanos.entrySet().stream()
        .map(metric -> String.format(Locale.ROOT, "%s;dur=%.3f", metric.getKey(), metric.getValue() / 1e6))
        .collect(Collectors.joining(", "));
  }
}
