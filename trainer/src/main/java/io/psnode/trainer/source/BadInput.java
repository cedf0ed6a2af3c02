package io.psnode.trainer.source;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;

/** Builds the errors about users' files and flags. */
public final class BadInput {
  private static final int QUOTED_CHARS = 40;
  private static final int LISTED_NAMES = 50;

  private BadInput() {}

  public static PsException.Invalid of(String message) {
    return new PsException.Invalid(message, Outcome.NOT_APPLIED);
  }

  public static PsException.Invalid at(TextFile file, long line, String cause) {
    return of(file.place(line) + ": " + cause);
  }

  public static PsException.Invalid unreadable(Path file, IOException cause) {
    String why = cause.getMessage() == null ? "it ends too early" : cause.getMessage();
    if (cause instanceof NoSuchFileException) {
      why = "there is no such file";
    } else if (cause instanceof AccessDeniedException) {
      why = "permission denied";
    }
    return of("cannot read " + file + ": " + why);
  }

  public static String list(List<String> names) {
    List<String> shown = names.stream().limit(LISTED_NAMES).map(BadInput::quote).toList();
    String more =
        names.size() > shown.size() ? " and " + (names.size() - shown.size()) + " more" : "";
    return names.isEmpty() ? "none" : String.join(", ", shown) + more;
  }

  /** Shortens a piece of a file, and keeps its control characters away from the terminal. */
  public static String quote(String text) {
    return "'" + plain(text) + "'";
  }

  /** As {@link #quote}, without the quotes. */
  public static String plain(String text) {
    String shown = text.length() > QUOTED_CHARS ? text.substring(0, QUOTED_CHARS) + "..." : text;
    return shown.replaceAll("\\p{Cc}", "?");
  }
}
