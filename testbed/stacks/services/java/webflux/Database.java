package stacks.webflux;

import static stacks.webflux.Timed.timed;

import io.r2dbc.pool.ConnectionPool;
import io.r2dbc.pool.ConnectionPoolConfiguration;
import io.r2dbc.spi.Connection;
import io.r2dbc.spi.ConnectionFactories;
import io.r2dbc.spi.R2dbcTimeoutException;
import io.r2dbc.spi.Result;
import io.r2dbc.spi.Statement;
import java.util.function.Function;
import org.springframework.stereotype.Component;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import stacks.common.PoolTimeout;
import stacks.common.Postgres;
import stacks.common.Timings;

/** The service's statements, over R2DBC and its pool. */
@Component
class Database {
  private final ConnectionPool main = pool(Postgres.MAIN);
  private final ConnectionPool hasty = pool(Postgres.HASTY);

  Mono<Void> read(Timings timings, int queries) {
    return use(main, timings, connection -> Flux.range(0, queries)
        .concatMap(i -> execute(connection.createStatement("SELECT balance FROM accounts WHERE id = $1").bind(0, Postgres.account(i))))
        .then());
  }

  Mono<Void> sleep(Timings timings, boolean hastily, int ms) {
    return use(hastily ? hasty : main, timings,
        connection -> execute(connection.createStatement("SELECT pg_sleep($1)").bind(0, ms / 1000.0)));
  }

  /** A lockTimeout of 0 waits for ever. */
  Mono<Void> update(Timings timings, int id, int lockTimeout) {
    return use(main, timings, connection -> Mono.from(connection.beginTransaction())
        .then(lockTimeout > 0 ? execute(connection.createStatement("SET LOCAL lock_timeout = " + lockTimeout)) : Mono.empty())
        .then(execute(connection.createStatement("UPDATE accounts SET balance = balance + 1 WHERE id = $1").bind(0, id)))
        .then(Mono.defer(() -> Mono.from(connection.commitTransaction())))
        .onErrorResume(error -> Mono.from(connection.rollbackTransaction()).then(Mono.error(error))));
  }

  private static Mono<Void> use(ConnectionPool pool, Timings timings, Function<Connection, Mono<Void>> statements) {
    return Mono.usingWhen(
        timed(timings, "pool", pool.create()).onErrorMap(R2dbcTimeoutException.class, PoolTimeout::new),
        connection -> timed(timings, "sql", statements.apply(connection)),
        Connection::close);
  }

  private static Mono<Void> execute(Statement statement) {
    return Flux.<Result>defer(() -> Flux.from(statement.execute())).flatMap(Result::getRowsUpdated).then();
  }

  private static ConnectionPool pool(Postgres.PoolLimits limits) {
    String url = "r2dbc:postgresql://" + Postgres.USER + "@" + Postgres.HOST + ":" + Postgres.PORT + "/" + Postgres.DATABASE;
    ConnectionPool pool = new ConnectionPool(ConnectionPoolConfiguration.builder(ConnectionFactories.get(url))
        .initialSize(limits.size())
        .maxSize(limits.size())
        .maxAcquireTime(limits.patience())
        // By default a wait that timed out is tried once more, which doubles it.
        .acquireRetry(0)
        .build());
    pool.warmup().block();
    return pool;
  }
}
