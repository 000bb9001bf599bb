package stacks.spring;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.sql.Statement;
import org.springframework.stereotype.Component;
import stacks.common.PoolTimeout;
import stacks.common.Postgres;
import stacks.common.Timings;

/** The service's statements, over JDBC and HikariCP. */
@Component
class Database {
  private interface Statements {
    void run(Connection connection) throws SQLException;
  }

  private final HikariDataSource main = pool(Postgres.MAIN);
  private final HikariDataSource hasty = pool(Postgres.HASTY);

  void read(Timings timings, int queries) throws SQLException {
    use(main, timings, connection -> {
      for (int i = 0; i < queries; i++) {
        execute(connection, "SELECT balance FROM accounts WHERE id = ?", Postgres.account(i));
      }
    });
  }

  void sleep(Timings timings, boolean hastily, int ms) throws SQLException {
    use(hastily ? hasty : main, timings, connection -> execute(connection, "SELECT pg_sleep(?)", ms / 1000.0));
  }

  /** A lockTimeout of 0 waits for ever. */
  void update(Timings timings, int id, int lockTimeout) throws SQLException {
    use(main, timings, connection -> {
      connection.setAutoCommit(false);
      try {
        if (lockTimeout > 0) {
          try (Statement statement = connection.createStatement()) {
            statement.execute("SET LOCAL lock_timeout = " + lockTimeout);
          }
        }
        execute(connection, "UPDATE accounts SET balance = balance + 1 WHERE id = ?", id);
        connection.commit();
      } catch (SQLException e) {
        connection.rollback();
        throw e;
      }
    });
  }

  private static void use(HikariDataSource pool, Timings timings, Statements statements) throws SQLException {
    try (Connection connection = acquire(pool, timings)) {
      long start = System.nanoTime();
      try {
        statements.run(connection);
      } finally {
        timings.add("sql", start);
      }
    }
  }

  private static Connection acquire(HikariDataSource pool, Timings timings) throws SQLException {
    long start = System.nanoTime();
    try {
      return pool.getConnection();
    } catch (SQLTransientConnectionException e) {
      throw new PoolTimeout(e);
    } finally {
      timings.add("pool", start);
    }
  }

  private static void execute(Connection connection, String sql, Object parameter) throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      statement.setObject(1, parameter);
      statement.execute();
    }
  }

  private static HikariDataSource pool(Postgres.PoolLimits limits) {
    HikariConfig config = new HikariConfig();
    config.setJdbcUrl("jdbc:postgresql://" + Postgres.HOST + ":" + Postgres.PORT + "/" + Postgres.DATABASE + "?sslmode=disable");
    config.setUsername(Postgres.USER);
    config.setMaximumPoolSize(limits.size());
    config.setConnectionTimeout(limits.patience().toMillis());
    return new HikariDataSource(config);
  }
}
