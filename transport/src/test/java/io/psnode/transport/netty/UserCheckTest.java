package io.psnode.transport.netty;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.abort;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.psnode.transport.netty.SocketTable.Ends;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.nio.ByteOrder;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class UserCheckTest {
  private static final InetSocketAddress LISTENING = at("127.0.0.1", 0x1CBB);

  /** User 1000 listens on port 0x1CBB. The callers' ports count from 1. */
  private static final String TCP =
      """
        sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
         0: 0100007F:1CBB 00000000:0000 0A 00000000:00000000 00:00000000 00000000  1000        0 11 1
         1: 0100007F:0001 0100007F:1CBB 01 00000000:00000000 00:00000000 00000000  1000        0 12 1
         2: 0100007F:0002 0100007F:1CBB 01 00000000:00000000 00:00000000 00000000     0        0 13 1
         3: 0100007F:1CBB 0100007F:0003 01 00000000:00000000 00:00000000 00000000  1000        0 14 1
         4: 0100007F:0003 0100007F:1CBB 01 00000000:00000000 00:00000000 00000000 65534        0 15 1
         5: 0100007F:0004 0100007F:1CBB 05 00000000:00000000 03:00001107 00000000     0        0 0 3
         6: 0100007F:0005 0100007F:0050 01 00000000:00000000 00:00000000 00000000  1000        0 16 1
      10007: 0200007F:0006 0100007F:1CBB 01 00000000:00000000 00:00000000 00000000  1000        0 17 1
      """;

  @TempDir Path folder;

  private static InetSocketAddress at(String host, int port) {
    return new InetSocketAddress(host, port);
  }

  private UserCheck canned() throws IOException {
    assumeTrue(ByteOrder.nativeOrder().equals(ByteOrder.LITTLE_ENDIAN));
    Files.writeString(folder.resolve("tcp"), TCP);
    return UserCheck.of(new SocketTable(folder), LISTENING);
  }

  @ParameterizedTest
  @CsvSource({
    "the owner, 127.0.0.1, 1, true",
    "root, 127.0.0.1, 2, true",
    "another user, 127.0.0.1, 3, false",
    "a closed socket that is listed as root's, 127.0.0.1, 4, false",
    "the owner's port towards another server, 127.0.0.1, 5, false",
    "the owner's port on another address, 127.0.0.1, 6, false",
    "the owner from another address, 127.0.0.2, 6, true",
    "an unlisted socket, 127.0.0.1, 7, false"
  })
  void admitsOnlyTheOwnerAndRoot(String who, String host, int port, boolean admitted)
      throws Exception {
    Ends caller = new Ends(at(host, port), LISTENING);

    assertThat(canned().admits(caller).get(60, SECONDS)).as(who).isEqualTo(admitted);
  }

  @Test
  void thereIsNoCheckWithoutATableThatListsTheListener() throws IOException {
    assertThat(UserCheck.of(new SocketTable(folder), LISTENING)).isNull();
    Files.writeString(folder.resolve("tcp"), TCP.lines().findFirst().orElseThrow());
    assertThat(UserCheck.of(new SocketTable(folder), LISTENING)).isNull();
  }

  @Test
  void aTableThatCannotBeReadLaterAdmitsNoOne() throws IOException {
    UserCheck check = canned();
    Files.createDirectory(folder.resolve("tcp6"));
    Ends owner = new Ends(at("127.0.0.1", 1), LISTENING);

    assertThatThrownBy(() -> check.admits(owner).get(60, SECONDS))
        .hasCauseInstanceOf(IOException.class);
  }

  @ParameterizedTest
  @EnabledOnOs(OS.LINUX)
  @CsvSource({"INET, 127.0.0.1", "INET6, 127.0.0.1", "INET6, ::1"})
  void theKernelsTableNamesThisUserUntilTheSocketIsClosed(
      StandardProtocolFamily family, String host) throws IOException {
    long self = ((Number) Files.getAttribute(folder, "unix:uid")).longValue();
    try (ServerSocketChannel server = listen(family, host)) {
      InetSocketAddress at = (InetSocketAddress) server.getLocalAddress();
      Ends listener = Ends.listeningOn(at);
      Ends caller;
      try (SocketChannel socket = SocketChannel.open(family)) {
        socket.connect(at);
        caller = new Ends((InetSocketAddress) socket.getLocalAddress(), at);
        assertThat(SocketTable.SYSTEM.ownersOf(Set.of(listener, caller)))
            .isEqualTo(Map.of(listener, self, caller, self));
      }
      assertThat(SocketTable.SYSTEM.ownersOf(Set.of(caller))).isEmpty();
    }
  }

  private static ServerSocketChannel listen(StandardProtocolFamily family, String host) {
    try {
      return ServerSocketChannel.open(family).bind(new InetSocketAddress(host, 0));
    } catch (IOException | UnsupportedOperationException e) {
      return abort("this machine has no " + family + " " + host);
    }
  }
}
