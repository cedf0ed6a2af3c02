package io.psnode.serving.source;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.client.Change;
import io.psnode.serving.model.ModelVersion;
import io.psnode.serving.model.ServedModel;
import io.psnode.serving.model.ServedTable;
import io.psnode.serving.table.WeightType;
import io.psnode.shards.memory.Arena;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** What readers see, after each step of what a cluster may do. */
class TableMirrorTest {
  private static final long SECOND = 1_000_000_000;

  private final Arena arena = new Arena(1 << 20);
  private final ServedModel model = new ServedModel("default");
  private TableMirror mirror = new TableMirror("first", model, arena, WeightType.FLOAT32);
  private Map<String, Long> rowCounts = Map.of();
  private long now;

  private static TableDef def(int id, String name) {
    return TableDef.of(TableSpec.sparse(name, 1)).withId(id);
  }

  private void list(TableDef... tables) {
    mirror.list(List.of(tables), rowCounts, now);
    mirror.publishIfWhole();
  }

  private FollowedTable table(int id) {
    return mirror.tables().stream().filter(each -> each.def.id() == id).findAny().orElseThrow();
  }

  private void change(int id, boolean reset, boolean caughtUp, long... keys) {
    table(id).asking(now);
    table(id).accept(new Change(keys, new float[keys.length], new long[0], "", reset, caughtUp));
    mirror.publishIfWhole();
  }

  private void load(int id, long... keys) {
    change(id, true, true, keys);
    change(id, false, true);
  }

  private String shown() {
    Map<String, String> keys = new TreeMap<>();
    try (ModelVersion version = model.acquire()) {
      for (ServedTable table : version.tables()) {
        long[] all = table.rows().scan(0, 100).keys();
        keys.put(table.def().name(), Arrays.stream(all).sorted().boxed().toList().toString());
      }
    }
    return keys.toString();
  }

  private void assertRefused(int id, ErrorCode code) {
    try (ModelVersion version = model.acquire()) {
      assertThatThrownBy(() -> version.withId(id))
          .isInstanceOfSatisfying(Refusal.class, it -> assertThat(it.code()).isEqualTo(code));
    }
  }

  @Test
  void isReadyOnlyOnceEveryTableHasCaughtUpAfterItsSnapshot() {
    list(def(1, "a"), def(2, "b"));
    load(1, 1);
    change(2, true, true, 2);
    assertThat(model.ready()).isFalse();

    change(2, false, true, 3);

    assertThat(shown()).isEqualTo("{a=[1], b=[2, 3]}");
  }

  @Test
  void aRestoreSwitchesAllItsTablesAtOnceAndFreesTheOldOnes() {
    list(def(1, "a"), def(2, "b"));
    load(1, 1);
    load(2, 2);
    long bytes = arena.used();

    list(def(3, "a"), def(4, "b"));
    load(3, 30);
    change(4, true, false, 40);
    assertThat(shown()).isEqualTo("{a=[1], b=[2]}");
    assertRefused(3, ErrorCode.RETRY);

    // A second restore, in the middle of the first one's snapshot.
    list(def(5, "a"), def(6, "b"));
    load(5, 50);
    assertThat(shown()).isEqualTo("{a=[1], b=[2]}");
    try (ModelVersion held = model.acquire()) {
      load(6, 60);
      assertThat(held.named("a").rows().scan(0, 9).keys()).containsExactly(1);
    }
    assertThat(shown()).isEqualTo("{a=[50], b=[60]}");
    assertRefused(1, ErrorCode.ROLLED_BACK);
    assertRefused(7, ErrorCode.RETRY);
    assertThat(arena.used()).isEqualTo(bytes);
  }

  @Test
  void aDroppedTableGoesAtOnceAndARecreatedOneWhenItIsWhole() {
    list(def(1, "a"), def(2, "b"));
    load(1, 1);
    load(2, 2);

    list(def(3, "a"));
    assertThat(shown()).isEqualTo("{a=[1]}");
    load(3, 30);
    assertThat(shown()).isEqualTo("{a=[30]}");
  }

  @Test
  void aHandleFollowsItsTableThroughARenameAndARestore() {
    list(def(1, "a"));
    load(1, 1);
    list(def(1, "b"), def(2, "a"));
    load(2, 2);
    assertThat(shown()).isEqualTo("{a=[2], b=[1]}");

    list(def(2, "a"), def(3, "b"));
    load(3, 3);

    try (ModelVersion version = model.acquire()) {
      assertThat(version.reopen("a", 1).def().id()).isEqualTo(3);
      assertThat(version.reopen("a", 0).def().id()).isEqualTo(2);
    }
  }

  @Test
  void aCursorThatIsTooOldKeepsTheRowsUntilTheSnapshotHasEnded() {
    list(def(1, "a"));
    load(1, 1, 2, 3);

    change(1, true, false, 1, 4);
    assertThat(shown()).isEqualTo("{a=[1, 2, 3, 4]}");
    // The snapshot itself starts again, and by then key 1 is gone too.
    change(1, true, false, 4);
    change(1, false, true, 3);

    assertThat(shown()).isEqualTo("{a=[3, 4]}");
  }

  @Test
  void theLagIsThatOfTheOldestRoundOrList() {
    list(def(1, "a"), def(2, "b"));
    load(1);
    load(2);
    now = 5 * SECOND;
    mirror.confirmList(now);
    change(1, false, true);
    assertThat(model.lagMillis(now)).isEqualTo(5_000);

    change(2, false, false, 7);
    now = 7 * SECOND;
    change(2, false, true);
    assertThat(model.lagMillis(now)).isEqualTo(2_000);
  }

  @Test
  void anotherClustersTablesOfTheSameIdsAreNotTakenForTheOldOnes() {
    list(def(1, "a"));
    load(1, 1);
    mirror.close();
    mirror = new TableMirror("second", model, arena, WeightType.FLOAT32);

    list(def(1, "b"), def(2, "a"));
    load(1, 10);
    assertThat(shown()).isEqualTo("{a=[1]}");
    load(2, 20);

    assertThat(shown()).isEqualTo("{a=[20], b=[10]}");
    assertThat(model.identity()).isEqualTo("second");
  }

  @Test
  void aRestoreThatDoesNotFitLeavesTheOldTableAndNamesBothSizes() {
    list(def(1, "a"));
    load(1, 1);
    rowCounts = Map.of("a", 1_000_000L);

    list(def(2, "a"));

    assertThat(table(2).isRead()).isFalse();
    assertThat(mirror.shortage()).hasMessageContainingAll("about 28.1 MiB", "--memory is 1.0 MiB");
    assertThat(shown()).isEqualTo("{a=[1]}");
  }

  @Test
  void aTableThatOutgrowsTheMemoryLagsAndIsLoadedAgainOnceItFits() {
    list(def(1, "a"));
    load(1, 1);
    now = SECOND;
    mirror.confirmList(now);
    change(1, false, true, LongStream.range(0, 60_000).toArray());
    assertThat(mirror.lacksRows()).isTrue();
    assertThat(model.lagMillis(now)).isEqualTo(1_000);

    now += TableMirror.RELOAD_NANOS;
    rowCounts = Map.of("a", 2L);
    list(def(1, "a"));
    assertThat(table(1).cursor).isNull();
    load(1, 1, 2);

    assertThat(shown()).isEqualTo("{a=[1, 2]}");
    assertThat(model.lagMillis(now)).isZero();
  }
}
