package io.psnode.shards.checkpoint;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** Lists, syncs and removes folders. */
final class Folders {
  private Folders() {}

  static void sync(Path folder) throws IOException {
    // Windows cannot open a folder, and journals its entries anyway.
    if (folder.getFileSystem().supportedFileAttributeViews().contains("posix")) {
      try (FileChannel channel = FileChannel.open(folder)) {
        channel.force(true);
      }
    }
  }

  /** Removes what it can; whoever tidies up next tries again. */
  static void remove(Path folder) {
    try (Stream<Path> files = Files.walk(folder)) {
      for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
        Files.deleteIfExists(file);
      }
    } catch (IOException | UncheckedIOException ignored) {
      // It is gone already, or a server that has not heard of the failure is still writing to it.
    }
  }

  static List<Path> children(Path folder, String glob) {
    List<Path> children = new ArrayList<>();
    // Both tests also say no when the disk fails; opening it tells that from an absent folder.
    if (Files.isDirectory(folder) || !Files.exists(folder)) {
      try (DirectoryStream<Path> entries = Files.newDirectoryStream(folder, glob)) {
        entries.forEach(children::add);
      } catch (NoSuchFileException | NotDirectoryException absent) {
        return List.of();
      } catch (DirectoryIteratorException e) {
        throw FileFaults.cannot("list", folder, new IOException(e.getMessage(), e));
      } catch (IOException e) {
        throw FileFaults.cannot("list", folder, e);
      }
    }
    return children;
  }
}
