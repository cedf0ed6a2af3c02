package io.psnode.shards.checkpoint.format;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.groups.TornStep;
import io.psnode.shards.optimizer.InitialValues;
import io.psnode.shards.table.TableMark;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * What a checkpoint holds. A stored format: fields may be added, and none may change.
 *
 * @param id random, so that an increment cannot mistake another checkpoint for its base
 * @param sequence orders the checkpoints of a folder, whatever the clocks say
 * @param allTables false if the caller picked tables
 * @param blob Base64
 * @param clusterId of the cluster that saved it, within which its table ids and ticks have meaning
 */
public record Manifest(
    Versions versions,
    long id,
    String name,
    String kind,
    long sequence,
    long createdMillis,
    @Nullable Base base,
    boolean allTables,
    String blob,
    List<TableDef> tables,
    Training training,
    List<Part> shards,
    @Nullable String clusterId) {
  public static final String NAMED = "named";
  public static final String AUTOMATIC = "automatic";

  /** What a downed server of the first release left. It is restored only by name. */
  public static final String RESCUE = "rescue";

  /** The versions of everything that the files depend on. */
  public record Versions(int format, int keyHash, int initializers) {
    public static final Versions CURRENT =
        new Versions(1, Keys.HASH_VERSION, InitialValues.VERSION);
  }

  public record Base(String name, long id) {}

  /**
   * Where training stood: the next step of each sync group, and the data queues.
   *
   * @param tornSteps absent if there are none
   */
  public record Training(
      Map<String, Long> groupSteps, List<SavedQueue> queues, @Nullable List<TornStep> tornSteps) {
    public Training(Map<String, Long> groupSteps, List<SavedQueue> queues) {
      this(groupSteps, queues, null);
    }
  }

  /** A data queue: tickets from {@code next} on, and those in {@code open}, are still to do. */
  public record SavedQueue(
      String group,
      String name,
      String source,
      int splits,
      int epochs,
      long next,
      List<Long> open) {}

  /**
   * One shard's file.
   *
   * @param checksum of the checksums of its blocks
   * @param rows how many the file holds
   * @param storeId the copy that was cut, or {@link #UNCOMMITTED}
   */
  public record Part(
      long bytes, long checksum, long rows, long cutMillis, long storeId, List<TableMark> tables) {
    /**
     * The cut has writes that a failover or a restart may undo. Their ticks would then go to other
     * writes, so the marks cannot tell what has changed since.
     */
    public static final long UNCOMMITTED = 0;

    public @Nullable TableMark markOf(int tableId) {
      return tables.stream().filter(mark -> mark.tableId() == tableId).findAny().orElse(null);
    }
  }

  /** Whether a new cluster may restore it unasked. */
  public boolean resumable() {
    return allTables && !kind.equals(RESCUE);
  }

  /** How many rows each table has, by its id, whether or not they changed since the base. */
  public Map<Integer, Long> rowsByTable() {
    Map<Integer, Long> rows = new HashMap<>();
    shards.forEach(
        part -> part.tables().forEach(mark -> rows.merge(mark.tableId(), mark.rows(), Long::sum)));
    return rows;
  }

  public long rows() {
    return shards.stream().mapToLong(Part::rows).sum();
  }

  public long bytes() {
    return shards.stream().mapToLong(Part::bytes).sum();
  }

  /** The tables with these names, or all if there are none. */
  public List<TableDef> pick(List<String> names) {
    return pick(tables, names, "checkpoint " + name);
  }

  public static List<TableDef> pick(List<TableDef> tables, List<String> names, String owner) {
    Set<String> known = tables.stream().map(TableDef::name).collect(Collectors.toSet());
    for (String wanted : names) {
      if (!known.contains(Limits.checkName("table", wanted))) {
        List<String> some = known.stream().sorted().limit(20).toList();
        throw ErrorCode.NOT_FOUND.refusal(owner + " has no table '" + wanted + "'; it has " + some);
      }
    }
    return tables.stream()
        .filter(table -> names.isEmpty() || names.contains(table.name()))
        .toList();
  }

  /** A checkpoint is known by its folder's name. One that was renamed is kept like a named one. */
  public Manifest foundAs(String folderName) {
    String keptKind = kind.equals(AUTOMATIC) && !folderName.equals(name) ? NAMED : kind;
    return new Manifest(
        versions,
        id,
        folderName,
        keptKind,
        sequence,
        createdMillis,
        base,
        allTables,
        blob,
        tables,
        training,
        shards,
        clusterId);
  }
}
