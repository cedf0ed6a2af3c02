package io.psnode.shards.simulator;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.shards.checkpoint.CheckpointStore;
import io.psnode.shards.checkpoint.MemoryStore;
import io.psnode.shards.checkpoint.RestoreStaging;
import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.SectionReader;
import io.psnode.shards.checkpoint.format.SectionWriter;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.rows.Records;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongPredicate;

/** The shared store of a run with checkpoints, and what each machine has staged on its own disk. */
final class CheckpointStorage {
  /** Whether the store is out of reach, as a network file system can be. */
  boolean unreachable;

  boolean tornCloneAnnounced;

  /** For scenarios: how long orders of a kind take to leave their leader. */
  final Map<WorkOrder.Kind, Integer> orderDelayMillis = new HashMap<>();

  final Set<Long> orderedToCopy = new HashSet<>();

  /** The step of the sync group that the leader last heard a clone was cut at, by staged id. */
  final Map<Integer, Long> cloneSteps = new HashMap<>();

  private final MemoryStore store = new MemoryStore();
  private final Map<String, MemoryStore> stores =
      new LinkedHashMap<>(Map.of(Namespaces.DEFAULT, store));
  private final Map<Long, Staging> stagings = new HashMap<>();
  private long lastId;

  long takeId() {
    return ++lastId;
  }

  CheckpointStore store(String namespace) {
    if (unreachable) {
      throw ErrorCode.FAILED.refusal("the checkpoint folder cannot be read");
    }
    return stores.computeIfAbsent(namespace, fresh -> new MemoryStore());
  }

  List<String> namespaces() {
    store(Namespaces.DEFAULT);
    return List.copyOf(stores.keySet());
  }

  RestoreStaging stagingOf(long node) {
    return stagings.computeIfAbsent(node, id -> new Staging());
  }

  boolean hasStaged(long node) {
    return stagings.containsKey(node) && !stagings.get(node).files.isEmpty();
  }

  /** The first weight of each row that a checkpoint has of a table, read without the loader. */
  Map<Long, Float> rowsOf(String checkpoint, String table) {
    Chain chain = store.chain(checkpoint);
    int id = chain.last().pick(List.of(table)).get(0).id();
    Map<Long, Float> rows = new HashMap<>();
    for (int shard = 0; shard < chain.shardCount(); shard++) {
      for (int link = chain.firstLinkOf(shard, List.of(id)); link < chain.links().size(); link++) {
        SectionReader file = chain.open(link, shard, 0, null);
        for (ByteBuffer section; (section = file.next()) != null; ) {
          int count = Section.table(section, 0) == id ? Section.count(section, 0) : 0;
          for (int i = 0; i < count; i++) {
            int recordAt = Records.recordAt(i, count, Section.width(section, 0));
            rows.put(
                section.getLong(Records.keyAt(i)),
                section.getFloat(recordAt + Records.STAMP_BYTES));
          }
        }
      }
    }
    return rows;
  }

  private static final class Staging implements RestoreStaging {
    private final Map<Long, Map<String, MemoryStore.SavedShard>> files = new HashMap<>();
    private final Map<Long, Staged> finished = new HashMap<>();

    @Override
    public void create(long id, long bytes) {
      finished.remove(id);
      files.put(id, new HashMap<>());
    }

    @Override
    public SectionWriter write(long id, Manifest link, int savedShard) {
      return filesOf(id)
          .computeIfAbsent(link.name() + "/" + savedShard, name -> new MemoryStore.SavedShard());
    }

    @Override
    public void finish(long id, List<Manifest> links, Set<Integer> savedShards) {
      Chain chain =
          new Chain(
              links,
              (link, shard, position, buffers) ->
                  filesOf(id).get(link.name() + "/" + shard).read());
      finished.put(id, new Staged(chain, savedShards));
    }

    @Override
    public Staged find(long id) {
      return finished.get(id);
    }

    @Override
    public void discard(LongPredicate ids) {
      files.keySet().removeIf(ids::test);
      finished.keySet().removeIf(ids::test);
    }

    private Map<String, MemoryStore.SavedShard> filesOf(long id) {
      if (!files.containsKey(id)) {
        throw Refusal.damage("the staged files are gone");
      }
      return files.get(id);
    }
  }
}
