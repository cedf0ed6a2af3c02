package io.psnode.launcher.cli;

import io.psnode.actors.settings.StartException;
import io.psnode.api.PsException;
import io.psnode.api.internal.Refusal;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;

/** An expected failure: one message that names cause and remedy, and an exit code. */
public final class CommandFailure extends RuntimeException {
  public static final int FAILED = 1;
  public static final int BAD_USAGE = 2;
  public static final int NOT_A_MEMBER = 3;

  private final int exitCode;

  public CommandFailure(int exitCode, String message) {
    super(message);
    this.exitCode = exitCode;
  }

  /** Bad usage or input. */
  public static CommandFailure usage(String message) {
    return new CommandFailure(BAD_USAGE, message);
  }

  /** Failed while running. */
  public static CommandFailure failed(String message) {
    return new CommandFailure(FAILED, message);
  }

  /** Prints whatever ended a command, and returns the exit code. Only bugs get a stack trace. */
  public static int report(Throwable failure, PrintWriter err) {
    Throwable cause = failure.getCause();
    if (cause != null
        && (failure instanceof CompletionException
            || failure instanceof ExecutionException
            || failure instanceof UncheckedIOException)) {
      return report(cause, err);
    }
    String message = failure.getMessage();
    int code = FAILED;
    if (failure instanceof CommandFailure expected) {
      code = expected.exitCode;
    } else if (failure instanceof PsException.Invalid || failure instanceof StartException) {
      code = BAD_USAGE;
    } else if (failure instanceof NoSuchFileException) {
      message += ": no such file or folder";
      code = BAD_USAGE;
    } else if (failure instanceof AccessDeniedException) {
      message += ": permission denied";
    } else if (!(failure instanceof PsException
        || failure instanceof Refusal
        || failure instanceof IOException)) {
      failure.printStackTrace(err);
      return FAILED;
    }
    err.println("ps-node: " + message);
    return code;
  }
}
