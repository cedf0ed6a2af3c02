package io.psnode.shards.replica;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.psnode.shards.replica.ReplicaMessage.Kind;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ReplicaMessageTest {
  private static ReplicaMessage message(Kind kind) {
    return new ReplicaMessage(
        kind, 1, 2, 3, 4L << 32, 5L << 32, 6L << 32, 9, ReplicaMessage.FULL, new byte[] {7, 8});
  }

  private static byte[] encoded(ReplicaMessage message) {
    ByteBuffer bytes = ByteBuffer.allocate(message.encodedBytes());
    message.encode(bytes);
    return bytes.array();
  }

  @ParameterizedTest
  @EnumSource
  void everyKindSurvivesTheWire(Kind kind) {
    assertThat(ReplicaMessage.decode(ByteBuffer.wrap(encoded(message(kind)))))
        .usingRecursiveComparison()
        .isEqualTo(message(kind));
  }

  @Test
  void fieldsThatALaterReleaseAddsToTheHeaderAreSkipped() {
    byte[] known = encoded(message(Kind.OPERATION));
    int headerBytes = known.length - 2;
    ByteBuffer later = ByteBuffer.allocate(known.length + 8);
    later.put(known, 0, headerBytes).putLong(-1).put(known, headerBytes, 2);
    later.putShort(2, (short) (headerBytes + 8));

    assertThat(ReplicaMessage.decode(later.flip()))
        .usingRecursiveComparison()
        .isEqualTo(message(Kind.OPERATION));
  }

  @Test
  void aShortMessageAnotherVersionAndAnUnknownKindAreRefused() {
    byte[] good = encoded(message(Kind.ACK));
    byte[] otherVersion = good.clone();
    otherVersion[0] = 1;
    byte[] unknownKind = good.clone();
    unknownKind[1] = -1;

    for (byte[] bad : new byte[][] {Arrays.copyOf(good, 39), otherVersion, unknownKind}) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> ReplicaMessage.decode(ByteBuffer.wrap(bad)))
          .withMessageContaining("peer message");
    }
  }
}
