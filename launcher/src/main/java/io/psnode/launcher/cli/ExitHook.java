package io.psnode.launcher.cli;

/** Runs an action if the process is told to end, as by Ctrl-C, before this is closed. */
public final class ExitHook implements AutoCloseable {
  private final Thread thread;

  public ExitHook(Runnable action) {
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
