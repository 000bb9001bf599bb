package stacks.vertx;

import static stacks.vertx.Timed.timed;

import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.pgclient.PgBuilder;
import io.vertx.pgclient.PgConnectOptions;
import io.vertx.sqlclient.Pool;
import io.vertx.sqlclient.PoolOptions;
import io.vertx.sqlclient.SqlConnection;
import io.vertx.sqlclient.Tuple;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import stacks.common.PoolTimeout;
import stacks.common.Postgres;
import stacks.common.Timings;

/** The service's statements, over Vert.x's PostgreSQL client. */
final class Database {
  private final Pool main;
  private final Pool hasty;

  Database(Vertx vertx) {
    main = pool(vertx, Postgres.MAIN);
    hasty = pool(vertx, Postgres.HASTY);
  }

  Future<Void> read(Timings timings, int queries) {
    return use(main, timings, connection -> {
      Future<Void> done = Future.succeededFuture();
      for (int i = 0; i < queries; i++) {
        int id = Postgres.account(i);
        done = done.compose(previous -> execute(connection, "SELECT balance FROM accounts WHERE id = $1", id));
      }
      return done;
    });
  }

  Future<Void> sleep(Timings timings, boolean hastily, int ms) {
    return use(hastily ? hasty : main, timings, connection -> execute(connection, "SELECT pg_sleep($1)", ms / 1000.0));
  }

  /** A lockTimeout of 0 waits for ever. */
  Future<Void> update(Timings timings, int id, int lockTimeout) {
    return use(main, timings, connection -> connection.begin().compose(transaction -> limitLockWait(connection, lockTimeout)
        .compose(set -> execute(connection, "UPDATE accounts SET balance = balance + 1 WHERE id = $1", id))
        .compose(updated -> transaction.commit(), error -> transaction.rollback().transform(outcome -> Future.failedFuture(error)))));
  }

  private static Future<Void> limitLockWait(SqlConnection connection, int ms) {
    return ms > 0 ? connection.query("SET LOCAL lock_timeout = " + ms).execute().mapEmpty() : Future.succeededFuture();
  }

  private static Future<Void> use(Pool pool, Timings timings, Function<SqlConnection, Future<Void>> statements) {
    return timed(timings, "pool", pool::getConnection)
        .recover(error -> Future.failedFuture(timedOut(error) ? new PoolTimeout(error) : error))
        .compose(connection -> timed(timings, "sql", () -> statements.apply(connection)).eventually(connection::close));
  }

  /** The pool's timeout has no class of its own. */
  private static boolean timedOut(Throwable error) {
    return String.valueOf(error.getMessage()).startsWith("Timeout");
  }

  private static Future<Void> execute(SqlConnection connection, String sql, Object parameter) {
    return connection.preparedQuery(sql).execute(Tuple.of(parameter)).mapEmpty();
  }

  private static Pool pool(Vertx vertx, Postgres.PoolLimits limits) {
    return PgBuilder.pool()
        .with(new PoolOptions()
            .setMaxSize(limits.size())
            .setConnectionTimeout((int) limits.patience().toMillis())
            .setConnectionTimeoutUnit(TimeUnit.MILLISECONDS))
        .connectingTo(new PgConnectOptions().setHost(Postgres.HOST).setPort(Postgres.PORT).setUser(Postgres.USER).setDatabase(Postgres.DATABASE))
        .using(vertx)
        .build();
  }
}
