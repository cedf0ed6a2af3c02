package io.psnode.client;

import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The checkpoints of the client's namespace, in the servers' {@code --checkpoint-dir}. Thread-safe.
 * A save or restore may take longer than the client's timeout; it fails only when it has made no
 * progress for that long.
 *
 * <pre>{@code
 * ps.checkpoints().save(SaveOptions.defaults().name("epoch-3").blob(position));
 * byte[] saved = ps.checkpoints().restore("epoch-3").blob();
 * }</pre>
 */
public interface Checkpoints {
  /** Saves every table while training goes on, and returns once the files are on disk. */
  default Checkpoint save() {
    return save(SaveOptions.defaults());
  }

  default Checkpoint save(String name) {
    return save(SaveOptions.defaults().name(name));
  }

  Checkpoint save(SaveOptions options);

  /** Restores the {@linkplain #latest latest} checkpoint. */
  Checkpoint restore();

  /**
   * Replaces the tables that the checkpoint holds, all at once or not at all. Writes to them that
   * began earlier fail as rolled back, and so does another client's next one. This client's handles
   * follow.
   */
  Checkpoint restore(String name);

  /** Restores only these tables. An empty list is refused. */
  Checkpoint restore(String name, List<String> tables);

  /**
   * Restores the tables that {@code rename} has as keys under its values, beside the live ones. The
   * new names must be free. No other table is restored.
   */
  Checkpoint restore(String name, Map<String, String> rename);

  /** The names of all checkpoints, oldest first. */
  List<String> names();

  Checkpoint get(String name);

  /** The newest checkpoint of all tables, which is the one that a new cluster would restore. */
  Optional<Checkpoint> latest();

  /** Removes a checkpoint, unless an incremental one builds on it. */
  void delete(String name);
}
