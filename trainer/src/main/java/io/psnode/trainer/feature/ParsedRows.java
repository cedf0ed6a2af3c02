package io.psnode.trainer.feature;

import java.util.Arrays;
import java.util.function.IntPredicate;

/** Parsed rows in flat arrays that grow. A row is built by {@link #add}, then ended or dropped. */
public final class ParsedRows {
  private long[] keys;
  private float[] values;
  private int[] starts = new int[257];
  private float[] labels = new float[256];
  private float[] weights = new float[256];
  private double[] numbers = new double[0];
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

  /** Adds a number that is not yet encoded, in full precision. Its {@link #value} is NaN. */
  public void addRawNumber(long key, double number) {
    add(key, Float.NaN);
    if (numbers.length < keys.length) {
      numbers = Arrays.copyOf(numbers, keys.length);
    }
    numbers[features - 1] = number;
  }

  /** Ends a row that began on this line of its chunk, counted from 0. */
  public void endRow(float label, float weight, int line) {
    if (count == labels.length) {
      starts = Arrays.copyOf(starts, 2 * count + 1);
      labels = Arrays.copyOf(labels, 2 * count);
      weights = Arrays.copyOf(weights, 2 * count);
      lines = Arrays.copyOf(lines, 2 * count);
    }
    labels[count] = label;
    weights[count] = weight;
    lines[count] = line;
    starts[++count] = features;
  }

  public void dropRow() {
    features = starts[count];
  }

  /** Of the rows from {@code first} on, which hold no raw numbers, keeps those that pass. */
  public void retain(int first, IntPredicate passes) {
    int all = count;
    int from = starts[first];
    count = first;
    features = from;
    for (int row = first; row < all; row++) {
      int to = starts[row + 1];
      if (passes.test(row)) {
        System.arraycopy(keys, from, keys, features, to - from);
        System.arraycopy(values, from, values, features, to - from);
        features += to - from;
        endRow(labels[row], weights[row], lines[row]);
      }
      from = to;
    }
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

  public double rawNumber(int feature) {
    return numbers[feature];
  }

  public float weight(int row) {
    return weights[row];
  }

  public float label(int row) {
    return labels[row];
  }

  public int line(int row) {
    return lines[row];
  }
}
