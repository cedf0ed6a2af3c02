package io.psnode.transport;

/** Bytes that are not a frame. Nothing after them can be trusted, so the connection ends. */
public final class MalformedFrameException extends RuntimeException {
  public MalformedFrameException(String message) {
    super(message);
  }
}
