package io.psnode.launcher.http;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The dashboard's files. They never change: the page draws what it reads from /api/status. */
final class Dashboard {
  /** The page may load nothing from elsewhere, and may turn no string into markup. */
  static final String CONTENT_POLICY =
      "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
          + " require-trusted-types-for 'script'";

  /** The pattern allows no subfolder, so no path leads to another resource of the jar. */
  private static final Pattern FILE = Pattern.compile("/dashboard/([a-z]+\\.([a-z]+))");

  private static final Map<String, String> TYPES =
      Map.of(
          "css", "text/css; charset=utf-8",
          "js", "text/javascript; charset=utf-8",
          "svg", "image/svg+xml");

  private Dashboard() {}

  static @Nullable Response find(String path) {
    if (path.equals("/")) {
      return read("dashboard/index.html", "text/html; charset=utf-8");
    }
    Matcher file = FILE.matcher(path);
    String type = file.matches() ? TYPES.get(file.group(2)) : null;
    return type == null ? null : read("dashboard/" + file.group(1), type);
  }

  /** A resource beside this class. */
  static @Nullable Response read(String name, String type) {
    try (InputStream in = Dashboard.class.getResourceAsStream(name)) {
      return in == null ? null : new Response(200, type, in.readAllBytes());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
