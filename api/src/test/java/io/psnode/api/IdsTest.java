package io.psnode.api;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;

class IdsTest {
  @Test
  void idsAreTheStoredOnes() throws IOException {
    List<String> lines =
        Files.readAllLines(Path.of("src/test/resources/text-ids.tsv")).stream()
            .filter(line -> !line.startsWith("#"))
            .toList();
    String[] texts =
        lines.stream()
            .map(line -> new String(HexFormat.of().parseHex(line.substring(16).strip()), UTF_8))
            .toArray(String[]::new);
    long[] ids =
        lines.stream().mapToLong(line -> HexFormat.fromHexDigitsToLong(line, 0, 16)).toArray();
    assertThat(Ids.hashIds(texts)).isNotEmpty().isEqualTo(ids);
  }

  @Test
  void aLoneSurrogateIsRefused() {
    for (char half : "😀".toCharArray()) {
      assertThatThrownBy(() -> Ids.hashId("a" + half)).isInstanceOf(PsException.Invalid.class);
    }
  }
}
