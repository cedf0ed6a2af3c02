package io.psnode.shards.checkpoint;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Keys;
import io.psnode.shards.storage.LocalLocation;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.HashSet;
import java.util.Set;

/**
 * A file lock by which one server marks the checkpoint folder as its cluster's. The file is named
 * for both the cluster and the server. The system drops a dead process's locks, so a new cluster
 * never waits for an old one.
 */
public final class FolderClaim implements AutoCloseable {
  /** Closing any channel to a file drops the process's lock on it, so these are never opened. */
  private static final Set<Path> HELD_IN_THIS_PROCESS = new HashSet<>();

  private final Path file;
  private final FileChannel channel;

  private FolderClaim(Path file, FileChannel channel) {
    this.file = file;
    this.channel = channel;
  }

  /** Refuses with CONFLICT while a server of another cluster holds a claim. */
  public static FolderClaim take(Path folder, String clusterId, long nodeId) {
    String cluster = Long.toHexString(Keys.seedOf(clusterId)) + ".";
    synchronized (HELD_IN_THIS_PROCESS) {
      try {
        Path owners = Files.createDirectories(folder.resolve(".owners")).toRealPath();
        Path file = owners.resolve(cluster + Long.toHexString(nodeId));
        FolderClaim claim =
            new FolderClaim(
                file, FileChannel.open(file, StandardOpenOption.CREATE, StandardOpenOption.WRITE));
        boolean owned = false;
        try {
          // Lock first and look second, so that of two clusters at least one sees the other.
          owned =
              claim.channel.tryLock() != null
                  && !hasOtherOwner(owners, cluster)
                  && Files.exists(file);
        } finally {
          if (!owned) {
            claim.close();
          }
        }
        if (!owned) {
          throw ErrorCode.CONFLICT.refusal(
              "another running cluster owns "
                  + folder
                  + "; stop it, or use another --checkpoint-dir");
        }
        HELD_IN_THIS_PROCESS.add(file);
        return claim;
      } catch (IOException e) {
        throw FileFaults.cannot("claim", new LocalLocation(folder), e);
      }
    }
  }

  private static boolean hasOtherOwner(Path owners, String cluster) throws IOException {
    try (DirectoryStream<Path> files = Files.newDirectoryStream(owners)) {
      for (Path file : files) {
        if (!file.getFileName().toString().startsWith(cluster) && isHeld(file)) {
          return true;
        }
      }
    }
    return false;
  }

  private static boolean isHeld(Path file) throws IOException {
    if (HELD_IN_THIS_PROCESS.contains(file)) {
      return true;
    }
    try (FileChannel channel = FileChannel.open(file, StandardOpenOption.WRITE)) {
      if (channel.tryLock() == null) {
        return true;
      }
      Files.deleteIfExists(file);
      return false;
    } catch (NoSuchFileException releasedMeanwhile) {
      return false;
    }
  }

  @Override
  public void close() {
    synchronized (HELD_IN_THIS_PROCESS) {
      HELD_IN_THIS_PROCESS.remove(file);
      try {
        channel.close();
        Files.deleteIfExists(file);
      } catch (IOException ignored) {
        // The lock goes with the process, and the next owner removes the file.
      }
    }
  }
}
