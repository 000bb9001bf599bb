package stacks.vertx;

import io.vertx.core.Future;
import io.vertx.core.VerticleBase;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import stacks.common.Work;

/** Vert.x Web, in one verticle. */
public final class Application extends VerticleBase {
  @Override
  public Future<?> start() {
    return vertx.createHttpServer()
        .requestHandler(new Routes(vertx).router())
        .listen(Integer.parseInt(System.getenv("PORT")), "127.0.0.1");
  }

  public static void main(String[] args) {
    Vertx.vertx(new VertxOptions().setWorkerPoolSize(Work.OFFLOAD_THREADS)).deployVerticle(new Application()).onFailure(error -> {
      error.printStackTrace();
      System.exit(1);
    });
  }
}
