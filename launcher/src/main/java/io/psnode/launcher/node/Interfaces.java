package io.psnode.launcher.node;

import static java.util.stream.Collectors.joining;

import io.psnode.api.internal.HostPort;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.DatagramSocket;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.net.UnknownHostException;
import java.util.Comparator;
import java.util.Optional;
import java.util.stream.Stream;

/** This machine's network interfaces, for command lines that name no host. */
final class Interfaces {
  private Interfaces() {}

  /** An interface's address; IPv4 if it has both kinds. */
  static Optional<String> addressOf(String name) {
    return all()
        .filter(nic -> nic.getName().equals(name))
        .flatMap(NetworkInterface::inetAddresses)
        .filter(address -> address instanceof Inet4Address || !address.isLinkLocalAddress())
        .min(Comparator.comparing(address -> !(address instanceof Inet4Address)))
        .map(Interfaces::text);
  }

  /** The names of the interfaces that have an address, for an error message. */
  static String names() {
    return all()
        .map(NetworkInterface::getName)
        .filter(name -> addressOf(name).isPresent())
        .sorted()
        .collect(joining(", "));
  }

  static boolean isLocal(String host) {
    try {
      InetAddress address = InetAddress.getByName(host);
      return address.isLoopbackAddress() || NetworkInterface.getByInetAddress(address) != null;
    } catch (IOException e) {
      return false;
    }
  }

  static boolean isSameHost(String a, String b) {
    try {
      return a.equalsIgnoreCase(b) || InetAddress.getByName(a).equals(InetAddress.getByName(b));
    } catch (UnknownHostException e) {
      return false;
    }
  }

  /** The address that this machine would reach {@code peer} from. Nothing is sent to find it. */
  static Optional<String> addressTowards(HostPort peer) {
    try (DatagramSocket socket = new DatagramSocket()) {
      socket.connect(InetAddress.getByName(peer.host()), peer.port());
      InetAddress local = socket.getLocalAddress();
      return local.isAnyLocalAddress() ? Optional.empty() : Optional.of(text(local));
    } catch (IOException | UncheckedIOException e) {
      return Optional.empty();
    }
  }

  private static String text(InetAddress address) {
    return address.getHostAddress().replaceFirst("%.*", "");
  }

  private static Stream<NetworkInterface> all() {
    try {
      return NetworkInterface.networkInterfaces();
    } catch (SocketException e) {
      throw new UncheckedIOException(e);
    }
  }
}
