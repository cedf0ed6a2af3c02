package io.psnode.client;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.transport.CheckpointCalls;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What a checkpoint holds. Immutable: each setter returns a changed copy. */
public final class SaveOptions {
  private final @Nullable String name;
  private final List<String> tables;
  private final boolean incremental;
  private final byte[] blob;

  private SaveOptions(
      @Nullable String name, List<String> tables, boolean incremental, byte[] blob) {
    this.name = name;
    this.tables = tables;
    this.incremental = incremental;
    this.blob = blob;
  }

  /** All rows of all tables, under a name that the servers choose. */
  public static SaveOptions defaults() {
    return new SaveOptions(null, List.of(), false, new byte[0]);
  }

  /** A new name of letters, digits, '.', '_' and '-'. Retention spares named checkpoints. */
  public SaveOptions name(String name) {
    return new SaveOptions(name, tables, incremental, blob);
  }

  public Optional<String> name() {
    return Optional.ofNullable(name);
  }

  /** Saves only these tables. An empty list is refused. */
  public SaveOptions tables(List<String> tables) {
    if (tables.isEmpty()) {
      throw ErrorCode.INVALID.exception("tables is empty; name some, or leave it out for all");
    }
    return new SaveOptions(name, List.copyOf(tables), incremental, blob);
  }

  /** Empty if all are saved. */
  public List<String> tables() {
    return tables;
  }

  /** Saves only what changed since the previous checkpoint, where there is one to build on. */
  public SaveOptions incremental(boolean incremental) {
    return new SaveOptions(name, tables, incremental, blob);
  }

  public boolean incremental() {
    return incremental;
  }

  /** Up to 64 KiB of the caller's own, such as a step and a position in the data. */
  public SaveOptions blob(byte[] blob) {
    Limits.checkRange("the blob's size", blob.length, 0, CheckpointCalls.MAX_BLOB_BYTES);
    return new SaveOptions(name, tables, incremental, blob.clone());
  }

  public byte[] blob() {
    return blob.clone();
  }
}
