package io.psnode.trainer.dataset;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.PsException;
import io.psnode.trainer.dataset.Read.Row;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.format.ReadHints;
import io.psnode.trainer.format.ReadMode;
import io.psnode.trainer.format.ReadOptions;
import io.psnode.trainer.source.Chunker;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class LibSvmTest {
  private static final ReadOptions LIBSVM = ReadOptions.of(Format.LIBSVM);
  private static final String CLEAN = "1 0:1 7:0.25\n0 3:-20\n";
  private static final List<Row> ROWS =
      List.of(new Row(1, Map.of(0L, 1f, 7L, 0.25f)), new Row(0, Map.of(3L, -20f)));

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(
      strings = {
        CLEAN,
        "1  0:1   7:0.25 \n 0 3:-20\n",
        "1\t0:1\t7:0.25\n0\t3:-20\n",
        "1 0:1 7:0.25\r\n0 3:-20\r\n",
        "1 0:1 7:0.25\r0 3:-20\r",
        "\n1 0:1 7:0.25\n   \n\n0 3:-20\n\n",
        "# it's \"data\n1 0:1 7:0.25 # 9:9\n0 3:-20#x\n",
        "1 qid:4 0:1 7:0.25\n0 qid:a 3:-20\n",
        "+1 0:1 7:0.25\n-1 3:-20\n",
        "1.0 0:1e0 7:2.5E-1\n0.000 3:-2e+1\n",
        "1 7:.25 0:+1. 5:0\n0 3:-20",
        "\uFEFF1 0:1 7:0.25\n0 3:-20\n"
      })
  void everySpellingGivesTheSameRows(String text) throws IOException {
    assertThat(Read.rows(Read.write(folder, "a", text), LIBSVM)).isEqualTo(ROWS);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "1 3:x | not a finite number",
        "1 3:NaN | not a finite number",
        "1 3:1e999 | not a finite number",
        "1 3:1f | not a finite number",
        "1 3:1,5 | not a finite number",
        "1 3: | not a finite number",
        "1 3 | is not index:value",
        "1 -3:1 | is not index:value",
        "1 9223372036854775808:1 | is not index:value",
        "1 99999999999999999999:1 | is not index:value",
        "3:1 4:1 | does not begin with a label",
        "1:-2 3:1 | the weight",
        "1 2:3:1 | is not index:value",
        "2 3:1 | --positive",
        "1,5,7 | --format csv"
      })
  void aBadLineIsNamedOrSkippedAndCounted(String line, String cause) throws IOException {
    Path file = Read.write(folder, "a", "1 0:1 7:0.25\r\n\r\n" + line + "\r\n0 3:-20\r\n");
    assertThatThrownBy(() -> Read.open(file, LIBSVM))
        .isInstanceOf(PsException.Invalid.class)
        .hasMessageContainingAll(file + ", line 3: ", cause);

    List<String> notes = new ArrayList<>();
    try (Dataset data =
        Dataset.open(List.of(file), LIBSVM, ReadMode.SKIPPING_BAD_ROWS, notes::add)) {
      assertThat(Read.rows(data)).isEqualTo(ROWS);
      assertThat(data.summary().badRows()).isEqualTo(1);
      assertThat(notes).singleElement().asString().contains("line 3", cause);
    }
  }

  @Test
  void linesAreCountedAcrossChunksWhereverALineEndIsCut() throws IOException {
    for (int shift = 0; shift < 7; shift++) {
      String text = " ".repeat(shift) + "1 2:1\r\n".repeat(80_000) + "oops\r\n";
      Path file = Read.write(folder, "a", text);
      assertThatThrownBy(() -> Read.open(file, LIBSVM)).hasMessageContaining("line 80001:");
    }
  }

  @Test
  void gzipUtf16AndFoldersGiveTheSameRows() throws IOException {
    assertThat(Read.rows(Files.write(folder.resolve("a.gz"), gzip(CLEAN)), LIBSVM)).isEqualTo(ROWS);
    assertThat(Read.rows(Files.writeString(folder.resolve("b"), CLEAN, UTF_16), LIBSVM))
        .isEqualTo(ROWS);

    Path parts = Files.createDirectory(folder.resolve("parts"));
    Files.write(parts.resolve("part-2.gz"), gzip("0 3:-20\n"));
    Files.write(parts.resolve("part-0.gz"), gzip("1 0:1 7:0.25"));
    Read.write(parts, "part-1", "");
    Read.write(parts, "_SUCCESS", "not data");
    Read.write(parts, ".part-1.crc", "not data");
    assertThat(Read.rows(parts, LIBSVM)).isEqualTo(ROWS);
  }

  @Test
  void unreadableFilesAreNamed() throws IOException {
    byte[] whole = gzip(CLEAN.repeat(100));
    Path cut = Files.write(folder.resolve("cut.gz"), Arrays.copyOf(whole, whole.length - 12));
    assertThatThrownBy(() -> Read.open(cut, LIBSVM)).hasMessageContaining("cannot read " + cut);
    assertThatThrownBy(() -> Read.open(folder.resolve("absent"), LIBSVM))
        .hasMessageContaining("absent: there is no such file");
    assertThatThrownBy(() -> Read.open(Read.write(folder, "empty", "\n"), LIBSVM))
        .hasMessageContaining("empty has no rows");
    Path endless = Read.write(folder, "endless", CLEAN + "1".repeat(Chunker.MAX_ROW_BYTES + 1));
    assertThatThrownBy(() -> Read.open(endless, LIBSVM))
        .hasMessageContaining("line 3: the row is longer than 16 MiB");
  }

  @Test
  void labelsMustMakeTwoClasses() throws IOException {
    Path one = Read.write(folder, "one", "0 1:1\n-1 2:1\n0 1:1\n");
    assertThatThrownBy(() -> Read.open(one, LIBSVM))
        .hasMessageContainingAll("no positive row", "'0' (2 negative), '-1' (1 negative)");
    Path three = Read.write(folder, "three", "0 1:1\n-1 2:1\n1 1:1\n");
    assertThatThrownBy(() -> Read.open(three, LIBSVM)).hasMessageContaining("more than two labels");
  }

  @Test
  void aFileThatChangesIsNoticed() throws IOException {
    Path file = Read.write(folder, "a", CLEAN);
    try (Dataset data = Read.open(file, LIBSVM)) {
      Files.writeString(file, "#" + CLEAN);
      assertThatThrownBy(() -> Read.rows(data)).hasMessageContaining("changed while it was in use");
    }
  }

  @Test
  void aLabelMayHaveAWeight() throws IOException {
    try (Dataset data = Read.open(Read.write(folder, "a", "1:2 0:1 7:0.25\n0 3:-20\n"), LIBSVM)) {
      assertThat(Read.rows(data)).isEqualTo(ROWS);
      assertThat(data.summary().meanLabel()).isEqualTo(2.0 / 3);
      assertThat(featuresToScore(data, "1:2 10:0.5\n0:1 11:1\n")).containsExactly(10L, 11L);
      assertThat(featuresToScore(data, "1:2 10:0.5\n4:1\n")).containsExactly(1L, 10L, 4L);
    }
    try (Dataset unweighted = Read.open(Read.write(folder, "b", CLEAN), LIBSVM)) {
      assertThat(featuresToScore(unweighted, "1:2 10:0.5\n")).containsExactly(1L, 10L);
      assertThat(featuresToScore(unweighted, "1:2 10:0.5\n0 11:1\n")).containsExactly(10L, 11L);
    }
  }

  private List<Long> featuresToScore(Dataset train, String text) throws IOException {
    try (Dataset input = Read.toScore(train, ReadHints.NONE, Read.write(folder, "input", text))) {
      return Read.rows(input).stream().flatMap(row -> row.features().keySet().stream()).toList();
    }
  }

  @Test
  void libffmKeepsTheSameIndexOfTwoFieldsApart() throws IOException {
    Path file = Read.write(folder, "a", "1 0:7:1 12:7:0.5\n0:3\t1:420:1\n");
    assertThat(Read.rows(file, new ReadOptions()))
        .containsExactly(Read.row(1, "0=7", "12=7#0.5"), Read.row(0, "1=420"));
  }

  @Test
  void theFingerprintSeesEveryKeyValueAndWeight() throws IOException {
    Set<Long> prints = new HashSet<>();
    List<String> firstRows =
        List.of("1 1:1 2:1", "1 3:1 2:1", "1 1:1.000000001 2:1", "1:2 1:1 2:1");
    for (String first : firstRows) {
      try (Dataset data = Read.open(Read.write(folder, "a", first + "\n0 2:1\n"), LIBSVM)) {
        prints.add(data.summary().fingerprint());
      }
    }
    assertThat(prints).hasSameSizeAs(firstRows);
  }

  private static byte[] gzip(String text) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (OutputStream out = new GZIPOutputStream(bytes)) {
      out.write(text.getBytes(UTF_8));
    }
    return bytes.toByteArray();
  }
}
