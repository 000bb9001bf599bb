package shop;

import java.util.List;
import java.util.stream.IntStream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;

/** The benchmark's Spring service: it asks an upstream for the stock, and prices an order. */
@SpringBootApplication
@RestController
public class Shop {
  public record Item(String sku, int quantity, int cents) {}

  public record Order(String stock, List<Item> items, int total) {}

  private final RestClient upstream;

  Shop(RestClient.Builder builder) {
    upstream = builder.baseUrl(System.getenv("PEER_URL")).build();
  }

  /** The upstream answers after ms milliseconds. */
  @GetMapping("/work")
  public Order order(@RequestParam(name = "ms", defaultValue = "0") int ms) {
    String stock = upstream.get().uri("/?ms={ms}", ms).retrieve().body(String.class);
    List<Item> items = IntStream.range(0, 20).mapToObj(i -> new Item("sku-" + i, 1 + i % 3, 199 + 50 * i)).toList();
    return new Order(stock, items, items.stream().mapToInt(item -> item.quantity() * item.cents()).sum());
  }

  public static void main(String[] args) {
    SpringApplication.run(Shop.class, args);
  }
}
