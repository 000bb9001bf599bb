package stacks.common;

import java.time.Duration;

/** Where the database is, and the pools that every service keeps to it. */
public final class Postgres {
  public record PoolLimits(int size, Duration patience) {}

  public static final PoolLimits MAIN = new PoolLimits(10, Duration.ofSeconds(30));
  public static final PoolLimits HASTY = new PoolLimits(4, Duration.ofMillis(300));

  public static final String HOST = System.getenv("PGHOST");
  public static final int PORT = Integer.parseInt(System.getenv("PGPORT"));
  public static final String USER = System.getenv("PGUSER");
  public static final String DATABASE = System.getenv("PGDATABASE");

  /** The SQLSTATE of a statement that ran into lock_timeout. */
  public static final String LOCK_NOT_AVAILABLE = "55P03";

  private Postgres() {}

  /** The id of the account that the i-th quick query reads. */
  public static int account(int i) {
    return 1 + i % 100;
  }
}
