import java.nio.file.Path;
import java.util.Map;
import org.neo4j.dbms.api.DatabaseManagementService;
import org.neo4j.dbms.api.DatabaseManagementServiceBuilder;

/** Neo4j with only Bolt, for tests: Neo4j DIRECTORY PASSWORD. Its settings are in DIRECTORY/neo4j.conf. */
public final class Neo4j {
  private Neo4j() {}

  public static void main(String[] args) throws InterruptedException {
    Path home = Path.of(args[0]);
    DatabaseManagementService service =
        new DatabaseManagementServiceBuilder(home)
            .loadPropertiesFromFile(home.resolve("neo4j.conf"))
            .build();
    service
        .database("system")
        .executeTransactionally(
            "CREATE USER underspan IF NOT EXISTS SET PASSWORD $password CHANGE NOT REQUIRED",
            Map.of("password", args[1]));
    System.out.println("Neo4j is ready");
    Thread.currentThread().join();
  }
}
