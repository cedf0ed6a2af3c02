package io.psnode.client;

/** How {@link SparseTable#nearest} scores a row. Higher is nearer. */
public enum Metric {
  DOT,
  /** A row of zeros scores 0. */
  COSINE
}
