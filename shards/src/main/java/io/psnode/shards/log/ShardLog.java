package io.psnode.shards.log;

import io.psnode.shards.logformat.LogEntry;
import io.psnode.shards.logformat.RecordHeader;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/** One shard's view of a {@link WriteAheadLog}. */
final class ShardLog implements CopyLog {
  private final WriteAheadLog log;
  private final LogIndex index;
  private final int shard;
  private final CopyIndex copy;
  private final StoredEntries stored;
  private final CRC32C checksum = new CRC32C();
  private long lastEnd;

  ShardLog(WriteAheadLog log, int shard) {
    this.log = log;
    this.index = log.scan.index;
    this.shard = shard;
    this.copy = index.copies.get(shard);
    this.stored = new StoredEntries(log.scan, log.writer, shard);
  }

  @Override
  public boolean durable() {
    return true;
  }

  @Override
  public long append(
      LogEntry.Kind kind, int epoch, long atIndex, long commit, byte[] head, ByteBuffer body) {
    checksum.reset();
    checksum.update(head);
    checksum.update(body.duplicate());
    int bytes = head.length + body.remaining();
    int sum = (int) checksum.getValue();
    synchronized (index) {
      RecordHeader record =
          new RecordHeader(
              kind, shard, bytes, sum, copy.sequence() + 1, atIndex, commit, synced(), epoch);
      lastEnd = log.buffer.append(record, head, body);
    }
    log.appended(lastEnd);
    if (kind == LogEntry.Kind.BEGIN || kind == LogEntry.Kind.CLEAR) {
      log.compactor.deleteSnapshotOf(shard);
    }
    return lastEnd;
  }

  @Override
  public long written() {
    return log.writer.written;
  }

  @Override
  public long synced() {
    return log.writer.synced;
  }

  @Override
  public void requestSync() {
    BitSet self = new BitSet();
    self.set(shard);
    log.writer.requestSync(lastEnd, self);
  }

  @Override
  public boolean congested() {
    return log.congested();
  }

  @Override
  public boolean hasRoomFor(long rowBytes) {
    long modelBytes = log.host.modelBytes().getAsLong() + rowBytes;
    synchronized (index) {
      return !LogBounds.of(log.scan.settings, index, modelBytes, log.compactor.freeBytes).cramped();
    }
  }

  @Override
  public String fault() {
    return log.fault();
  }

  @Override
  public @Nullable EntryReader replay() {
    synchronized (index) {
      return copy.empty() ? null : reader(stored.new Replay(), () -> log.noteDamage(shard));
    }
  }

  @Override
  public @Nullable EntryReader operations(long after, long last) {
    synchronized (index) {
      return after < last && copy.operation(after + 1) < 0
          ? null
          : reader(stored.new Operations(after, last, this::replaceDamagedEntries), () -> {});
    }
  }

  private void replaceDamagedEntries() {
    log.noteDamage(shard);
    requestSnapshot();
  }

  private EntryReader reader(EntryReader.Source source, Runnable onFailure) {
    return new EntryReader(source, log.scan.settings.readAheadBytes(), log.host, shard, onFailure);
  }

  @Override
  public boolean canDropBackTo(long atIndex) {
    synchronized (index) {
      return copy.canDropBackTo(atIndex);
    }
  }

  @Override
  public void keepHistory(boolean wanted) {
    synchronized (index) {
      index.awaitingCatchUp.set(shard, wanted);
    }
  }

  @Override
  public void requestSnapshot() {
    log.compactor.replaceEntriesOf(shard);
  }

  @Override
  public boolean wantsSnapshot() {
    return log.compactor.wantsSnapshot(shard);
  }

  @Override
  public @Nullable SnapshotWriter startSnapshot(long atIndex, long commit, byte[] begin) {
    return log.compactor.startSnapshot(shard, atIndex, commit, begin);
  }
}
