package io.psnode.shards.checkpoint;

import io.psnode.api.internal.ErrorCode;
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

  private final Path root;

  public StagingFolder(Path root) {
    this.root = root;
  }

  private Path folderOf(long id) {
    return root.resolve(Long.toString(id));
  }

  /** The prefix keeps a checkpoint that is named like the index apart from it. */
  private Path folderOf(long id, Manifest link) {
    return folderOf(id).resolve("link-" + link.name());
  }

  @Override
  public void create(long id, long bytes) {
    Folders.remove(folderOf(id));
    try {
      long free = Files.getFileStore(Files.createDirectories(folderOf(id))).getUsableSpace();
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
    Path folder = folderOf(id, link);
    try {
      if (!Files.isDirectory(folder)) {
        Files.createDirectory(folder);
      }
    } catch (IOException e) {
      throw FileFaults.cannot("create", folder, e);
    }
    return new ShardFileWriter(folder, savedShard);
  }

  @Override
  public void finish(long id, List<Manifest> links, Set<Integer> savedShards) {
    Path index = folderOf(id).resolve(INDEX);
    try {
      for (Path link : Folders.children(folderOf(id), "link-*")) {
        Folders.sync(link);
      }
      JsonFiles.writeDurably(index, new Index(Manifest.Versions.CURRENT, links, savedShards));
      for (Path folder : List.of(folderOf(id), root, root.resolve(".."))) {
        Folders.sync(folder);
      }
    } catch (IOException e) {
      throw FileFaults.cannot("write", index, e);
    }
  }

  @Override
  public @Nullable Staged find(long id) {
    Path file = folderOf(id).resolve(INDEX);
    Index index;
    try {
      index = JsonFiles.parse(JsonFiles.readChecked(file), Index.class);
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
    for (Path folder : Folders.children(root, "*")) {
      String name = folder.getFileName().toString();
      if (name.matches("\\d{1,18}") && ids.test(Long.parseLong(name))) {
        Folders.remove(folder);
      }
    }
  }
}
