package io.psnode.launcher.local;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.psnode.api.PsException;
import io.psnode.api.internal.HostPort;
import io.psnode.client.PsClient;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.junit.jupiter.api.Test;

class EmbeddedServerTest {
  @Test
  void itServesOnlyThoseWhoCanReadItsPrivateTokenFile() throws Exception {
    Path file;
    try (EmbeddedServer server = EmbeddedServer.start("--shards=1")) {
      file = tokenFileOf(HostPort.parse(server.seeds()).port());
      assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(file)))
          .isEqualTo("rw-------");
      try (PsClient ps = PsClient.connect(server.seeds())) {
        assertThat(ps.tables()).isEmpty();
      }

      // Without its second line the file is as useless to a client as it is to another user.
      Files.writeString(file, Files.readAllLines(file).get(0));
      assertThatThrownBy(() -> PsClient.connect(server.seeds()))
          .isInstanceOf(PsException.Denied.class)
          .hasMessageContaining("for the user who started it");
    }
    await().atMost(Duration.ofMinutes(1)).until(() -> !Files.exists(file));
  }

  private static Path tokenFileOf(int port) throws Exception {
    List<Path> found = new ArrayList<>();
    Path temporary = Path.of(System.getProperty("java.io.tmpdir"));
    try (DirectoryStream<Path> files =
        Files.newDirectoryStream(temporary, "ps-node-" + port + "-*.token")) {
      files.forEach(found::add);
    }
    return found.stream().max(Comparator.comparing(each -> each.toFile().lastModified())).get();
  }
}
