package stacks.common;

/** A live heap of so many small objects that a full collection takes over 100 ms. */
public final class Ballast {
  private static final int CHAINS = 10_000;
  private static final int LINKS = 1_000;

  private record Link(Link next) {}

  private static volatile Link[] held;

  private Ballast() {}

  /** Builds or drops the heap, and collects, so that later requests do not pay for the change. */
  public static void set(boolean on) {
    held = on ? build() : null;
    System.gc();
  }

  private static Link[] build() {
    Link[] chains = new Link[CHAINS];
    for (int i = 0; i < CHAINS; i++) {
      for (int j = 0; j < LINKS; j++) {
        chains[i] = new Link(chains[i]);
      }
    }
    return chains;
  }
}
