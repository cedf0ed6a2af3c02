package io.psnode.trainer.run;

import io.psnode.client.Batch;
import io.psnode.client.GroupMember;
import io.psnode.client.SparseTable;
import java.util.stream.LongStream;

/**
 * Counts a sync job's steps in the table NAME.steps, one row a rank. The count travels in the step
 * that it counts, so every checkpoint of the model says where to resume. It is written in digits
 * small enough for 16-bit floats, and moved by SGD at rate 1 because a step holds only pushes.
 */
final class StepCounter {
  private static final int DIGITS = JobLog.ROW_BYTES;
  private static final int DIGIT_BITS = 7;

  private final SparseTable table;
  private final long[] allKeys;
  private final long[] ownKey;
  private float[] ownDigits = new float[DIGITS];

  StepCounter(JobLog log, int ranks, int rank) {
    table = log.table();
    allKeys = LongStream.range(0, ranks).map(log::stepKey).toArray();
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
