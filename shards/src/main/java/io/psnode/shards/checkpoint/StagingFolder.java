package io.psnode.shards.checkpoint;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.format.FileFaults;
import io.psnode.shards.checkpoint.format.JsonFiles;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.SectionWriter;
import io.psnode.shards.checkpoint.format.ShardFileWriter;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * Keeps each staged copy in a subfolder named by its id: the shard files of each link, as in the
 * checkpoint, and then an index with the manifests, whose presence says that the copy is whole.
 */
public final class StagingFolder implements RestoreStaging {
  private static final String INDEX = "staged.json";

  private record Index(
      Manifest.Versions versions, List<Manifest> links, Set<Integer> savedShards) {}

  private final LocalLocation root;

  public StagingFolder(Path root) {
    this.root = new LocalLocation(root);
  }

  private LocalLocation folderOf(long id) {
    return root.resolve(Long.toString(id));
  }

  /** The prefix keeps a checkpoint that is named like the index apart from it. */
  private LocalLocation folderOf(long id, Manifest link) {
    return folderOf(id).resolve("link-" + link.name());
  }

  @Override
  public void create(long id, long bytes) {
    Folders.remove(folderOf(id));
    try {
      folderOf(id).createFolder();
      long free = Files.getFileStore(folderOf(id).path()).getUsableSpace();
      if (free < bytes) {
        throw ErrorCode.FULL.refusal(
            String.format(
                Locale.ROOT,
                "the restore needs %.1f MiB in %s, whose disk has %.1f MiB free",
                bytes / 0x1p20,
                root,
                free / 0x1p20));
      }
    } catch (IOException e) {
      throw FileFaults.cannot("create", folderOf(id), e);
    }
  }

  @Override
  public SectionWriter write(long id, Manifest link, int savedShard) {
    LocalLocation folder = folderOf(id, link);
    Location file = ShardFileWriter.fileOf(folder, savedShard);
    try {
      // A copy that was discarded meanwhile must not come back in part.
      if (!Files.isDirectory(folder.path())) {
        Files.createDirectory(folder.path());
      }
      return new ShardFileWriter(file, file.create(), savedShard, part -> {});
    } catch (IOException e) {
      throw FileFaults.cannot("create", file, e);
    }
  }

  @Override
  public void finish(long id, List<Manifest> links, Set<Integer> savedShards) {
    LocalLocation folder = folderOf(id);
    try {
      for (String link : folder.list()) {
        folder.resolve(link).sync();
      }
      JsonFiles.writeChecked(
          folder, INDEX, new Index(Manifest.Versions.CURRENT, links, savedShards));
      folder.sync();
    } catch (IOException e) {
      throw FileFaults.cannot("write", folder.resolve(INDEX), e);
    }
  }

  @Override
  public @Nullable Staged find(long id) {
    Location file = folderOf(id).resolve(INDEX);
    Index index;
    try {
      index = JsonFiles.parse(JsonFiles.readChecked(folderOf(id), INDEX), Index.class);
    } catch (NoSuchFileException | FileFaults.BadContent unfinished) {
      return null;
    } catch (IOException e) {
      throw FileFaults.cannot("read", file, e);
    }
    return Manifest.Versions.CURRENT.equals(index.versions())
        ? new Staged(
            Chain.inFolders(index.links(), link -> folderOf(id, link)), index.savedShards())
        : null;
  }

  @Override
  public void discard(LongPredicate ids) {
    for (String name : Folders.names(root)) {
      if (name.matches("\\d{1,18}") && ids.test(Long.parseLong(name))) {
        Folders.remove(root.resolve(name));
      }
    }
  }
}
