package io.psnode.shards.log;

import io.psnode.shards.disk.CoalescedTask;
import io.psnode.shards.logformat.LogEntry;
import io.psnode.shards.logformat.RecordHeader;
import java.io.IOException;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Entries that another thread reads a little ahead of the shard, and wakes the shard for. */
public final class EntryReader implements AutoCloseable {
  /** Runs on the reading thread. */
  interface Source {
    /** Null if the next entry is not on the disk yet, or there is none. */
    @Nullable LogEntry next() throws IOException;

    boolean ended();

    void close();
  }

  private final Source source;
  private final int aheadBytes;
  private final Runnable wake;
  private final Runnable onFailure;
  private final CoalescedTask read;
  private final Queue<LogEntry> entries = new ConcurrentLinkedQueue<>();
  private final AtomicLong queuedBytes = new AtomicLong();
  private long bytesInARow;
  private volatile boolean sourceEnded;
  private volatile boolean closed;
  private volatile @Nullable String failure;

  EntryReader(Source source, int aheadBytes, LogHost host, int shard, Runnable onFailure) {
    this.onFailure = onFailure;
    this.source = source;
    this.aheadBytes = aheadBytes;
    this.wake = () -> host.wake().accept(shard);
    this.read = new CoalescedTask(host.reader(), this::readAhead);
  }

  /** Null if no entry is ready, and now and then so that other shards get the thread. */
  public @Nullable LogEntry poll() {
    if (bytesInARow >= aheadBytes) {
      bytesInARow = 0;
      wake.run();
      return null;
    }
    LogEntry entry = entries.poll();
    bytesInARow = entry == null ? 0 : bytesInARow + bytesOf(entry);
    if (queuedBytes.addAndGet(entry == null ? 0 : -bytesOf(entry)) < aheadBytes / 2
        && !sourceEnded
        && failure == null) {
      read.request();
    }
    return entry;
  }

  /** Whether every entry has been polled. */
  public boolean ended() {
    return sourceEnded && entries.isEmpty();
  }

  /** Why the remaining entries cannot be read; null if they may be. */
  public @Nullable String failure() {
    return failure;
  }

  @Override
  public void close() {
    closed = true;
    read.request();
  }

  private void readAhead() {
    boolean news = false;
    try {
      for (long bytes = 0; bytes < aheadBytes && !closed && failure == null; ) {
        LogEntry entry = queuedBytes.get() < aheadBytes ? source.next() : null;
        if (entry == null) {
          break;
        }
        bytes += bytesOf(entry);
        queuedBytes.addAndGet(bytesOf(entry));
        entries.add(entry);
        news = true;
      }
      if (!sourceEnded && failure == null && source.ended()) {
        sourceEnded = news = true;
      }
    } catch (IOException unreadable) {
      onFailure.run();
      failure = LogWriter.reason(unreadable);
      news = true;
    }
    if (closed || sourceEnded || failure != null) {
      source.close();
    }
    if (news && !closed) {
      wake.run();
    }
  }

  private static long bytesOf(LogEntry entry) {
    return (long) RecordHeader.BYTES + entry.payload().length;
  }
}
