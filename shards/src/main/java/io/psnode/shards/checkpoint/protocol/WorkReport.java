package io.psnode.shards.checkpoint.protocol;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A worker's answer to a {@link WorkOrder}.
 *
 * @param run changes when the worker's process is restarted
 * @param bytes grows while the work makes progress
 * @param damage why the work failed, if a file is damaged. A refusal that has crossed to another
 *     node no longer tells damage from faults that may pass
 */
public record WorkReport(long run, long bytes, @Nullable Result result, @Nullable String damage) {
  /**
   * Of finished work.
   *
   * @param steps those of the shards' sync groups, by group id
   * @param cloneBytes what a copy of a clone will take, by shard
   */
  public record Result(
      List<Map<Integer, Long>> steps, @Nullable MemoryUse memory, Map<Integer, Long> cloneBytes) {
    public static final Result DONE = new Result(List.of(), null);

    public Result(List<Map<Integer, Long>> steps, @Nullable MemoryUse memory) {
      this(steps, memory, Map.of());
    }
  }

  /**
   * One server's memory, in bytes.
   *
   * @param replaced what its copies of the tables that a restore replaces take
   * @param replacedRows the bare rows of those tables, in the shards that it is primary of
   * @param canStage whether it has a data folder
   */
  public record MemoryUse(
      long budget, long used, long replaced, long replacedRows, boolean canStage) {}
}
