package io.psnode.launcher.http;

import static java.nio.charset.StandardCharsets.UTF_8;

/** A whole HTTP answer. */
record Response(int code, String type, byte[] body) {
  static Response text(int code, String line) {
    return new Response(code, "text/plain; charset=utf-8", (line + "\n").getBytes(UTF_8));
  }
}
