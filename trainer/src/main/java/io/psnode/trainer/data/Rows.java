package io.psnode.trainer.data;

import java.util.Arrays;

/** Parsed rows in flat arrays that grow. A row is built by {@link #add}, then ended or dropped. */
final class Rows {
  private long[] keys;
  private float[] values;
  private int[] starts = new int[257];
  private float[] labels = new float[256];
  private int[] lines = new int[256];
  private int count;
  private int features;

  Rows(int expectedFeatures) {
    keys = new long[Math.max(expectedFeatures, 16)];
    values = new float[keys.length];
  }

  void add(long key, float value) {
    if (features == keys.length) {
      keys = Arrays.copyOf(keys, 2 * features);
      values = Arrays.copyOf(values, 2 * features);
    }
    keys[features] = key;
    values[features++] = value;
  }

  /** Adds a key of value 1. Empty cells come at random, so this is quicker than a branch. */
  void addIf(boolean present, long key) {
    add(key, 1);
    features -= present ? 0 : 1;
  }

  /** Ends a row that began on this line of its chunk, counted from 0. */
  void endRow(float label, int line) {
    if (count == labels.length) {
      starts = Arrays.copyOf(starts, 2 * count + 1);
      labels = Arrays.copyOf(labels, 2 * count);
      lines = Arrays.copyOf(lines, 2 * count);
    }
    labels[count] = label;
    lines[count] = line;
    starts[++count] = features;
  }

  void dropRow() {
    features = starts[count];
  }

  void clear() {
    count = 0;
    features = 0;
  }

  int featuresInOpenRow() {
    return features - starts[count];
  }

  int count() {
    return count;
  }

  int start(int row) {
    return starts[row];
  }

  int end(int row) {
    return starts[row + 1];
  }

  long key(int feature) {
    return keys[feature];
  }

  float value(int feature) {
    return values[feature];
  }

  float label(int row) {
    return labels[row];
  }

  int line(int row) {
    return lines[row];
  }
}
