import java.io.InputStream;
import java.net.URI;
import java.util.UUID;

/** The Java part of the replay corpus. */
public final class Scenes {
  public static void main(String[] args) throws Exception {
    System.out.println(System.currentTimeMillis() + " " + UUID.randomUUID() + " " + Math.random());
    Thread.sleep(50);
    try (InputStream body = URI.create(args[0] + "/a?sleep=20ms").toURL().openStream()) {
      System.out.println(new String(body.readAllBytes()) + " " + System.nanoTime());
    }
  }
}
