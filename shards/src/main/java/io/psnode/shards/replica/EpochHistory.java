package io.psnode.shards.replica;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Which epoch each of a copy's operations comes from, so that two copies can find where they part.
 */
final class EpochHistory {
  /** A copy that has missed more primaries than this gets a snapshot. */
  private static final int MAX_EPOCHS = 64;

  private record Start(int epoch, long index) {}

  private final List<Start> starts = new ArrayList<>();
  private long lastIndex;

  long lastIndex() {
    return lastIndex;
  }

  /** 0 for an empty copy. */
  int lastEpoch() {
    return starts.isEmpty() ? 0 : starts.get(starts.size() - 1).epoch();
  }

  /** Counts one more operation. */
  void append(int epoch) {
    lastIndex++;
    if (epoch != lastEpoch()) {
      starts.add(new Start(epoch, lastIndex));
    }
    if (starts.size() > MAX_EPOCHS) {
      starts.remove(0);
    }
  }

  /** No other copy is taken to share the operations so far. */
  void disown() {
    Start next = new Start(lastEpoch(), lastIndex + 1);
    starts.clear();
    starts.add(next);
  }

  /** The last operation that both copies hold; 0 if they are not known to share any. */
  long commonIndex(EpochHistory other) {
    for (int own = starts.size() - 1; own >= 0; own--) {
      for (int theirs = other.starts.size() - 1; theirs >= 0; theirs--) {
        Start one = starts.get(own);
        Start two = other.starts.get(theirs);
        long end = Math.min(endOf(own), other.endOf(theirs));
        if (one.epoch() == two.epoch() && end >= Math.max(one.index(), two.index())) {
          return end;
        }
      }
    }
    return 0;
  }

  /** The epoch of the operation with that index; 0 if there is none, or it is no longer known. */
  int epochOf(long index) {
    for (int start = starts.size() - 1; start >= 0 && index <= lastIndex; start--) {
      if (starts.get(start).index() <= index) {
        return starts.get(start).epoch();
      }
    }
    return 0;
  }

  /** Whether this copy is known not to hold the operation that has that index and epoch. */
  boolean lacks(long index, int epoch) {
    int own = epochOf(index);
    return index > lastIndex || (own != 0 && own != epoch);
  }

  private long endOf(int start) {
    return start + 1 < starts.size() ? starts.get(start + 1).index() - 1 : lastIndex;
  }

  /** A stored format: the last index, and then each epoch with the index of its first operation. */
  byte[] encode() {
    ByteBuffer out = ByteBuffer.allocate(Long.BYTES + starts.size() * (Integer.BYTES + Long.BYTES));
    out.putLong(lastIndex);
    starts.forEach(start -> out.putInt(start.epoch()).putLong(start.index()));
    return out.array();
  }

  static EpochHistory decode(byte[] bytes) {
    ByteBuffer in = ByteBuffer.wrap(bytes);
    EpochHistory history = new EpochHistory();
    history.lastIndex = in.getLong();
    while (in.hasRemaining()) {
      history.starts.add(new Start(in.getInt(), in.getLong()));
    }
    return history;
  }
}
