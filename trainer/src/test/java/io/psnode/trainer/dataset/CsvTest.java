package io.psnode.trainer.dataset;

import static io.psnode.trainer.dataset.Read.row;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.psnode.api.PsException;
import io.psnode.trainer.dataset.Read.Row;
import io.psnode.trainer.feature.FeatureHash;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.format.ReadHints;
import io.psnode.trainer.format.ReadMode;
import io.psnode.trainer.format.ReadOptions;
import io.psnode.trainer.synthetic.ClickLog;
import java.io.IOException;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class CsvTest {
  private static final ReadOptions NAMED = options(true, "clicked", List.of(), "age");
  private static final String HEADER = "city,age,clicked,shop\n";
  private static final String BODY = "São Paulo,39,1,12\nOslo,,0,7\n";
  private static final List<Row> ROWS =
      List.of(row(1, "city=São Paulo", "age=b13", "shop=12"), row(0, "city=Oslo", "shop=7"));

  @TempDir Path folder;

  @Test
  void theFeatureHashNeverChanges() {
    assertThat(FeatureHash.extend(FeatureHash.prefix("city"), "Oslo"))
        .isEqualTo(0x1FABD4260B73CE62L);
    assertThat(FeatureHash.extend(FeatureHash.prefix("city"), "São Paulo"))
        .isEqualTo(0x59042BFAA7DAAC46L);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        HEADER + BODY,
        "city;age;clicked;shop\r\nSão Paulo;39;1;12\r\nOslo;;0;7",
        "city\tage\tclicked\tshop\rSão Paulo\t39\t1\t12\rOslo\t\t0\t7\r",
        "\uFEFFCity , AGE,Clicked,Shop\n São Paulo , 39, TRUE, 12\nOslo, ,no,7\n",
        "\"city\", \"age\",clicked,shop\n \"São Paulo\" ,\"39\",1,12\nOslo,\"\",0,7\n",
        "shop,clicked,age,city\n12,1,39,São Paulo\n７,0,,Oslo\n",
        HEADER + "Sa\u0303o\u00A0Paulo,3.9e+01,1.0,12.0\nOslo,n/a,0,7e+00\n",
        "Clicks in May\n\n" + HEADER + "\n  \n" + BODY + ",,,\n\n",
        "Clicks in May,,,\nExported,today\n,user,,\n" + HEADER + BODY,
        "city\tage\tclicked\tshop\n\"São Paulo\"\t39\t1\t12\nOslo\t\t\"0\"\t7\n",
        "city::age::clicked::shop\nSão Paulo::39::1::12\n\"Oslo\"::::0::7\n",
        "city age clicked shop\n\"São Paulo\"   39 1 12 \n  Oslo \"\" 0\t7\n",
        "city;age;clicked;shop\nSão Paulo;39,0;1,0;12\nOslo;;0,0;7\n",
        "sep=;\ncity;age;clicked;shop\nSão Paulo;39;1;12\nOslo;;0;7\n",
        "city,age,clicked,shop,\nSão Paulo,39,1,12,\nOslo,,0,7,\n",
        ",city,age,clicked,shop\n0,São Paulo,39,1,12\n1,Oslo,,0,7\n"
      })
  void everySpellingGivesTheSameRows(String text) throws IOException {
    assertThat(Read.rows(Read.write(folder, "a.CSV", text), NAMED)).isEqualTo(ROWS);
  }

  static Stream<Arguments> badRows() {
    return Stream.of(
        arguments("Rome,3,1", "3 cells, not 4"),
        arguments("Rome,3,1,2,9", "5 cells, not 4"),
        arguments("Rome,about 3,1,2", "column age holds 'about 3'"),
        arguments("Rome,\"3,5\",1,2", "column age holds '3,5'"),
        arguments("Rome,1e999,1,2", "not a finite number"),
        arguments("Rome,3,,2", "the label is empty"),
        arguments("Rome,3,maybe,2", "'maybe' is none of"),
        arguments(HEADER.strip(), "repeats the header"));
  }

  @ParameterizedTest
  @MethodSource("badRows")
  void aBadRowIsNamedOrSkippedAndCounted(String line, String cause) throws IOException {
    Path file = Read.write(folder, "a.csv", HEADER + BODY + line + "\n");
    assertThatThrownBy(() -> Read.open(file, NAMED))
        .isInstanceOf(PsException.Invalid.class)
        .hasMessageContainingAll(file + ", line 4: ", cause);
    try (Dataset data = skipping(file, NAMED)) {
      assertThat(Read.rows(data)).isEqualTo(ROWS);
      assertThat(data.summary().badRows()).isEqualTo(1);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"Rome,3,1,\"2\n", "\"Ro\"me,3,1,2\n", "\"Rome,3,1,2\nBern,3,1,2\"\n"})
  void aBrokenQuoteIsNeverSkippedSinceItHidesOtherRows(String broken) throws IOException {
    Path file = Read.write(folder, "a.csv", HEADER + BODY + broken + BODY);
    assertThatThrownBy(() -> skipping(file, NAMED)).hasMessageContainingAll("line 4: ", "quote");
  }

  @Test
  void quotedLineBreaksSurviveEveryCutIntoChunksAndBlocks() throws IOException {
    String pair = "\"a\n\"\"b\"\",\n\",1,1,5\" disk\nOslo,,0,7\n";
    List<Row> rows = Read.rows(Read.write(folder, "a.csv", HEADER + pair.repeat(30_000)), NAMED);
    assertThat(rows).hasSize(60_000);
    assertThat(rows.stream().distinct())
        .containsExactly(row(1, "city=a\n\"b\",", "age=1", "shop=5\" disk"), ROWS.get(1));
  }

  @Test
  void textThatIsNotUtf8IsRefused() throws IOException {
    Path file = Files.writeString(folder.resolve("a.csv"), HEADER + BODY, ISO_8859_1);
    assertThatThrownBy(() -> Read.open(file, NAMED)).hasMessageContainingAll("line 2", "UTF-8");
  }

  @ParameterizedTest
  @CsvSource({"-7,-7", "-0,0", "2,2", "2.5,b0", "3,b1", "1e6,b190", "0.12345,0.12"})
  void modelsOfVersionOneKeepTheirLogarithmicBuckets(String number, String bucket)
      throws IOException {
    Path file = Read.write(folder, "a.csv", HEADER + "," + number + ",1,\n" + BODY);
    assertThat(Read.rows(file, NAMED).get(0)).isEqualTo(row(1, "age=" + bucket));
  }

  @Test
  void hexadecimalIdsAreNotTakenForNumbers() throws IOException {
    Path file = Read.write(folder, "a.csv", HEADER + "007,,1,68e12\n" + BODY);
    assertThat(Read.rows(file, NAMED).get(0)).isEqualTo(row(1, "city=007", "shop=68e12"));
  }

  @Test
  void wrongColumnFlagsListTheColumns() throws IOException {
    Path file = Read.write(folder, "a.csv", HEADER + BODY);
    assertThatThrownBy(() -> Read.open(file, options(true, "click", List.of(), "age")))
        .hasMessageContainingAll("--label", "'click'", "'city', 'age', 'clicked', 'shop'");
    assertThatThrownBy(() -> Read.open(file, options(true, "3", List.of(), "5")))
        .hasMessageContainingAll("--numeric", "'5'");
    assertThatThrownBy(() -> Read.open(Read.write(folder, "a.data", "1 3:1\n0 4:1\n"), NAMED))
        .hasMessageContaining("--format csv");
  }

  @ParameterizedTest
  @CsvSource({"1, 0, (points), is no number", "won, lost, N/A, missing value"})
  void oneNamedClassDoesNotSweepStrayLabelsIntoTheOther(
      String good, String other, String stray, String cause) throws IOException {
    Path file = Read.write(folder, "a.csv", "3,%s\n4,%s\n5,%s\n".formatted(good, other, stray));
    assertThatThrownBy(() -> Read.open(file, options(false, "2", List.of(good), "1")))
        .hasMessageContainingAll("line 3", cause);
  }

  @Test
  void criteoRefusesThousandsPoints() throws IOException {
    Path file = Read.write(folder, "day", "1\t2.033" + "\t".repeat(38) + "\n");
    assertThatThrownBy(() -> Read.open(file, ReadOptions.of(Format.CRITEO)))
        .hasMessageContaining("line 1: in column 2, '2.033' may be");
  }

  @Test
  void aForgottenNoHeaderFlagIsNoticed() throws IOException {
    Path file = Read.write(folder, "a.csv", BODY + BODY);
    assertThatThrownBy(() -> Read.open(file, options(true, "3", List.of(), "2")))
        .hasMessageContainingAll("line 1", "--no-header");
  }

  @Test
  void aTestFileWithOtherLabelsListsThemAndMentionsItsTitle() throws IOException {
    ReadOptions options = options(false, "2", List.of(">50K"), "1");
    Path test = Read.write(folder, "test", "|1x3 Cross validator\n3, >50K.\n4, <=50K.\n");
    List<String> notes = new ArrayList<>();
    try (Dataset train = Read.open(Read.write(folder, "a.csv", "3, >50K\n4, <=50K\n"), options)) {
      assertThatThrownBy(() -> train.openTest(List.of(test), notes::add))
          .hasMessageContainingAll("no positive row", "'>50K.' (1", "'<=50K.' (1");
    }
    assertThat(notes).singleElement().asString().contains("line 1", "Cross validator");
  }

  @Test
  void aFileToScoreIsMatchedByNameAndNeedsNoLabel() throws IOException {
    try (Dataset train = Read.open(Read.write(folder, "a.csv", HEADER + BODY), NAMED)) {
      assertThat(toScore(train, "id;Shop;age;city\n1;7;;Oslo\n")).containsExactly(ROWS.get(1));
      assertThatThrownBy(() -> toScore(train, "shop,age\n7,3\n"))
          .hasMessageContaining("no column 'city'");
    }
  }

  @Test
  void withoutAHeaderTheLabelsColumnMayBeLeftOut() throws IOException {
    ReadOptions options = options(false, "3", List.of(), "2");
    try (Dataset train = Read.open(Read.write(folder, "a.csv", BODY), options)) {
      Row expected = row(0, "1=Oslo", "2=1", "4=7");
      assertThat(toScore(train, "Oslo,1,7\n")).containsExactly(expected);
      assertThat(toScore(train, "Oslo,1,?,7\n")).containsExactly(expected);
      assertThatThrownBy(() -> toScore(train, "Oslo,1\n")).hasMessageContaining("2 cells, not 4");
    }
  }

  @Test
  void criteoIsAHeaderlessTableWithThirteenNumbers() throws IOException {
    StringWriter clicks = new StringWriter();
    ClickLog.write(clicks, 200, 1);
    Path file = Read.write(folder, "day.tsv", clicks.toString());
    assertThat(Read.rows(file, ReadOptions.of(Format.CRITEO)))
        .hasSize(200)
        .isEqualTo(Read.rows(file, options(false, "1", List.of(), "2-14")));
  }

  @Test
  void criteoLinesThatAreNotPlainGiveWhatATableWould() throws IOException {
    StringWriter clicks = new StringWriter();
    ClickLog.write(clicks, 400, 1);
    List<String> oddities =
        List.of("-", " ", "+", "e+1", "é", "\t", "\r", "\n", "x", "0", "12345678901234567890");
    Random random = new Random(2);
    StringBuilder text = new StringBuilder(clicks.toString());
    for (int change = 0; change < 300; change++) {
      text.insert(random.nextInt(text.length()), oddities.get(random.nextInt(oddities.size())));
    }
    Path file = Read.write(folder, "day.tsv", clicks + text.toString().strip());
    try (Dataset criteo = skipping(file, ReadOptions.of(Format.CRITEO));
        Dataset table = skipping(file, options(false, "1", List.of(), "2-14"))) {
      assertThat(criteo.summary()).isEqualTo(table.summary());
      assertThat(criteo.summary().badRows()).isPositive();
      assertThat(Read.rows(criteo)).isEqualTo(Read.rows(table));
    }
  }

  private List<Row> toScore(Dataset train, String text) throws IOException {
    try (Dataset data = Read.toScore(train, ReadHints.NONE, Read.write(folder, "input", text))) {
      return Read.rows(data);
    }
  }

  private static Dataset skipping(Path file, ReadOptions options) {
    return Dataset.open(List.of(file), options, ReadMode.SKIPPING_BAD_ROWS, note -> {});
  }

  private static ReadOptions options(
      boolean header, String label, List<String> positive, String numeric) {
    ReadOptions options = new ReadOptions();
    options.header = header;
    options.label = label;
    options.positive = positive;
    options.numeric = List.of(numeric);
    return options;
  }
}
