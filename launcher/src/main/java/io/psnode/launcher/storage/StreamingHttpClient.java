package io.psnode.launcher.storage;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.URI;
import org.apache.commons.io.IOUtils;
import software.amazon.awssdk.http.ContentStreamProvider;
import software.amazon.awssdk.http.ExecutableHttpRequest;
import software.amazon.awssdk.http.HttpExecuteRequest;
import software.amazon.awssdk.http.HttpExecuteResponse;
import software.amazon.awssdk.http.SdkHttpClient;
import software.amazon.awssdk.http.SdkHttpRequest;
import software.amazon.awssdk.http.urlconnection.UrlConnectionHttpClient;

/** The SDK's URL-connection client, but without its copy of each large body on the heap. */
final class StreamingHttpClient implements SdkHttpClient {
  private static final int CONNECT_MILLIS = 5_000;
  private static final int READ_MILLIS = 30_000;

  /** A longer body is streamed, in writes of this size. */
  private static final int WRITE_BYTES = 64 << 10;

  @Override
  public ExecutableHttpRequest prepareRequest(HttpExecuteRequest request) {
    // A URL connection that waits for "100 Continue" loses the text of any error.
    SdkHttpRequest head = request.httpRequest().toBuilder().removeHeader("Expect").build();
    long length = Long.parseLong(head.firstMatchingHeader("Content-Length").orElse("0"));
    ContentStreamProvider body = request.contentStreamProvider().orElse(null);
    HttpURLConnection connection = open(head.getUri());
    SdkHttpClient sdk = UrlConnectionHttpClient.create(uri -> connection);
    HttpExecuteRequest.Builder bare = HttpExecuteRequest.builder().request(head);
    if (body == null || length <= WRITE_BYTES) {
      return sdk.prepareRequest(bare.contentStreamProvider(body).build());
    }
    connection.setDoOutput(true);
    connection.setFixedLengthStreamingMode(length);
    return new Streamed(connection, body, sdk.prepareRequest(bare.build()));
  }

  /**
   * Writes the body itself. The SDK would do so 4 KiB at a time, and a streaming connection flushes
   * each write, at the cost of a system call and a packet.
   */
  private record Streamed(
      HttpURLConnection connection, ContentStreamProvider body, ExecutableHttpRequest rest)
      implements ExecutableHttpRequest {
    @Override
    public HttpExecuteResponse call() throws IOException {
      IOUtils.copy(body.newStream(), connection.getOutputStream(), WRITE_BYTES);
      return rest.call();
    }

    @Override
    public void abort() {
      rest.abort();
    }
  }

  private static HttpURLConnection open(URI uri) {
    try {
      HttpURLConnection connection = (HttpURLConnection) uri.toURL().openConnection();
      connection.setConnectTimeout(CONNECT_MILLIS);
      connection.setReadTimeout(READ_MILLIS);
      return connection;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void close() {}
}
