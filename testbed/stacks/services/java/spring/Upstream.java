package stacks.spring;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Component;
import stacks.common.Timings;

/** Calls to other services, through the JDK's client. */
@Component
class Upstream {
  private final HttpClient client = HttpClient.newHttpClient();
  private final Executor executor;

  Upstream(@Value("${spring.threads.virtual.enabled:false}") boolean virtual) {
    executor = virtual ? Executors.newVirtualThreadPerTaskExecutor() : Executors.newCachedThreadPool();
  }

  /** A timeout of 0 waits for ever. */
  void call(Timings timings, URI url, int timeout) throws IOException, InterruptedException {
    long start = System.nanoTime();
    try {
      get(url, timeout);
    } finally {
      timings.add("call", start);
    }
  }

  void callAll(Timings timings, List<URI> urls) {
    long start = System.nanoTime();
    try {
      CompletableFuture.allOf(urls.stream().map(this::getAsync).toArray(CompletableFuture<?>[]::new)).join();
    } finally {
      timings.add("call", start);
    }
  }

  private CompletableFuture<Void> getAsync(URI url) {
    return CompletableFuture.runAsync(() -> {
      try {
        get(url, 0);
      } catch (IOException | InterruptedException e) {
        throw new CompletionException(e);
      }
    }, executor);
  }

  private void get(URI url, int timeout) throws IOException, InterruptedException {
    HttpRequest.Builder request = HttpRequest.newBuilder(url);
    if (timeout > 0) {
      request.timeout(Duration.ofMillis(timeout));
    }
    int status = client.send(request.build(), HttpResponse.BodyHandlers.ofString()).statusCode();
    if (status >= 400) {
      throw new IOException(url + " answered " + status);
    }
  }
}
