import java.util.concurrent.locks.LockSupport;

/** A program whose profiles are known. */
public final class Known {
  private static volatile long sink;

  private Known() {}

  private static void hot() {
    for (int i = 0; i < 3_000_000; i++) {
      sink += i;
    }
  }

  private static void warm() {
    for (int i = 0; i < 300_000; i++) {
      sink += i;
    }
  }

  private static void blocker() {
    LockSupport.parkNanos(40_000_000);
  }

  private static void doze() {
    LockSupport.parkNanos(1_000_000);
  }

  /** Runs them in turn. */
  public static void main(String[] args) {
    for (int i = 0; i < 20; i++) {
      hot();
      warm();
      blocker();
      doze();
    }
  }
}
