package io.psnode.trainer.run;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Limits;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.stream.LongStream;

/**
 * How far a job has come, kept in the table NAME.steps so that it is replicated, saved and restored
 * with the model. A row holds eight bytes, one a float, which even 16-bit floats carry exactly.
 *
 * <p>Keys count from a hash of the job's description: upwards for the ranks' {@link StepCounter}s,
 * and downwards for the {@link Stage} and the validation losses. Rows 0, 1, 2 and so on hold the
 * description of the sync job that has begun and not ended.
 */
final class JobLog {
  static final int ROW_BYTES = 8;
  private static final int DESCRIPTION_ROWS = 32;
  private static final long[] DESCRIPTION_KEYS = LongStream.range(0, DESCRIPTION_ROWS).toArray();

  /** Where an async job is that holds out rows. A sync job's step number says the same. */
  enum Stage {
    EPOCHS,
    BEST_RESTORED,
    FINISHED
  }

  private final SparseTable table;
  private final String job;
  private final long firstKey;

  JobLog(PsClient ps, String model, String job) {
    this.table =
        ps.table(
            TableSpec.sparse(model + ".steps", ROW_BYTES)
                .optimizer(Optimizer.sgd(1))
                .init(Initializer.zeros()));
    this.job = job;
    this.firstKey = Keys.seedOf(job);
  }

  SparseTable table() {
    return table;
  }

  String job() {
    return job;
  }

  long stepKey(long rank) {
    return firstKey + rank;
  }

  /** The description of another sync job, if the model holds some of its steps and not all. */
  Optional<String> otherUnfinishedJob() {
    String other = new String(read(DESCRIPTION_KEYS), UTF_8).trim();
    if (other.isEmpty() || other.equals(job)) {
      return Optional.empty();
    }
    long first = Keys.seedOf(other);
    byte[] steps =
        read(LongStream.range(0, Limits.MAX_GROUP_SIZE).map(rank -> first + rank).toArray());
    return Arrays.equals(steps, new byte[steps.length]) ? Optional.empty() : Optional.of(other);
  }

  void beginSyncJob() {
    write(DESCRIPTION_KEYS, job.getBytes(UTF_8));
  }

  void endSyncJob() {
    if (new String(read(DESCRIPTION_KEYS), UTF_8).trim().equals(job)) {
      table.delete(DESCRIPTION_KEYS);
    }
  }

  Stage stage() {
    return Stage.values()[read(firstKey - 1)[0]];
  }

  void setStage(Stage stage) {
    write(
        new long[] {firstKey - 1},
        new byte[] {(byte) Arrays.asList(Stage.values()).indexOf(stage)});
  }

  /** The validation loss after an epoch, counted from 0, if it has been recorded. */
  OptionalDouble loss(int epoch) {
    long bits = ByteBuffer.wrap(read(lossKey(epoch))).getLong();
    return bits == 0 ? OptionalDouble.empty() : OptionalDouble.of(Double.longBitsToDouble(~bits));
  }

  /** The bits are inverted, so that a loss of 0 differs from a row that is missing. */
  void setLoss(int epoch, double loss) {
    write(
        new long[] {lossKey(epoch)},
        ByteBuffer.allocate(ROW_BYTES).putLong(~Double.doubleToLongBits(loss)).array());
  }

  private long lossKey(int epoch) {
    return firstKey - 2 - epoch;
  }

  private byte[] read(long... keys) {
    float[] values = table.pull(keys);
    byte[] bytes = new byte[values.length];
    for (int at = 0; at < bytes.length; at++) {
      bytes[at] = (byte) (int) values[at];
    }
    return bytes;
  }

  private void write(long[] keys, byte[] bytes) {
    float[] values = new float[keys.length * ROW_BYTES];
    for (int at = 0; at < bytes.length; at++) {
      values[at] = bytes[at] & 0xFF;
    }
    table.assign(keys, values);
  }
}
