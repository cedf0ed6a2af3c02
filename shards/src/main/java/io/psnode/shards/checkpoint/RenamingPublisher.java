package io.psnode.shards.checkpoint;

import io.psnode.shards.checkpoint.format.JsonFiles;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.ShardFileWriter;
import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.nio.file.NoSuchFileException;

/** For file systems: a checkpoint is written under a hidden name, and renamed when it is whole. */
final class RenamingPublisher implements Publisher {
  private static final String REMOVING = PARTIAL + "removing-";

  private final Location root;

  RenamingPublisher(Location root) {
    this.root = root;
  }

  @Override
  public void begin(long attempt, String name) throws IOException {
    filesOf(attempt).createFolder();
  }

  @Override
  public Location filesOf(long attempt) {
    return Publisher.partial(root, attempt);
  }

  /** No file can be created in a folder that is gone, so there is nothing to check. */
  @Override
  public void requireOpen(long attempt) {}

  @Override
  public void publish(long attempt, Manifest manifest) throws IOException {
    Location files = filesOf(attempt);
    for (String name : files.list()) {
      if (ShardFileWriter.isPartFile(name)) {
        files.resolve(name).delete();
      }
    }
    JsonFiles.writeChecked(files, CheckpointFolder.MANIFEST, manifest);
    files.renameTo(root.resolve(manifest.name()));
  }

  @Override
  public void discard(long attempt) throws IOException {
    settle(PARTIAL + Long.toHexString(attempt));
  }

  @Override
  public void settle(String partial) throws IOException {
    if (partial.startsWith(REMOVING)) {
      Folders.remove(root.resolve(partial));
      return;
    }
    try {
      remove(partial);
    } catch (NoSuchFileException publishedOrDiscarded) {
      // Either way it is settled.
    }
  }

  /** Renames it first, so that neither a crash nor a late leader can publish what is left of it. */
  @Override
  public void remove(String name) throws IOException {
    Location hidden = root.resolve(REMOVING + name);
    Folders.remove(hidden);
    root.resolve(name).renameTo(hidden);
    Folders.remove(hidden);
  }
}
