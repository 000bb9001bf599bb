package stacks.common;

/** Ways to occupy the calling thread. */
public final class Work {
  /** The size of the pool that /offload uses. */
  public static final int OFFLOAD_THREADS = 4;

  private static volatile long result;

  private Work() {}

  public static void spin(int ms) {
    long end = System.nanoTime() + ms * 1_000_000L;
    long state = end;
    while (System.nanoTime() - end < 0) {
      for (int i = 0; i < 10_000; i++) {
        state = state * 6364136223846793005L + 1442695040888963407L;
      }
    }
    result = state;
  }

  public static void sleep(int ms) {
    try {
      Thread.sleep(ms);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new IllegalStateException(e);
    }
  }
}
