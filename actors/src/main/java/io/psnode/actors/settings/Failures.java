package io.psnode.actors.settings;

/** Turns exceptions into words for a log line. */
public final class Failures {
  private static final int MAX_CHARS = 400;

  private Failures() {}

  /** The innermost cause, which is the one that names the fault. Peers write some of these. */
  public static String describe(Throwable failure) {
    Throwable cause = failure;
    while (cause.getCause() != null) {
      cause = cause.getCause();
    }
    String text =
        cause.getMessage() == null ? cause.getClass().getSimpleName() : cause.getMessage();
    return text.substring(0, Math.min(text.length(), MAX_CHARS)).replaceAll("\\p{Cntrl}", " ");
  }
}
