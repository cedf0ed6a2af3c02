package io.psnode.trainer.run;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import io.psnode.client.Batch;
import io.psnode.client.GroupMember;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.util.stream.LongStream;

/**
 * Counts a sync job's steps in the table NAME.steps, one row a rank. The count travels in the step
 * that it counts, so every checkpoint of the model says where to resume. It is written in digits
 * small enough for 16-bit floats, and moved by SGD at rate 1 because a step holds only pushes.
 */
final class StepCounter {
  private static final int DIGITS = 8;
  private static final int DIGIT_BITS = 7;

  private final SparseTable table;
  private final long[] allKeys;
  private final long[] ownKey;
  private float[] ownDigits = new float[DIGITS];

  /** Jobs that differ in {@code source} count apart. */
  StepCounter(PsClient ps, String model, String source, int ranks, int rank) {
    table =
        ps.table(
            TableSpec.sparse(model + ".steps", DIGITS)
                .optimizer(Optimizer.sgd(1))
                .init(Initializer.zeros()));
    long firstKey = Keys.seedOf(source);
    allKeys = LongStream.range(0, ranks).map(each -> firstKey + each).toArray();
    ownKey = new long[] {allKeys[rank]};
  }

  /** The steps that the model holds. */
  long stepsDone() {
    float[] digits = table.pull(allKeys);
    long most = 0;
    for (int rank = 0; rank < allKeys.length; rank++) {
      long steps = 0;
      for (int digit = 0; digit < DIGITS; digit++) {
        steps |= (long) digits[rank * DIGITS + digit] << (digit * DIGIT_BITS);
      }
      most = Math.max(most, steps);
    }
    return most;
  }

  /** Reads this rank's row, which a predecessor may have left at any count. */
  void start(GroupMember member) {
    member.pull(Batch.create().pull(table, ownKey, ownDigits));
  }

  void addPush(Batch call, long stepsDone) {
    float[] digits = new float[DIGITS];
    float[] gradient = new float[DIGITS];
    for (int digit = 0; digit < DIGITS; digit++) {
      digits[digit] = (float) ((stepsDone >> (digit * DIGIT_BITS)) & ((1 << DIGIT_BITS) - 1));
      gradient[digit] = ownDigits[digit] - digits[digit];
    }
    call.push(table, ownKey, gradient);
    ownDigits = digits;
  }
}
