package io.psnode.api.internal;

import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;

/** An address as users type it. The host stays a name, so that each dial resolves it anew. */
public record HostPort(String host, int port) {
  private static final Pattern NAME = Pattern.compile("[A-Za-z0-9._-]+");
  private static final Pattern BRACKETED = Pattern.compile("\\[[0-9A-Fa-f:.]+]");
  private static final Pattern PORT = Pattern.compile("[0-9]{1,5}");

  /** Reads {@code host:port} or {@code [::1]:port}. */
  public static HostPort parse(String text) {
    String address = text.strip();
    int colon = address.lastIndexOf(':');
    String host = address.substring(0, Math.max(colon, 0));
    String digits = address.substring(colon + 1);
    boolean bracketed = BRACKETED.matcher(host).matches();
    int port = PORT.matcher(digits).matches() ? Integer.parseInt(digits) : 0;
    if (!(bracketed || NAME.matcher(host).matches()) || port < 1 || port > 65_535) {
      throw ErrorCode.INVALID.exception(
          "'" + text + "' is not an address; write HOST:PORT with a port from 1 to 65535");
    }
    return new HostPort(bracketed ? host.substring(1, host.length() - 1) : host, port);
  }

  /** Reads addresses separated by commas. */
  public static List<HostPort> parseList(String text) {
    return Arrays.stream(text.split(",", -1)).map(HostPort::parse).toList();
  }

  @Override
  public String toString() {
    return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
  }
}
