package io.psnode.actors.settings;

import java.net.InetAddress;
import java.net.UnknownHostException;

/** Resolves the address that a node listens on, and refuses one that would expose it unsecured. */
public final class ListenAddress {
  private ListenAddress() {}

  /** Throws {@link StartException} unless the node is on loopback, secured or marked insecure. */
  public static void check(NodeSettings settings) {
    if (settings.ownerOnly
        && (settings.aeron || !resolve(settings).getHostAddress().equals("127.0.0.1"))) {
      throw new StartException("--owner-only needs --host 127.0.0.1 and --cluster-transport tcp");
    }
    if (settings.aeron && settings.tls != null && !settings.insecure) {
      throw new StartException(
          "--cluster-transport aeron-udp has no TLS, so anyone who reaches the cluster port could"
              + " join. Use tcp, or add --insecure");
    }
    if (settings.insecure || resolve(settings).isLoopbackAddress()) {
      return;
    }
    String refused = "refusing to listen on " + settings.listenHost() + ", which is not loopback";
    String insecure = "--insecure (or PSNODE_INSECURE=true) on a network that you trust";
    if (settings.aeron) {
      throw new StartException(refused + ": aeron-udp has no TLS. Use tcp, or " + insecure);
    }
    if (settings.tls == null || settings.tokens.readWrite() == null) {
      throw new StartException(
          refused
              + ", without TLS and a token. Give --tls-cert, --tls-key, --tls-ca and"
              + " --token-file, or "
              + insecure);
    }
  }

  /** The address that the node's ports are bound on. */
  public static InetAddress resolve(NodeSettings settings) {
    try {
      return InetAddress.getByName(settings.listenHost());
    } catch (UnknownHostException e) {
      throw new StartException(
          "%s is '%s', which does not resolve; give a name or address of this machine"
              .formatted(
                  settings.bindHost == null ? "--host" : "--bind-host", settings.listenHost()),
          e);
    }
  }
}
