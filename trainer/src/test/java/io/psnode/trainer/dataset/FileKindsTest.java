package io.psnode.trainer.dataset;

import static io.psnode.trainer.dataset.Read.row;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.PsException;
import io.psnode.trainer.format.ReadHints;
import io.psnode.trainer.format.ReadOptions;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.apache.commons.compress.compressors.CompressorStreamFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Compression, pipes, Parquet, and formats that are not read. */
class FileKindsTest {
  /** Written by pyarrow, whose Parquet code is not the reader's. */
  private static final Path PARQUET = Path.of("src/test/resources/parquet");

  private static final List<Read.Row> PARQUET_ROWS =
      List.of(
          row(
              1,
              "city=São\tPaulo",
              "price#12.5",
              "tags=a|b",
              "tags=c",
              "shop.id=7",
              "day=2024-05-01",
              "vector=[0]#0.5",
              "vector=[1]#-2"),
          row(0),
          row(0, "city=\"Oslo", "price#3", "tags=c", "shop.id=8", "day=2024-05-02"));

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(strings = {"gz", "bzip2", "xz", "zstd"})
  void everyMemberIsReadAndACutOneIsAnError(String codec) throws IOException {
    byte[] member = member(codec);
    Path file = folder.resolve("rows");
    for (int count = 0; count < 3; count++) {
      Files.write(file, member, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }
    assertThat(Read.rows(file, new ReadOptions())).hasSize(300);
    Files.write(file, Arrays.copyOf(member, member.length - 9), StandardOpenOption.APPEND);
    assertThatThrownBy(() -> Read.open(file, new ReadOptions()))
        .hasMessageContaining("cannot read " + file);
  }

  @ParameterizedTest
  @ValueSource(strings = {"gz", "bzip2", "xz", "zstd"})
  @DisabledOnOs(OS.WINDOWS)
  void aPipeThatPausesBetweenMembersIsReadToItsEnd(String codec) throws Exception {
    Path member = Files.write(folder.resolve("member"), member(codec));
    assertThat(throughPipe("for i in 1 2 3; do cat \"$1\"; sleep 0.1; done", member)).hasSize(300);
  }

  @ParameterizedTest
  @ValueSource(strings = {"none", "snappy", "gzip", "zstd", "lz4", "brotli"})
  void parquetOfEveryCodec(String codec) {
    assertThat(Read.exactRows(PARQUET.resolve("codecs/" + codec + ".parquet"), new ReadOptions()))
        .isEqualTo(PARQUET_ROWS);
  }

  @Test
  @DisabledOnOs(OS.WINDOWS)
  void parquetFromAPipe() throws Exception {
    assertThat(throughPipe("cat \"$1\"", PARQUET.resolve("codecs/snappy.parquet")))
        .isEqualTo(PARQUET_ROWS);
  }

  @Test
  void aPartitionedFolderHasItsFolderNamesAsAColumn() throws IOException {
    for (String part : List.of("land=a%2Fb", "land=c")) {
      Files.copy(
          PARQUET.resolve("codecs/snappy.parquet"),
          Files.createDirectory(folder.resolve(part)).resolve("part-0"));
    }
    Files.createFile(folder.resolve("_SUCCESS"));
    ReadOptions options = new ReadOptions();
    options.ignore = List.of("city", "price", "tags", "shop.id", "day", "vector");
    assertThat(Read.rows(folder, options))
        .hasSize(6)
        .startsWith(row(1, "land=a/b"))
        .endsWith(row(0, "land=c"));
  }

  @Test
  void aModelOfParquetScoresEveryParquetRowAndText() throws IOException {
    Path file = PARQUET.resolve("codecs/zstd.parquet");
    Path text = Read.write(folder, "today.csv", "city,price,tags,shop.id,day,vector\n,,a|c,,,\n");
    try (Dataset train = Read.open(file, new ReadOptions());
        Dataset input = Read.toScore(train, ReadHints.NONE, file, text)) {
      assertThat(Read.rows(input)).hasSize(4).endsWith(row(0, "tags=a", "tags=c"));
    }
  }

  @Test
  void parquetsErrorsNameTheRowOrTheDamage() throws IOException {
    Path file = PARQUET.resolve("codecs/snappy.parquet");
    ReadOptions options = new ReadOptions();
    options.weight = "price";
    assertThatThrownBy(() -> Read.open(file, options)).hasMessageContaining("row 2: the weight ''");
    Path cut = Files.write(folder.resolve("cut"), Arrays.copyOf(Files.readAllBytes(file), 500));
    assertThatThrownBy(() -> Read.open(cut, options))
        .isInstanceOf(PsException.Invalid.class)
        .hasMessageContaining("not readable as Parquet");
  }

  static Stream<Arguments> foreignFiles() {
    return Stream.of(
        Arguments.of("1 |user a:1 b |item c\n-1 |user d\n", "Vowpal Wabbit"),
        Arguments.of("1 2.0 'first| price:.23 sqft:.25\n", "Vowpal Wabbit"),
        Arguments.of("{\"label\": 1, \"city\": \"Oslo\"}\n", "JSON lines"),
        Arguments.of("% iris\n@RELATION iris\n", "ARFF"),
        Arguments.of("PK\3\4rest", "spreadsheet"),
        Arguments.of("\u00D0\u00CF\u0011\u00E0rest", "spreadsheet"),
        Arguments.of("a.csv" + "\0".repeat(252) + "ustar\0", "tar archive"),
        Arguments.of("a\0,\0b\0", "UTF-16"));
  }

  @ParameterizedTest
  @MethodSource("foreignFiles")
  void aFormatThatIsNotReadIsNamed(String bytes, String name) throws IOException {
    Path file = Files.writeString(folder.resolve("data"), bytes, ISO_8859_1);
    assertThatThrownBy(() -> Read.open(file, new ReadOptions())).hasMessageContaining(name);
  }

  private List<Read.Row> throughPipe(String script, Path file) throws Exception {
    Path pipe = folder.resolve("pipe");
    assertThat(new ProcessBuilder("mkfifo", pipe.toString()).start().waitFor()).isZero();
    Process writer =
        new ProcessBuilder(
                "sh", "-c", "(" + script + ") > \"$2\"", "sh", file.toString(), pipe.toString())
            .start();
    try {
      return Read.exactRows(pipe, new ReadOptions());
    } finally {
      writer.destroy();
    }
  }

  private static byte[] member(String codec) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (OutputStream out =
        new CompressorStreamFactory().createCompressorOutputStream(codec, bytes)) {
      out.write("1 3:1\n0 4:1\n".repeat(50).getBytes(UTF_8));
    }
    return bytes.toByteArray();
  }
}
