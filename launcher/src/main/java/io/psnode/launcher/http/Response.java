package io.psnode.launcher.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;

/** A whole HTTP answer. */
record Response(int code, String type, byte[] body, Map<String, String> headers) {
  Response(int code, String type, byte[] body) {
    this(code, type, body, Map.of());
  }

  static Response text(int code, String line) {
    return new Response(code, "text/plain; charset=utf-8", (line + "\n").getBytes(UTF_8));
  }

  Response withHeader(String name, String value) {
    return new Response(code, type, body, Map.of(name, value));
  }
}
