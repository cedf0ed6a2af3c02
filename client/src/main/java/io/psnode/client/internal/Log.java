package io.psnode.client.internal;

/** Warnings go to the host's logging, which is not touched until there is one. */
final class Log {
  private Log() {}

  static void warn(String message) {
    System.getLogger("io.psnode.client").log(System.Logger.Level.WARNING, message);
  }
}
