package io.psnode.shards.checkpoint;

import io.psnode.shards.checkpoint.format.FileFaults;
import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.util.List;

/** Lists and removes folders. */
final class Folders {

  private Folders() {}

  /** Removes what it can; whoever tidies up next tries again. */
  static void remove(Location folder) {
    try {
      folder.deleteFolder();
    } catch (IOException ignored) {
      // A server that has not heard of the failure may still be writing to it.
    }
  }

  static List<String> names(Location folder) {
    try {
      return folder.list();
    } catch (IOException e) {
      throw FileFaults.cannot("list", folder, e);
    }
  }
}
