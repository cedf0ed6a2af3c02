package io.psnode.shards.checkpoint.format;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;

/** Turns a failure of the file system into a refusal that names the file and the cause. */
public final class FileFaults {
  /** A file was read, and holds what it should not. */
  public static final class BadContent extends IOException {
    public BadContent(String how) {
      super(how);
    }
  }

  private FileFaults() {}

  public static Refusal cannot(String verb, Location file, IOException cause) {
    String named = file + ": ";
    String reason = reason(cause);
    String message = "cannot " + verb + " " + (reason.startsWith(named) ? "" : named) + reason;
    return cause instanceof BadContent || cause instanceof NoSuchFileException
        ? Refusal.damage(message)
        : ErrorCode.FAILED.refusal(message);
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
