package io.psnode.shards.log;

import io.psnode.shards.disk.Disk;
import io.psnode.shards.disk.DiskFile;
import io.psnode.shards.logformat.LogEntry;
import io.psnode.shards.logformat.RecordHeader;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One copy's snapshot on its way into a file: a BEGIN record, CHUNK records and an END record. The
 * shard's thread hands over chunks, and the background thread writes them.
 */
public final class SnapshotWriter {
  private interface DiskWork {
    void run() throws IOException;
  }

  private static final byte[] NO_PAYLOAD = {};
  private static final int WINDOW_BLOCKS = 2;

  /** One sync of a whole large file would look like a disk that hangs. */
  private static final int SYNC_BYTES = 64 << 20;

  final RecordHeader begin;

  private final Disk disk;
  private final LogSettings settings;
  private final LogHost host;
  private final Consumer<SnapshotWriter> whenOver;
  private final AtomicLong queuedBytes = new AtomicLong();
  private final Queue<byte[]> writtenChunks = new ConcurrentLinkedQueue<>();
  private volatile boolean over;

  // Touched only by the background thread.
  private @Nullable DiskFile file;
  volatile long bytes;
  boolean whole;
  @Nullable IOException failure;

  /** {@code whenOver} runs once, on the background thread, however the writing ends. */
  SnapshotWriter(
      LogScan scan,
      LogHost host,
      RecordHeader begin,
      byte[] beginPayload,
      Consumer<SnapshotWriter> whenOver) {
    this.disk = scan.disk;
    this.settings = scan.settings;
    this.host = host;
    this.begin = begin;
    this.whenOver = whenOver;
    later(() -> put(LogEntry.Kind.BEGIN, beginPayload));
  }

  static String fileOf(int shard) {
    return "shard-" + shard + ".snapshot";
  }

  static String unfinishedFileOf(int shard) {
    return fileOf(shard) + ".part";
  }

  /** Whether the disk is ready for more. If not, the shard is woken when it is. */
  public boolean hasRoom() {
    return queuedBytes.get() < (long) WINDOW_BLOCKS * settings.blockBytes();
  }

  /** Whether so much waits for the disk that writes to this copy should wait too. */
  public boolean congested() {
    return queuedBytes.get() > settings.queueBytes();
  }

  /** Whether the disk has failed, so that more chunks are of no use. */
  public boolean failed() {
    return over;
  }

  /** The chunk must stay as it is until {@link #takeWrittenChunk} returns it. */
  public void write(byte[] chunk) {
    queuedBytes.addAndGet(chunk.length);
    later(
        () -> {
          put(LogEntry.Kind.CHUNK, chunk);
          writtenChunks.add(chunk);
          boolean hadRoom = hasRoom();
          queuedBytes.addAndGet(-chunk.length);
          if ((!hadRoom && hasRoom()) || queuedBytes.get() == 0) {
            host.wake().accept(begin.shard());
          }
        });
  }

  public byte @Nullable [] takeWrittenChunk() {
    return writtenChunks.poll();
  }

  public void finish() {
    later(
        () -> {
          sync(put(LogEntry.Kind.END, NO_PAYLOAD));
          whole = true;
          end();
        });
  }

  public void abandon() {
    later(this::end);
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // One thread writes; others only read.
  private DiskFile put(LogEntry.Kind kind, byte[] payload) throws IOException {
    if (file == null) {
      file = disk.create(unfinishedFileOf(begin.shard()));
    }
    RecordHeader header =
        new RecordHeader(
            kind,
            begin.shard(),
            payload.length,
            RecordHeader.checksumOf(payload),
            begin.sequence(),
            begin.index(),
            begin.commit(),
            begin.synced(),
            0);
    file.write(
        header.encode(ByteBuffer.allocate(RecordHeader.BYTES), bytes ^ settings.salt()), bytes);
    file.write(ByteBuffer.wrap(payload), bytes + RecordHeader.BYTES);
    if ((bytes + header.recordBytes()) / SYNC_BYTES > bytes / SYNC_BYTES) {
      sync(file);
    }
    bytes = bytes + header.recordBytes();
    return file;
  }

  private void sync(DiskFile written) throws IOException {
    written.sync();
    disk.uncache(unfinishedFileOf(begin.shard()));
  }

  private void later(DiskWork work) {
    host.background()
        .execute(
            () -> {
              try {
                if (!over) {
                  work.run();
                }
              } catch (IOException failed) {
                failure = failed;
                end();
              }
            });
  }

  private void end() {
    over = true;
    queuedBytes.set(0);
    try {
      if (file != null) {
        file.close();
      }
      if (!whole) {
        disk.delete(unfinishedFileOf(begin.shard()));
      }
    } catch (IOException failed) {
      failure = failed;
      whole = false;
    }
    whenOver.accept(this);
    host.wake().accept(begin.shard());
  }
}
