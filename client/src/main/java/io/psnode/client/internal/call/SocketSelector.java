package io.psnode.client.internal.call;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.transport.Polling;
import java.io.IOException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;

/** Finds the sockets that are ready, for the one thread that runs the {@link EventLoop}. */
final class SocketSelector {
  final Selector selector;

  /** The sockets that the last select found ready. */
  final List<SelectionKey> ready = new ArrayList<>();

  private final Polling polling = new Polling();

  SocketSelector() {
    try {
      selector = Selector.open();
    } catch (IOException e) {
      throw new PsException("cannot open a selector: " + e, Outcome.NOT_APPLIED);
    }
  }

  /**
   * Tells the size of the call that the next wait is for. It sleeps through a large call, which
   * leaves the core to the model, and through a sync step, which has a size of 0.
   */
  void sent(long weightBytes) {
    if (weightBytes > 0 && weightBytes < Polling.SMALL_BYTES) {
      polling.smallRequestPassed();
    }
  }

  void poll() {
    select(0);
  }

  /** May return with nothing ready. While it polls, it looks only once. */
  void await(long millis) {
    if (polling.again(System.nanoTime())) {
      polling.giveWay();
      poll();
      if (ready.isEmpty()) {
        return;
      }
    } else {
      select(millis);
    }
    polling.endWait(System.nanoTime());
  }

  private void select(long millis) {
    ready.clear();
    try {
      if (millis == 0) {
        selector.selectNow(ready::add);
      } else {
        selector.select(ready::add, millis);
      }
    } catch (ClosedSelectorException e) {
      // Closing has ended every call, which ends the loop.
    } catch (IOException e) {
      throw new PsException("cannot wait for the sockets: " + e, Outcome.UNKNOWN);
    }
  }
}
