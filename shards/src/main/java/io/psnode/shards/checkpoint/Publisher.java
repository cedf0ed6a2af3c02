package io.psnode.shards.checkpoint;

import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.storage.Location;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * Makes checkpoints appear and disappear whole. Once an attempt has been discarded, its leader can
 * no longer publish it, however late it wakes up.
 */
interface Publisher {
  /** Begins the name of each folder that an unfinished save or removal leaves. */
  String PARTIAL = ".partial-";

  /** The folder in which an attempt's writers leave their notes for the manifest. */
  static Location partial(Location root, long attempt) {
    return root.resolve(PARTIAL + Long.toHexString(attempt));
  }

  void begin(long attempt, String name) throws IOException;

  /**
   * Where the attempt's shard files go. It may throw "no such file" for an attempt that is not
   * here.
   */
  Location filesOf(long attempt) throws IOException;

  /** Throws "no such file" if the attempt has been discarded, or is being discarded. */
  void requireOpen(long attempt) throws IOException;

  void publish(long attempt, Manifest manifest) throws IOException;

  /** For the leader that began the attempt. */
  void discard(long attempt) throws IOException;

  /** Ends the save or removal that left the folder with this name, whoever began it. */
  void settle(String partial) throws IOException;

  /**
   * Removes what an attempt has stored, even if it was about to be published. Unlike {@link
   * #settle} it creates no file, so it works on a full store, and it may not stop a late leader.
   *
   * @param checkpoint only a finished save of this name is given up; null for any attempt
   */
  default void giveUp(String partial, @Nullable String checkpoint) throws IOException {
    if (checkpoint == null) {
      settle(partial);
    }
  }

  void remove(String name) throws IOException;
}
