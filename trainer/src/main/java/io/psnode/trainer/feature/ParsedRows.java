package io.psnode.trainer.feature;

import java.util.Arrays;

/** Parsed rows in flat arrays that grow. A row is built by {@link #add}, then ended or dropped. */
public final class ParsedRows {
  private long[] keys;
  private float[] values;
  private int[] starts = new int[257];
  private float[] labels = new float[256];
  private int[] lines = new int[256];
  private int count;
  private int features;

  public ParsedRows(int expectedFeatures) {
    keys = new long[Math.max(expectedFeatures, 16)];
    values = new float[keys.length];
  }

  public void add(long key, float value) {
    if (features == keys.length) {
      keys = Arrays.copyOf(keys, 2 * features);
      values = Arrays.copyOf(values, 2 * features);
    }
    keys[features] = key;
    values[features++] = value;
  }

  /** Adds a key of value 1 if present, without a branch: empty cells would mispredict one. */
  public void addIf(boolean present, long key) {
    add(key, 1);
    features -= present ? 0 : 1;
  }

  /** Ends a row that began on this line of its chunk, counted from 0. */
  public void endRow(float label, int line) {
    if (count == labels.length) {
      starts = Arrays.copyOf(starts, 2 * count + 1);
      labels = Arrays.copyOf(labels, 2 * count);
      lines = Arrays.copyOf(lines, 2 * count);
    }
    labels[count] = label;
    lines[count] = line;
    starts[++count] = features;
  }

  public void dropRow() {
    features = starts[count];
  }

  public void clear() {
    count = 0;
    features = 0;
  }

  public int featuresInOpenRow() {
    return features - starts[count];
  }

  public int count() {
    return count;
  }

  public int start(int row) {
    return starts[row];
  }

  public int end(int row) {
    return starts[row + 1];
  }

  public long key(int feature) {
    return keys[feature];
  }

  public float value(int feature) {
    return values[feature];
  }

  public float label(int row) {
    return labels[row];
  }

  public int line(int row) {
    return lines[row];
  }
}
