package io.psnode.api;

/** What a failed call did to the model. */
public enum Outcome {
  /** Nothing changed, and nothing will. Failed reads always say this. */
  NOT_APPLIED,
  /** Some shards applied their share once, and the others refused theirs. */
  PARTLY_APPLIED,
  /** Some shard never answered. It applied its share once or not at all. */
  UNKNOWN
}
