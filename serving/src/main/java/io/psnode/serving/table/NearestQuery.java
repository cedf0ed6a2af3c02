package io.psnode.serving.table;

import io.psnode.api.internal.ErrorCode;
import io.psnode.transport.ServingCalls;

/** A search that is known to be valid. The message of a refusal starts with the field's name. */
public final class NearestQuery {
  final float[] vector;
  final int k;
  final boolean cosine;
  final double length;

  public NearestQuery(float[] vector, int dim, int k, String metric) {
    this.vector = vector;
    this.k = k;
    this.cosine = metric.equals("cosine");
    this.length = Math.sqrt(WeightTable.exactDot(vector, vector));
    require(cosine || metric.equals("dot"), "metric must be dot or cosine");
    require(
        k >= 1 && k <= ServingCalls.MAX_K,
        "k is " + k + "; it must be from 1 to " + ServingCalls.MAX_K);
    require(
        vector.length == dim,
        "vector has " + vector.length + " values, and the table's rows have " + dim);
    require(Double.isFinite(length), "vector must have only finite values");
    require(!cosine || length > 0, "vector is all zeros, which has no cosine");
  }

  private static void require(boolean holds, String fault) {
    if (!holds) {
      throw ErrorCode.INVALID.refusal(fault);
    }
  }

  /** A row of zeros has the cosine 0. */
  double score(float[] row) {
    double dot = WeightTable.exactDot(vector, row);
    return cosine && dot != 0 ? dot / (length * Math.sqrt(WeightTable.exactDot(row, row))) : dot;
  }
}
