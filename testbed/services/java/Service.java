import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.net.HttpURLConnection;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** The zoo's Java service, on a thread pool or, with VIRTUAL_THREADS=1, on virtual threads. */
public final class Service {
  private static final int THREADS = Integer.getInteger("threads", 48);
  private static final int BACKLOG = Math.max(128, THREADS);

  /** Takes the result of spin, so that the compiler cannot drop the loop. */
  private static volatile long state = 1;

  private final int spinsPerMs = calibrate();
  private final ExecutorService background;

  private Service(ExecutorService background) {
    this.background = background;
  }

  public static void main(String[] args) throws IOException, ReflectiveOperationException {
    // The server writes headers and body apart, so Nagle's algorithm would stall each by 40 ms.
    System.setProperty("sun.net.httpserver.nodelay", "true");
    // The default of five idle connections would make most concurrent calls dial.
    System.setProperty("http.maxConnections", "64");
    // By default the server closes idle connections past 200, under clients that would reuse them.
    System.setProperty("sun.net.httpserver.maxIdleConnections", "10000");

    Service service = new Service(newExecutor());
    URI address = URI.create("tcp://" + System.getenv("ADDR"));
    HttpServer server =
        HttpServer.create(new InetSocketAddress(address.getHost(), address.getPort()), BACKLOG);
    server.createContext("/ready", exchange -> answer(exchange, 200, "ok"));
    server.createContext("/work", service::work);
    server.setExecutor(newExecutor());
    server.start();
  }

  private static ExecutorService newExecutor() throws ReflectiveOperationException {
    if (!"1".equals(System.getenv("VIRTUAL_THREADS"))) {
      return Executors.newFixedThreadPool(THREADS);
    }
    // Reflection lets this file compile on Java 17.
    return (ExecutorService)
        Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
  }

  private void work(HttpExchange exchange) throws IOException {
    try {
      suffer(parseQuery(exchange.getRequestURI().getQuery()));
    } catch (Exception e) {
      answer(exchange, 500, e.toString());
      return;
    }
    answer(exchange, 200, "ok");
  }

  private void suffer(Map<String, String> query)
      throws IOException, InterruptedException, ExecutionException {
    String fault = query.getOrDefault("fault", "");
    int ms = Integer.parseInt(query.getOrDefault("ms", "0"));
    String id = query.getOrDefault("id", "");
    switch (fault) {
      case "none" -> {}
      case "sleep" -> Thread.sleep(ms);
      case "peer" -> callPeer(ms);
      case "cpu" -> burn(ms);
      case "flock" -> lockFile(lockPath(id));
      case "pipe" -> readPipe(lockPath(id));
      case "handoff" -> handOff(ms);
      default -> throw new IllegalArgumentException("unknown fault \"" + fault + "\"");
    }
  }

  private static void callPeer(int ms) throws IOException {
    URI peer = URI.create(System.getenv("PEER_URL") + "/?ms=" + ms);
    HttpURLConnection connection = (HttpURLConnection) peer.toURL().openConnection();
    try (InputStream body = connection.getInputStream()) {
      body.readAllBytes();
    }
  }

  private static Path lockPath(String id) {
    return Path.of(System.getenv("LOCK_DIR")).resolve(Path.of(id).getFileName());
  }

  /** Takes an fcntl record lock, which a holder of flock(2) does not block. */
  private static void lockFile(Path path) throws IOException {
    try (FileChannel file = FileChannel.open(path, CREATE, WRITE)) {
      file.lock().release();
    }
  }

  private static void readPipe(Path path) throws IOException {
    // Mode "rw" would create a missing file, and the read would not wait.
    if (!path.toFile().exists()) {
      throw new IOException("no FIFO at " + path);
    }
    try (RandomAccessFile fifo = new RandomAccessFile(path.toFile(), "rw")) {
      fifo.read();
    }
  }

  private void handOff(int ms) throws InterruptedException, ExecutionException {
    background
        .submit(
            () -> {
              Thread.sleep(ms);
              return null;
            })
        .get();
  }

  private void burn(int ms) {
    for (int i = 0; i < ms; i++) {
      spin(spinsPerMs);
    }
  }

  private static void spin(int count) {
    long x = state;
    for (int i = 0; i < count; i++) {
      x ^= x << 13;
      x ^= x >>> 7;
      x ^= x << 17;
    }
    state = x;
  }

  /**
   * Returns the spins in a millisecond. It takes the fastest of many short rounds: that one ran
   * compiled code, and is unlikely to have been preempted.
   */
  private static int calibrate() {
    int count = 100_000;
    long fastest = Long.MAX_VALUE;
    for (int round = 0; round < 1_000; round++) {
      long start = System.nanoTime();
      spin(count);
      fastest = Math.min(fastest, System.nanoTime() - start);
    }
    return (int) (count * 1_000_000L / fastest);
  }

  private static Map<String, String> parseQuery(String query) {
    Map<String, String> values = new HashMap<>();
    for (String pair : query == null ? new String[0] : query.split("&")) {
      String[] parts = pair.split("=", 2);
      values.put(parts[0], parts.length == 2 ? parts[1] : "");
    }
    return values;
  }

  private static void answer(HttpExchange exchange, int status, String text) throws IOException {
    byte[] body = (text + "\n").getBytes(UTF_8);
    try (exchange) {
      exchange.getResponseHeaders().set("Content-Type", "text/plain");
      exchange.sendResponseHeaders(status, body.length);
      exchange.getResponseBody().write(body);
    }
  }
}
