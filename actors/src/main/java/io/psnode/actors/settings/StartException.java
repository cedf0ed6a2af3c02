package io.psnode.actors.settings;

import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** A node cannot start with its settings. The message names the setting and the remedy. */
public final class StartException extends RuntimeException {
  public StartException(String message) {
    super(message);
  }

  public StartException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }

  /** The port that {@code flag} sets could not be bound. */
  public static StartException cannotListen(String flag, String host, int port, IOException cause) {
    return new StartException(
        "cannot listen on port %d of %s (%s): %s. Free it, or change %s or --bind-host"
            .formatted(port, host, flag, Failures.describe(cause), flag),
        cause);
  }
}
