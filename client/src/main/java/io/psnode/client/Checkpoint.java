package io.psnode.client;

import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A checkpoint that is whole and published. */
public interface Checkpoint {
  String name();

  Instant created();

  /** The checkpoint that an incremental one builds on. */
  Optional<String> base();

  List<String> tables();

  /** The rows in its own files; for an incremental one, those that changed. */
  long rows();

  long bytes();

  /** The bytes that were saved with it, or none. */
  byte[] blob();

  /** For each sync group, the step that training goes on with. */
  Map<String, Long> groupSteps();
}
