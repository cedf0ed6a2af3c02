package io.psnode.shards.shard;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The deduplication table, which makes writes exactly-once: the outcome of every write that its
 * client may still send again. A high-water mark would not do, as it would mistake a retry that a
 * later write overtook for a duplicate. Identical on every copy.
 */
final class WriteRecords {
  static final int MAX_CLIENTS = 8_192;

  /** A margin for comparing times that come from the clocks of different primaries. */
  private static final long CLOCK_SKEW_MILLIS = 60_000;

  private static final long NEVER = Long.MIN_VALUE;

  private final Map<Long, Client> clients = new HashMap<>();

  /** The last write of any client that was forgotten to make room. */
  private long forgottenMillis = NEVER;

  private Long lastClientId = 0L;

  private static final class Client {
    /** This client's writes from before this time may have been forgotten. */
    final long forgottenUntilMillis;

    long lastWriteMillis;
    long floor;
    long[] sequences = new long[2];
    ShardResult[] results = new ShardResult[2];
    int size;

    Client(long forgottenUntilMillis) {
      this.forgottenUntilMillis = forgottenUntilMillis;
    }

    void raiseFloor(long newFloor) {
      floor = Math.max(floor, newFloor);
      int below = position(floor);
      System.arraycopy(sequences, below, sequences, 0, size - below);
      System.arraycopy(results, below, results, 0, size - below);
      size -= below;
    }

    void add(long sequence, ShardResult result) {
      if (size == sequences.length) {
        sequences = Arrays.copyOf(sequences, 2 * size);
        results = Arrays.copyOf(results, 2 * size);
      }
      int at = position(sequence);
      System.arraycopy(sequences, at, sequences, at + 1, size - at);
      System.arraycopy(results, at, results, at + 1, size - at);
      sequences[at] = sequence;
      results[at] = result;
      size++;
    }

    int position(long sequence) {
      int found = Arrays.binarySearch(sequences, 0, size, sequence);
      return found >= 0 ? found : -found - 1;
    }
  }

  /** The answer to a write that must not be applied now; null for a new one. */
  @Nullable ShardResult earlierResult(Caller caller, long sequence, long nowMillis) {
    if (caller.floor() < 0 || sequence < 0 || sequence - caller.floor() >= Limits.MAX_OPEN_WRITES) {
      return ShardResult.refused(
          ErrorCode.INVALID,
          "write "
              + sequence
              + " is not within "
              + Limits.MAX_OPEN_WRITES
              + " of its floor "
              + caller.floor());
    }
    Client client = clients.get(boxed(caller.client()));
    int at = client == null ? 0 : client.position(sequence);
    if (client != null && at < client.size && client.sequences[at] == sequence) {
      return client.results[at];
    }
    long forgottenUntil = client == null ? forgottenMillis : client.forgottenUntilMillis;
    boolean mayBeForgotten =
        caller.ageMillis() > 0
            && nowMillis - caller.ageMillis() - CLOCK_SKEW_MILLIS <= forgottenUntil;
    if (mayBeForgotten || sequence < Math.max(caller.floor(), client == null ? 0 : client.floor)) {
      return ShardResult.refused(
          ErrorCode.TOO_OLD, "the shard no longer remembers whether it applied write " + sequence);
    }
    return null;
  }

  void record(long clientId, long sequence, long floor, ShardResult result, long nowMillis) {
    Client client = clients.get(boxed(clientId));
    if (client == null) {
      client = new Client(forgottenMillis);
      if (clients.size() >= MAX_CLIENTS) {
        forgetIdlest();
      }
      clients.put(clientId, client);
    }
    client.lastWriteMillis = nowMillis;
    client.raiseFloor(floor);
    client.add(sequence, result);
  }

  /** Each write looks its client up twice, and a new box each time would be garbage. */
  private Long boxed(long clientId) {
    if (lastClientId != clientId) {
      lastClientId = clientId;
    }
    return lastClientId;
  }

  private void forgetIdlest() {
    List<Map.Entry<Long, Client>> idlest =
        clients.entrySet().stream()
            .sorted(
                Comparator.comparingLong(
                        (Map.Entry<Long, Client> entry) -> entry.getValue().lastWriteMillis)
                    .thenComparing(Map.Entry::getKey))
            .limit(MAX_CLIENTS / 8)
            .toList();
    forgottenMillis =
        Math.max(forgottenMillis, idlest.get(idlest.size() - 1).getValue().lastWriteMillis);
    idlest.stream().map(Map.Entry::getKey).toList().forEach(clients::remove);
  }

  void writeTo(DataOutput out) throws IOException {
    out.writeLong(forgottenMillis);
    out.writeInt(clients.size());
    for (Map.Entry<Long, Client> entry : new TreeMap<>(clients).entrySet()) {
      Client client = entry.getValue();
      out.writeLong(entry.getKey());
      out.writeLong(client.forgottenUntilMillis);
      out.writeLong(client.lastWriteMillis);
      out.writeLong(client.floor);
      out.writeInt(client.size);
      for (int i = 0; i < client.size; i++) {
        out.writeLong(client.sequences[i]);
        client.results[i].writeTo(out);
      }
    }
  }

  void readFrom(DataInput in) throws IOException {
    forgottenMillis = in.readLong();
    for (int left = in.readInt(); left > 0; left--) {
      long id = in.readLong();
      Client client = new Client(in.readLong());
      client.lastWriteMillis = in.readLong();
      client.floor = in.readLong();
      for (int writes = in.readInt(); writes > 0; writes--) {
        client.add(in.readLong(), ShardResult.readFrom(in));
      }
      clients.put(id, client);
    }
  }
}
