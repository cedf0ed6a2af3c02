package io.psnode.actors.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.transport.RowsShape;
import org.junit.jupiter.api.Test;

class CoreSharingTest {
  private static final int BYTES = 512 << 10;
  private static final RowsShape SHORT_PULL = new RowsShape(8, BYTES, 8_192, false, false, false);
  private static final RowsShape SHORT_PUSH = new RowsShape(8, 0, 8_192, true, false, false);
  private static final RowsShape LONG_PULL = new RowsShape(8, BYTES, 128, false, false, false);

  @Test
  void aRemoteClientIsLeftNothing() {
    CoreSharing cores = new CoreSharing(false, 2);

    assertThat(cores.helpers(LONG_PULL, BYTES)).isEqualTo(8);
    assertThat(cores.freesCoreEarly(SHORT_PULL)).isFalse();
  }

  @Test
  void aLocalClientIsLeftOneCoreForLongRows() {
    assertThat(new CoreSharing(true, 2).helpers(LONG_PULL, BYTES)).isZero();
    assertThat(new CoreSharing(true, 6).helpers(LONG_PULL, BYTES)).isEqualTo(4);
    assertThat(new CoreSharing(true, 2).helpers(SHORT_PULL, BYTES)).isEqualTo(8);
  }

  @Test
  void aConnectionInLockstepGetsHalfOfTheThreads() {
    RowsShape pull = new RowsShape(8, BYTES, 8_192, false, false, true);

    assertThat(new CoreSharing(true, 2).helpers(pull, BYTES)).isZero();
    assertThat(new CoreSharing(true, 6).helpers(pull, BYTES)).isEqualTo(2);
  }

  @Test
  void aLocalClientIsLeftOneCoreAtTheEndOfAPull() {
    CoreSharing cores = new CoreSharing(true, 2);

    assertThat(cores.freesCoreEarly(SHORT_PULL)).isTrue();
    assertThat(cores.freesCoreEarly(SHORT_PUSH)).isFalse();
  }
}
