package io.psnode.launcher.http;

import io.netty.handler.codec.http.HttpHeaders;
import java.util.List;
import java.util.Map;

/** A whole HTTP request. Its path and its query are decoded. */
record Request(
    String method,
    String path,
    Map<String, List<String>> query,
    HttpHeaders headers,
    byte[] body) {}
