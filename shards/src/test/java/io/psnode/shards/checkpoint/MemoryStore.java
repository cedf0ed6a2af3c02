package io.psnode.shards.checkpoint;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.SectionReader;
import io.psnode.shards.checkpoint.format.SectionWriter;
import io.psnode.shards.rows.Records;
import io.psnode.shards.table.TableMark;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** A store of checkpoints on the heap, for one thread. It keeps all that it is given. */
public final class MemoryStore implements CheckpointStore {
  /** One shard of one checkpoint. */
  public static final class SavedShard implements SectionWriter {
    private final List<byte[]> sections = new ArrayList<>();
    private Manifest.Part part;

    @Override
    public void append(ByteBuffer section) {
      byte[] bytes = new byte[section.limit()];
      section.get(0, bytes);
      sections.add(bytes);
    }

    @Override
    public void finish(long cutMillis, long storeId, List<TableMark> marks) {
      long bytes = sections.stream().mapToLong(section -> section.length).sum();
      part = new Manifest.Part(bytes, 0, 0, cutMillis, storeId, marks);
    }

    @Override
    public void close() {}

    public SectionReader read() {
      return new SectionReader() {
        private int next;

        @Override
        public ByteBuffer next() {
          return next == sections.size() ? null : Records.wrap(sections.get(next++).clone());
        }

        @Override
        public long position() {
          return next;
        }

        @Override
        public void close() {}
      };
    }
  }

  private final Map<Long, Map<Integer, SavedShard>> attempts = new HashMap<>();
  private final Map<String, Manifest> manifests = new LinkedHashMap<>();
  private final Map<String, Map<Integer, SavedShard>> published = new HashMap<>();

  @Override
  public CheckpointListing list() {
    return new CheckpointListing(List.copyOf(manifests.values()), List.of());
  }

  @Override
  public boolean exists(String name) {
    return manifests.containsKey(name);
  }

  @Override
  public Manifest read(String name) {
    if (!exists(name)) {
      throw ErrorCode.NOT_FOUND.refusal("there is no checkpoint " + name);
    }
    return manifests.get(name);
  }

  @Override
  public Chain chain(String name) {
    List<Manifest> links = new ArrayList<>(List.of(read(name)));
    while (links.get(0).base() != null) {
      links.add(0, read(links.get(0).base().name()));
    }
    return new Chain(
        links, (link, shard, position, buffers) -> published.get(link.name()).get(shard).read());
  }

  @Override
  public void remove(String name) {
    manifests.remove(name);
    published.remove(name);
  }

  @Override
  public void clear() {
    attempts.clear();
    manifests.clear();
    published.clear();
  }

  @Override
  public void discardAttempts() {
    attempts.clear();
  }

  @Override
  public void create(long attempt, String name) {
    attempts.put(attempt, new HashMap<>());
  }

  @Override
  public SectionWriter write(long attempt, int shard) {
    SavedShard file = new SavedShard();
    filesOf(attempt).put(shard, file);
    return file;
  }

  @Override
  public List<Manifest.Part> collectParts(long attempt, int shardCount) {
    return IntStream.range(0, shardCount)
        .mapToObj(shard -> filesOf(attempt).get(shard).part)
        .toList();
  }

  @Override
  public void publish(long attempt, Manifest manifest) {
    if (exists(manifest.name())) {
      throw ErrorCode.FAILED.refusal("cannot publish " + manifest.name() + ": it exists");
    }
    published.put(manifest.name(), filesOf(attempt));
    manifests.put(manifest.name(), manifest);
    discard(attempt);
  }

  @Override
  public void discard(long attempt) {
    attempts.remove(attempt);
  }

  @Override
  public void prune(int keep, List<Long> damaged) {}

  private Map<Integer, SavedShard> filesOf(long attempt) {
    if (!attempts.containsKey(attempt)) {
      throw ErrorCode.FAILED.refusal("the files of the attempt are gone");
    }
    return attempts.get(attempt);
  }
}
