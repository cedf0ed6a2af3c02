package io.psnode.api.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import java.time.Duration;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class VocabularyTest {
  @Test
  void theKeyHashAndDefaultSeedAreThePublishedFunctions() {
    assertThat(Keys.hash(0)).isEqualTo(0xE220A8397B1DCDAFL);
    assertThat(Keys.seedOf("a")).isEqualTo(0xAF63DC4C8601EC8CL);
  }

  @ParameterizedTest
  @ValueSource(longs = {1, 32, 1000, 1L << 32, -1})
  void stridedKeysSpreadEvenly(long stride) {
    int[] counts = new int[32];
    for (long i = 0; i < 320_000; i++) {
      counts[Keys.shardOf(i * stride, counts.length)]++;
    }
    assertThat(Arrays.stream(counts).boxed()).allMatch(count -> Math.abs(count - 10_000) < 500);
  }

  @ParameterizedTest
  @ValueSource(ints = {Section.FLOAT16, Section.BFLOAT16})
  void halfFloatsRoundToTheNearestAndTiesToEven(int element) {
    for (short bits = 0; Float.isFinite(HalfFloats.widen(element, (short) (bits + 1))); bits++) {
      float low = HalfFloats.widen(element, bits);
      float middle = low + (HalfFloats.widen(element, (short) (bits + 1)) - low) / 2;
      assertThat(HalfFloats.narrow(element, -low)).isEqualTo((short) (bits | 0x8000));
      assertThat(HalfFloats.narrow(element, Math.nextDown(middle))).isEqualTo(bits);
      assertThat(HalfFloats.narrow(element, middle)).isEqualTo((short) (bits + bits % 2));
    }
  }

  @Test
  void aSpecSurvivesItsWireForm() {
    TableSpec spec =
        TableSpec.sparse("users", 8)
            .optimizer(Optimizer.sgd(0.1).momentum(0.9).nesterov())
            .seed(-3)
            .admitAfter(2)
            .expireAfter(Duration.ofHours(1))
            .maxRows(9)
            .whenFull(TableSpec.WhenFull.EVICT);

    assertThat(TableDef.of(spec).toSpec()).usingRecursiveComparison().isEqualTo(spec);
  }

  @Test
  void anOversizedTensorIsRefusedWithTheLimit() {
    assertThatThrownBy(() -> TableSpec.dense("w", 65_536, 65_537))
        .isInstanceOf(PsException.Invalid.class)
        .hasMessageContaining("2000000000");
    assertThatThrownBy(() -> TableSpec.dense("w", 1L << 32, 1L << 32))
        .isInstanceOf(PsException.Invalid.class);
  }

  @Test
  void aNameCannotForgeALogLine() {
    assertThatThrownBy(() -> TableSpec.sparse("a\nWARN b", 1))
        .hasMessageContaining("control characters");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"", "host", ":1", "host:0", "host:65536", "host:x", "http://host:1", "::1:80"})
  void aMistypedAddressIsNamed(String text) {
    assertThatThrownBy(() -> HostPort.parse(text)).hasMessageContaining("'" + text + "'");
  }

  @Test
  void addressesMayHaveSpacesAndBrackets() {
    assertThat(HostPort.parseList("a:01, [::1]:2"))
        .containsExactly(new HostPort("a", 1), new HostPort("::1", 2));
  }
}
