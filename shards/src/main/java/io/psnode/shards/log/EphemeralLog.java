package io.psnode.shards.log;

import io.psnode.shards.logformat.LogEntry;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** See {@link CopyLog#EPHEMERAL}. */
final class EphemeralLog implements CopyLog {
  @Override
  public boolean durable() {
    return false;
  }

  @Override
  public long append(
      LogEntry.Kind kind, int epoch, long index, long commit, byte[] head, ByteBuffer body) {
    return 0;
  }

  @Override
  public long written() {
    return 0;
  }

  @Override
  public long synced() {
    return 0;
  }

  @Override
  public void requestSync() {}

  @Override
  public boolean congested() {
    return false;
  }

  @Override
  public boolean hasRoomFor(long rowBytes) {
    return true;
  }

  @Override
  public String fault() {
    return "";
  }

  @Override
  public @Nullable EntryReader replay() {
    return null;
  }

  @Override
  public @Nullable EntryReader operations(long index, long last) {
    return null;
  }

  @Override
  public boolean canDropBackTo(long index) {
    return false;
  }

  @Override
  public void keepHistory(boolean wanted) {}

  @Override
  public void requestSnapshot() {}

  @Override
  public boolean wantsSnapshot() {
    return false;
  }

  @Override
  public @Nullable SnapshotWriter startSnapshot(long index, long commit, byte[] begin) {
    return null;
  }
}
