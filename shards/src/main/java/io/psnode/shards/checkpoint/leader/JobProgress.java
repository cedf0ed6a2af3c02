package io.psnode.shards.checkpoint.leader;

/** How far a job is, for its client. {@code bytes} changes while it makes progress. */
final class JobProgress {
  static final String COORDINATOR = "the coordinator";
  static final String STORE = "the checkpoint folder";

  long bytes;
  String awaited = COORDINATOR;
}
