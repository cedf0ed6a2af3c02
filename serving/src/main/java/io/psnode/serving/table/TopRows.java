package io.psnode.serving.table;

import io.psnode.api.internal.ErrorCode;
import io.psnode.transport.ServingCalls;
import java.util.Comparator;
import java.util.HashSet;
import java.util.Set;
import java.util.TreeSet;

/** The {@code k} best rows so far. Of equal scores the lower key wins. */
final class TopRows {
  private record Hit(long key, double score) {}

  private final int k;
  private final TreeSet<Hit> bestFirst =
      new TreeSet<>(Comparator.comparingDouble(Hit::score).reversed().thenComparingLong(Hit::key));

  /** A key that is deleted and put again during a search can be met in two rows. */
  private final Set<Long> keys = new HashSet<>();

  private double bar = Double.NEGATIVE_INFINITY;

  TopRows(int k) {
    this.k = k;
  }

  /** No row with a lower score can be among the best. */
  double bar() {
    return bar;
  }

  void offer(long key, double score) {
    if (score >= bar && keys.add(key)) {
      bestFirst.add(new Hit(key, score));
      if (bestFirst.size() > k) {
        keys.remove(bestFirst.last().key());
        bestFirst.pollLast();
      }
      bar = bestFirst.size() == k ? bestFirst.last().score() : bar;
    }
  }

  void offerAll(TopRows other) {
    other.bestFirst.forEach(hit -> offer(hit.key(), hit.score()));
  }

  ServingCalls.Found result() {
    long[] ids = new long[bestFirst.size()];
    float[] scores = new float[ids.length];
    int at = 0;
    for (Hit hit : bestFirst) {
      if (Float.isInfinite((float) hit.score())) {
        throw ErrorCode.INVALID.refusal("vector is so large that its scores overflow float32");
      }
      ids[at] = hit.key();
      scores[at++] = (float) hit.score();
    }
    return new ServingCalls.Found(ids, scores);
  }
}
