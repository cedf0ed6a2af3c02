package io.psnode.transport.netty;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.BufferedReader;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Linux's table of TCP sockets, which names the user that owns each. The kernel describes it in
 * Documentation/networking/proc_net_tcp.rst. A read blocks for milliseconds. Thread-safe.
 */
final class SocketTable {
  static final SocketTable SYSTEM = new SocketTable(Path.of("/proc/net"));

  private static final HexFormat HEX = HexFormat.of().withUpperCase();
  private static final int UID_COLUMN = 7;
  private static final int INODE_COLUMN = 9;

  /** The table is no snapshot: a read can skip a socket while its neighbours come and go. */
  private static final int READS = 3;

  /** A socket's two addresses, as its own process sees them. */
  record Ends(InetSocketAddress local, InetSocketAddress remote) {
    static Ends listeningOn(InetSocketAddress local) {
      return new Ends(local, new InetSocketAddress(0));
    }
  }

  private final List<Path> files;

  SocketTable(Path folder) {
    // Java's sockets are in tcp6 even where their addresses are IPv4.
    files = List.of(folder.resolve("tcp6"), folder.resolve("tcp"));
  }

  /** The user id of each of these sockets that some process holds open. */
  Map<Ends, Long> ownersOf(Set<Ends> sockets) throws IOException {
    Map<String, Ends> wanted = new HashMap<>();
    for (Ends socket : sockets) {
      wanted.put(text(socket.local(), true) + " " + text(socket.remote(), true), socket);
      wanted.put(text(socket.local(), false) + " " + text(socket.remote(), false), socket);
    }
    Map<Ends, Long> owners = new HashMap<>();
    for (int i = 0; i < READS * files.size() && owners.size() < sockets.size(); i++) {
      try (BufferedReader lines = Files.newBufferedReader(files.get(i % 2), ISO_8859_1)) {
        for (String line; owners.size() < sockets.size() && (line = lines.readLine()) != null; ) {
          noteOwner(line, wanted, owners);
        }
      } catch (NoSuchFileException absent) {
        // A kernel without IPv6 has no tcp6, and other systems have neither file.
      }
    }
    return owners;
  }

  private static void noteOwner(String line, Map<String, Ends> wanted, Map<Ends, Long> owners) {
    int start = line.indexOf(": ") + 2;
    int end = line.indexOf(' ', line.indexOf(' ', start) + 1);
    Ends socket = end < start ? null : wanted.get(line.substring(start, end));
    if (socket == null) {
      return;
    }
    String[] columns = line.strip().split(" +", -1);
    // A socket that its process has closed has no inode, and is listed as root's whoever had it.
    if (columns.length > INODE_COLUMN && !columns[INODE_COLUMN].equals("0")) {
      owners.put(socket, Long.parseLong(columns[UID_COLUMN]));
    }
  }

  /** The kernel prints an address as 32-bit words, each in the processor's byte order. */
  private static String text(InetSocketAddress at, boolean inTcp6) {
    byte[] address = at.getAddress().getAddress();
    ByteBuffer words = ByteBuffer.allocate(inTcp6 ? 16 : 4).order(ByteOrder.nativeOrder());
    if (!at.getAddress().isAnyLocalAddress()) {
      if (address.length > words.capacity()) {
        return "none";
      } else if (address.length < words.capacity()) {
        words.putShort(10, (short) 0xFFFF); // ::ffff:a.b.c.d
      }
      words.put(words.capacity() - address.length, address);
    }
    StringBuilder text = new StringBuilder();
    while (words.hasRemaining()) {
      text.append(HEX.toHexDigits(words.getInt()));
    }
    return text + ":" + HEX.toHexDigits((short) at.getPort());
  }
}
