package io.psnode.launcher.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.transport.Json;
import java.io.PrintWriter;

/** Results go to standard output, and everything else to standard error. */
public record Output(boolean json, PrintWriter out, PrintWriter err) {
  /** Prints {@code value}, a record or map, as one JSON object with {@code --json}; else text. */
  public void result(Object value, String text) {
    out.println(json ? new String(Json.write(value), UTF_8) : text.stripTrailing());
    out.flush();
  }

  public void note(String text) {
    err.println(text);
    err.flush();
  }
}
