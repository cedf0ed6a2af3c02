package io.psnode.launcher.train;

/** Runs an action if the process is told to end, as by Ctrl-C, before this is closed. */
final class ExitHook implements AutoCloseable {
  private final Thread thread;

  ExitHook(Runnable action) {
    thread = new Thread(action, "ps-node-exit");
    Runtime.getRuntime().addShutdownHook(thread);
  }

  @Override
  public void close() {
    try {
      Runtime.getRuntime().removeShutdownHook(thread);
    } catch (IllegalStateException alreadyEnding) {
      // The action is running, which is what it is for.
    }
  }
}
