package io.psnode.shards.log;

import io.psnode.shards.disk.DiskFile;
import io.psnode.shards.logformat.LogEntry;
import io.psnode.shards.logformat.RecordHeader;
import java.io.IOException;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The two ways to read one copy's entries back: all of them, or a range of operations. */
final class StoredEntries {
  private final LogScan scan;
  private final LogIndex index;
  private final LogWriter writer;
  private final int shard;
  private final CopyIndex copy;

  StoredEntries(LogScan scan, LogWriter writer, int shard) {
    this.scan = scan;
    this.index = scan.index;
    this.writer = writer;
    this.shard = shard;
    this.copy = index.copies.get(shard);
  }

  /** Null while the record waits for the writer. */
  private @Nullable LogEntry entryAt(long position) throws IOException {
    if (position >= writer.handedOver) {
      return null;
    }
    Map.Entry<Long, LogSegment> holder;
    synchronized (index) {
      holder = index.segments.floorEntry(position);
    }
    if (holder == null) {
      throw new IOException("the log has been cut past position " + position);
    }
    LogSegment segment = holder.getValue();
    try {
      long offset = position - segment.start;
      return RecordHeader.read(segment.opened(), offset, position ^ scan.settings.salt())
          .readEntry(segment.opened(), offset);
    } catch (IOException failure) {
      throw new IOException(segment.name() + ": " + LogWriter.reason(failure), failure);
    }
  }

  /** The snapshot file, if there is one, and then the log. Nothing may be appended meanwhile. */
  final class Replay implements EntryReader.Source {
    private final CopyIndex.Base base;
    private boolean inSnapshot;
    private @Nullable DiskFile snapshot;
    private long offset;
    private long position;
    private boolean ended;
    private boolean closed;

    /** Call it under the index's lock. */
    Replay() {
      base = copy.base();
      inSnapshot = base == CopyIndex.Base.SNAPSHOT_FILE;
      position = copy.replayFrom();
      index.replays++;
    }

    @Override
    public @Nullable LogEntry next() throws IOException {
      if (base == CopyIndex.Base.MISSING) {
        throw new IOException("part of its log or its snapshot is damaged or missing");
      }
      if (inSnapshot) {
        try {
          return nextOfSnapshot();
        } catch (IOException failure) {
          throw new IOException(
              SnapshotWriter.fileOf(shard) + ": " + LogWriter.reason(failure), failure);
        }
      }
      long next;
      synchronized (index) {
        // A snapshot that was finished just before the replay began lets the log be cut under it.
        if (copy.lastForgotten() >= position) {
          throw new IOException("the log has been cut past position " + position);
        }
        next = copy.entryFrom(position);
      }
      ended = next < 0;
      LogEntry entry = ended ? null : entryAt(next);
      position = entry == null ? position : next + 1;
      return entry;
    }

    private LogEntry nextOfSnapshot() throws IOException {
      if (snapshot == null) {
        snapshot = scan.disk.open(SnapshotWriter.fileOf(shard));
      }
      RecordHeader header = RecordHeader.read(snapshot, offset, offset ^ scan.settings.salt());
      LogEntry entry = header.readEntry(snapshot, offset);
      offset += header.recordBytes();
      inSnapshot = header.kind() != LogEntry.Kind.END;
      position = header.synced();
      return entry;
    }

    @Override
    public boolean ended() {
      return ended;
    }

    @Override
    public void close() {
      synchronized (index) {
        index.replays -= closed ? 0 : 1;
        closed = true;
      }
      try {
        if (snapshot != null) {
          snapshot.close();
        }
      } catch (IOException onlyRead) {
        // Nothing was written, so nothing is lost.
      }
      snapshot = null;
    }
  }

  /** The operations after one index and up to another. */
  final class Operations implements EntryReader.Source {
    private final long last;
    private final Runnable onDamage;
    private long done;

    Operations(long after, long last, Runnable onDamage) {
      this.done = after;
      this.last = last;
      this.onDamage = onDamage;
    }

    @Override
    public @Nullable LogEntry next() throws IOException {
      if (ended()) {
        return null;
      }
      long position;
      synchronized (index) {
        position = copy.operation(done + 1);
      }
      if (position < 0) {
        throw new IOException("the log has been cut past operation " + (done + 1));
      }
      try {
        LogEntry entry = entryAt(position);
        done += entry == null ? 0 : 1;
        return entry;
      } catch (IOException unreadable) {
        onDamage.run();
        throw unreadable;
      }
    }

    @Override
    public boolean ended() {
      return done >= last;
    }

    @Override
    public void close() {}
  }
}
