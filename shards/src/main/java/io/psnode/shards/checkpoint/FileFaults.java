package io.psnode.shards.checkpoint;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/** Words a failure of the file system for the user. */
public final class FileFaults {
  private FileFaults() {}

  public static Refusal cannot(String verb, Path file, IOException cause) {
    return ErrorCode.FAILED.refusal("cannot " + verb + " " + file + ": " + reason(cause));
  }

  /** The JDK leaves the reason of the commonest failures to the exception's class. */
  public static String reason(IOException cause) {
    if (cause instanceof NoSuchFileException missing) {
      return missing.getFile() + " does not exist";
    }
    if (cause instanceof AccessDeniedException) {
      return "permission denied";
    }
    boolean unexplained = cause instanceof FileSystemException fault && fault.getReason() == null;
    return unexplained || cause.getMessage() == null ? cause.toString() : cause.getMessage();
  }
}
