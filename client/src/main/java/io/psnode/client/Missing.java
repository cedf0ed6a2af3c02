package io.psnode.client;

/** What a pull returns for a key that has no row. A pull never creates one. */
public enum Missing {
  /** The value that the row's first push would start from. */
  INITIAL,
  /** Zeros, as serving usually wants. */
  ZEROS
}
