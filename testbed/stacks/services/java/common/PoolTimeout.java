package stacks.common;

/** A pool gave up waiting for a free connection. */
public final class PoolTimeout extends RuntimeException {
  private static final long serialVersionUID = 1;

  public PoolTimeout(Throwable cause) {
    super(cause);
  }
}
