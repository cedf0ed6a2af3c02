package io.psnode.client.internal.connection;

/** Warnings go to the host's logging, which is not touched until there is one. */
public final class ClientLog {
  private ClientLog() {}

  public static void warn(String message) {
    System.getLogger("io.psnode.client").log(System.Logger.Level.WARNING, message);
  }
}
