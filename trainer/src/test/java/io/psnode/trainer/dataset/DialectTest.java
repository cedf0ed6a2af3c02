package io.psnode.trainer.dataset;

import static io.psnode.trainer.dataset.Read.row;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.trainer.feature.Format;
import io.psnode.trainer.feature.NumberStyle;
import io.psnode.trainer.format.ReadHints;
import io.psnode.trainer.format.ReadOptions;
import io.psnode.trainer.source.Quoting;
import io.psnode.trainer.synthetic.ClickLog;
import java.io.IOException;
import java.io.StringWriter;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tables as other programs and countries write them: read rightly, or refused with the cause. */
class DialectTest {
  @TempDir Path folder;
  private final ReadOptions options = new ReadOptions();

  @ParameterizedTest
  @ValueSource(
      strings = {
        "1::1193::4.5::978300760\n2::7::3::978300761\n",
        "1 1193 4.5 978300760\n2 7 3 978300761\n",
        "   1  1193  4.5 0\n   2     7    3 0\n",
        "1\t1193\t4.5\n2\t7\t3\n",
        "1;1193;4,5\n2;7;3,0\n"
      })
  void ratingsWithAnySeparator(String text) throws IOException {
    options.regression = true;
    options.userAndItem = true;
    options.header = false;
    assertThat(Read.rows(Read.write(folder, "ratings.dat", text), options))
        .containsExactly(row(4.5f, "1=1", "2=1193"), row(3, "1=2", "2=7"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"\t", ","})
  void twoStrayQuotesDoNotSwallowTheRowsBetweenThem(String separator) throws IOException {
    Path file =
        write("label,title,shop\n1,\"big sale,a\n0,radio,b\n1,tv 40\",c\n".replace(",", separator));
    assertThatThrownBy(() -> Read.open(file, options))
        .hasMessageContainingAll("line 2", "line 4", "--quotes none");
    options.hints = ReadHints.NONE.with(Quoting.NONE);
    assertThat(Read.rows(file, options))
        .containsExactly(
            row(1, "title=\"big sale", "shop=a"),
            row(0, "title=radio", "shop=b"),
            row(1, "title=tv 40\"", "shop=c"));
  }

  @Test
  void aTextOfSeveralLinesIsStillOneCell() throws IOException {
    assertThat(Read.rows(write("label,text\n1,\"good\nwell, mostly\"\n0,bad\n"), options))
        .containsExactly(row(1, "text=good\nwell, mostly"), row(0, "text=bad"));
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 100_000})
  void sparksEscapesAreReadWhereverTheFirstOneIs(int plainRows) throws IOException {
    String escaped = "1,\"tv 40\\\"\"\n1,\"{\\\"a\\\",\\\"b\\\"}\"\n1,\"a,\\\\\"\n";
    List<Read.Row> rows =
        Read.rows(write("label,text\n" + "0,x\n".repeat(plainRows) + escaped), options);
    assertThat(rows.subList(plainRows, rows.size()))
        .containsExactly(row(1, "text=tv 40\""), row(1, "text={\"a\",\"b\"}"), row(1, "text=a,\\"));
  }

  @Test
  void aBackslashBeforeAClosingQuoteIsText() throws IOException {
    assertThat(Read.rows(write("label,path\n1,\"C:\\\"\n0,\"D:\\\"\n"), options))
        .containsExactly(row(1, "path=C:\\"), row(0, "path=D:\\"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "12,5 | 1,234 | 1.234",
        "12,5 | 1.234,5 | 1234.5",
        "12.5 | 1.234 | 1.234",
        "7 | -0,5e1 | -5",
        "12.5 | 1,234.5 | 1234.5"
      })
  void theOtherNumbersShowTheDecimalMark(String other, String cell, String value)
      throws IOException {
    options.numeric = List.of("price");
    assertThat(Read.exactRows(write("label;price\n0;" + other + "\n1;" + cell), options))
        .endsWith(row(1, "price#" + value));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "7 | 1,234 | 1234 | 1.234",
        "7 | 1.234 | 1.234 | 1234",
        "12,5 | 1.234 | 1.234 | 1234"
      })
  void aNumberWithTwoMeaningsNeedsTheFlag(String other, String cell, String byPoint, String byComma)
      throws IOException {
    options.numeric = List.of("price");
    Path file = write("label;price\n0;" + other + "\n1;" + cell);
    assertThatThrownBy(() -> Read.open(file, options))
        .hasMessageContainingAll("line 3", cell, "--decimal");
    options.hints = new ReadHints(null, NumberStyle.Mark.COMMA, null);
    assertThat(Read.exactRows(file, options)).endsWith(row(1, "price#" + byComma));
    options.hints = new ReadHints(null, NumberStyle.Mark.POINT, null);
    assertThat(Read.exactRows(write("label;price\n0;7\n1;" + cell), options))
        .endsWith(row(1, "price#" + byPoint));
  }

  @Test
  void columnsOfFractionsAreNumericUnlessTheUserListsColumns() throws IOException {
    Path file = write("label,price,id,code\n1,0.5,7.0,1.5\n0,NA,8.0,V5\n");
    assertThat(Read.exactRows(file, options).get(0))
        .isEqualTo(row(1, "price#0.5", "id=7", "code=1.5"));
    options.categorical = List.of("price");
    assertThat(Read.exactRows(file, options).get(0))
        .isEqualTo(row(1, "price=0.5", "id=7", "code=1.5"));
  }

  @Test
  void groupedDigitsAndAStrayWordDoNotMakeAColumnOfFractionsCategories() throws IOException {
    Path file = write("label,price\n" + "1,\"1,234.5\"\n".repeat(10) + "0,inf\n");
    assertThat(Read.exactRows(file, options))
        .startsWith(row(1, "price#1234.5"))
        .endsWith(row(0, "price=inf"));
  }

  @Test
  void aCellMayHoldSeveralValues() throws IOException {
    options.multi = List.of("Genres", "tags:·");
    assertThat(
            Read.rows(
                write("label,genres,tags,title\n1,Comedy| Drama|,a·b,x|y\n0,Drama,,z\n"), options))
        .containsExactly(
            row(1, "genres=Comedy", "genres=Drama", "tags=a", "tags=b", "title=x|y"),
            row(0, "genres=Drama", "title=z"));
  }

  @Test
  void weightsAreNoFeatureAndOnlyTrainingNeedsThem() throws IOException {
    options.weight = "n";
    try (Dataset data = Read.open(write("label,city,n\n1,a,3\n0,b,1\n"), options);
        Dataset test =
            data.openTest(
                List.of(Read.write(folder, "test", "label,city\n1,a\n0,b\n")), note -> {})) {
      assertThat(data.summary().meanLabel()).isEqualTo(0.75);
      assertThat(Read.rows(data)).isEqualTo(Read.rows(test));
    }
    assertThatThrownBy(() -> Read.open(write("label,city,n\n1,a,-3\n"), options))
        .hasMessageContaining("line 2: the weight '-3'");
  }

  @Test
  void criteoMayHaveAHeaderCommasAndAnIdColumn() throws IOException {
    StringWriter clicks = new StringWriter();
    ClickLog.write(clicks, 50, 1);
    String names =
        IntStream.range(1, 40)
            .mapToObj(at -> at <= 13 ? "I" + at : "C" + (at - 13))
            .collect(Collectors.joining("\t", "Label\t", "\n"));
    String numbers =
        IntStream.range(0, 40)
            .mapToObj(Integer::toString)
            .collect(Collectors.joining("\t", "", "\n"));
    options.format = Format.CRITEO;
    List<Read.Row> plain = Read.rows(write(clicks.toString()), options);
    for (String text :
        List.of(
            names + clicks,
            names.replace("I", "count_") + clicks,
            numbers + clicks,
            ("Id\t" + names + clicks.toString().replaceAll("(?m)^", "9\t")).replace('\t', ','))) {
      assertThat(Read.rows(write(text), options)).isEqualTo(plain);
    }
  }

  @Test
  void noEmptyRowShiftsAScoreUnseen() throws IOException {
    try (Dataset train = Read.open(write("a,b,label\nx,y,1\nz,w,0\n"), options)) {
      Path padded = Read.write(folder, "padded", "a,b\nx,y\n\nz,w\n,\n,\n");
      try (Dataset input = Read.toScore(train, ReadHints.NONE, padded)) {
        assertThat(input.rows()).isEqualTo(2);
      }
      assertThatThrownBy(() -> Read.toScore(train, ReadHints.NONE, padded, padded))
          .hasMessageContainingAll("line 5", "--empty-rows");
      Path first = Read.write(folder, "first", "a,b\n\"\",\nz,w\n");
      assertThatThrownBy(() -> Read.toScore(train, ReadHints.NONE, first))
          .hasMessageContaining("line 2");
      try (Dataset input =
          Read.toScore(train, new ReadHints(null, null, ReadHints.EmptyRows.SCORE), first)) {
        assertThat(Read.rows(input)).containsExactly(row(0), row(0, "a=z", "b=w"));
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {",\nz,w\n", "x,\nz,w\n"})
  void withoutAHeaderAFirstRowIsNotTakenForATitleUnseen(String text) throws IOException {
    options.header = false;
    options.label = "3";
    try (Dataset train = Read.open(write("x,y,1\nz,w,0\n"), options)) {
      Path file = Read.write(folder, "input", text);
      assertThatThrownBy(() -> Read.toScore(train, ReadHints.NONE, file))
          .hasMessageContainingAll("line 1", "--empty-rows");
      try (Dataset input =
          Read.toScore(train, new ReadHints(null, null, ReadHints.EmptyRows.SCORE), file)) {
        assertThat(input.rows()).isEqualTo(2);
      }
    }
  }

  @Test
  void aLoneColumnIsNotPartedAtItsSpacesOrCommas() throws IOException {
    try (Dataset train = Read.open(write("city,label\nx,1\nz,0\n"), options);
        Dataset input =
            Read.toScore(
                train,
                ReadHints.NONE,
                Read.write(folder, "input", "city\nNew York\nParis, TX\n"))) {
      assertThat(Read.rows(input))
          .containsExactly(row(0, "city=New York"), row(0, "city=Paris, TX"));
    }
  }

  private Path write(String text) throws IOException {
    return Read.write(folder, "table", text);
  }
}
