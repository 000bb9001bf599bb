import static java.nio.charset.StandardCharsets.UTF_8;

import io.opentelemetry.api.GlobalOpenTelemetry;
import io.opentelemetry.api.trace.Span;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.LinkedList;
import java.util.List;
import java.util.concurrent.Semaphore;

/**
 * The Java program of the zoo's incidents. It reads lines of a span's name, an action and its
 * argument, with tabs between, and prints a line when it has done one.
 */
public final class Scenes {
  private static final List<Object> live = new LinkedList<>();

  private Scenes() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    int objects = Integer.parseInt(System.getenv().getOrDefault("LIVE_OBJECTS", "0"));
    for (int i = 0; i < objects; i++) {
      live.add(live);
    }
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = lines.readLine(); line != null; line = lines.readLine()) {
      String[] words = line.split("\t");
      if (words.length != 3 || !words[1].equals("collect")) {
        throw new IllegalArgumentException("cannot do \"" + line + "\"");
      }
      computeBesideCollection(words[0], words[2].equals("1"));
      System.out.println("done");
    }
  }

  private static void computeBesideCollection(String name, boolean faulty)
      throws InterruptedException {
    Semaphore begun = new Semaphore(0);
    Thread janitor =
        new Thread(
            () -> {
              begun.acquireUninterruptibly();
              if (faulty) {
                System.gc();
              }
            },
            "janitor");
    janitor.start();
    Span span = GlobalOpenTelemetry.getTracer("zoo").spanBuilder(name).startSpan();
    begun.release();
    long end = System.nanoTime() + 30_000_000;
    while (System.nanoTime() < end) {
      Thread.onSpinWait();
    }
    span.end();
    janitor.join();
  }
}
