package io.psnode.shards.folder;

/** A data folder cannot be used. The message names the folder, the cause and the remedy. */
public final class FolderException extends RuntimeException {
  FolderException(String message) {
    super(message);
  }

  FolderException(String message, Throwable cause) {
    super(message, cause);
  }
}
