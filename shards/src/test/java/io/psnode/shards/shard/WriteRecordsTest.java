package io.psnode.shards.shard;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class WriteRecordsTest {
  private static final long HOUR_MILLIS = 3_600_000;
  private static final ShardResult FULL = ShardResult.refused(ErrorCode.FULL, "no room");

  private final WriteRecords records = new WriteRecords();

  private static Caller caller(long client, long floor, long ageMillis) {
    return new Caller(client, floor, ageMillis, 0, 0, 0, 0);
  }

  private static byte[] bytesOf(WriteRecords records) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    records.writeTo(new DataOutputStream(bytes));
    return bytes.toByteArray();
  }

  /** Client n writes once, at n ms. */
  private static void crowd(WriteRecords records, int from, int to) {
    for (int client = from; client < to; client++) {
      records.record(client, 0, 0, ShardResult.DONE, client);
    }
  }

  @Test
  void aRepeatGetsTheFirstAnswerAndAnOvertakenWriteIsNew() {
    records.record(1, 2, 0, ShardResult.DONE, 0);
    records.record(1, 0, 0, FULL, 0);

    assertThat(records.earlierResult(caller(1, 0, 5), 0, 5)).isEqualTo(FULL);
    assertThat(records.earlierResult(caller(1, 0, 5), 1, 5)).isNull();
    assertThat(records.earlierResult(caller(1, 0, 5), 2, 5)).isEqualTo(ShardResult.DONE);
    assertThat(records.earlierResult(caller(2, 0, 5), 2, 5)).isNull();
  }

  @Test
  void aLateWriteBelowTheHighestFloorIsRefused() {
    records.record(1, 0, 0, ShardResult.DONE, 0);
    records.record(1, 6, 5, ShardResult.DONE, 0);
    records.record(1, 5, 0, ShardResult.DONE, 0);

    assertThat(records.earlierResult(caller(1, 0, 0), 0, 0).refusal()).isEqualTo(ErrorCode.TOO_OLD);
  }

  @Test
  void aClientTakesNoMoreRoomAsItGoesOn() throws IOException {
    records.record(1, 0, 0, ShardResult.DONE, 0);
    int bytes = bytesOf(records).length;
    for (long sequence = 1; sequence < 10_000; sequence++) {
      records.record(1, sequence, sequence, ShardResult.DONE, 0);
    }

    assertThat(bytesOf(records)).hasSize(bytes);
  }

  @Test
  void aWriteMayRunOnlySoFarAheadOfItsFloor() {
    assertThat(records.earlierResult(caller(1, 10, 0), 9 + Limits.MAX_OPEN_WRITES, 0)).isNull();
    for (long sequence : new long[] {10 + Limits.MAX_OPEN_WRITES, -1, Long.MAX_VALUE}) {
      assertThat(records.earlierResult(caller(1, 10, 0), sequence, 0).refusal())
          .isEqualTo(ErrorCode.INVALID);
    }
    assertThat(records.earlierResult(caller(1, Long.MIN_VALUE, 0), 0, 0).refusal())
        .isEqualTo(ErrorCode.INVALID);
  }

  @Test
  void clientsAreBoundedAndTheIdlestGoFirst() throws IOException {
    crowd(records, 0, WriteRecords.MAX_CLIENTS);
    int bytesWhenFull = bytesOf(records).length;
    records.record(0, 1, 0, ShardResult.DONE, HOUR_MILLIS);
    crowd(records, WriteRecords.MAX_CLIENTS, 3 * WriteRecords.MAX_CLIENTS + 1);

    assertThat(bytesOf(records).length).isLessThanOrEqualTo(bytesWhenFull);
    assertThat(records.earlierResult(caller(0, 0, HOUR_MILLIS), 0, HOUR_MILLIS))
        .isEqualTo(ShardResult.DONE);
  }

  @Test
  void aForgottenClientsRetryIsRefusedEvenAfterItHasWrittenAgain() {
    crowd(records, 0, WriteRecords.MAX_CLIENTS + 1);
    Caller oldRetry = caller(0, 0, HOUR_MILLIS);
    assertThat(records.earlierResult(oldRetry, 0, HOUR_MILLIS).refusal())
        .isEqualTo(ErrorCode.TOO_OLD);
    assertThat(records.earlierResult(caller(0, 0, 0), 1, HOUR_MILLIS)).isNull();

    records.record(0, 1, 0, ShardResult.DONE, HOUR_MILLIS);

    assertThat(records.earlierResult(oldRetry, 0, HOUR_MILLIS).refusal())
        .isEqualTo(ErrorCode.TOO_OLD);
    assertThat(records.earlierResult(caller(0, 0, 5_000), 2, HOUR_MILLIS)).isNull();
  }

  @Test
  void aMovedRecordJudgesAndForgetsAsItsSourceDoes() throws IOException {
    crowd(records, 0, WriteRecords.MAX_CLIENTS + 1);
    records.record(-1, 3, 2, FULL, HOUR_MILLIS);
    WriteRecords moved = new WriteRecords();
    moved.readFrom(new DataInputStream(new ByteArrayInputStream(bytesOf(records))));
    assertThat(moved.earlierResult(caller(0, 0, 9), 0, 9).refusal()).isEqualTo(ErrorCode.TOO_OLD);

    crowd(records, 10_000, 12_000);
    crowd(moved, 10_000, 12_000);

    assertThat(moved.earlierResult(caller(-1, 2, 1), 3, HOUR_MILLIS)).isEqualTo(FULL);
    assertThat(bytesOf(moved)).isEqualTo(bytesOf(records));
  }
}
