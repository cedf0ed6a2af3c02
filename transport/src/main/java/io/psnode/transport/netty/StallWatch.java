package io.psnode.transport.netty;

import io.netty.channel.Channel;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.LongPredicate;

/**
 * Tells the node's budgets whether a connection is stalled: for a second, its client has sent next
 * to nothing of a frame that it began, or read next to nothing of its replies. It looks only while
 * the connection holds bytes of a budget, so an idle one costs no timer.
 */
final class StallWatch {
  private static final int CHECK_MILLIS = 500;
  private static final int MIN_BYTES_PER_CHECK = 32 << 10;

  /** The socket is served between two checks, so a pause of this process is not held against it. */
  private static final int CHECKS_TO_STALL = 2;

  private final Channel channel;
  private final LongPredicate lagging;
  private final List<ByteBudget.Account> accounts = new CopyOnWriteArrayList<>();
  private final AtomicBoolean watching = new AtomicBoolean();
  private int laggingChecks;

  /**
   * {@code lagging} says whether fewer than so many bytes that were due moved since its last call.
   */
  StallWatch(Channel channel, LongPredicate lagging) {
    this.channel = channel;
    this.lagging = lagging;
  }

  ByteBudget.Account openAccount(ByteBudget budget) {
    ByteBudget.Account account = budget.open(this::watch, channel::close);
    accounts.add(account);
    return account;
  }

  private void watch() {
    if (!watching.get() && watching.compareAndSet(false, true)) {
      RowNetwork.runOn(channel, this::check);
    }
  }

  private void check() {
    boolean holding = holdsBytes();
    laggingChecks = lagging.test(MIN_BYTES_PER_CHECK) && holding ? laggingChecks + 1 : 0;
    accounts.forEach(account -> account.setStalled(laggingChecks >= CHECKS_TO_STALL));
    // Resting comes late too, so that a busy connection starts no timer for each frame.
    channel
        .eventLoop()
        .schedule(holding ? this::check : this::rest, CHECK_MILLIS, TimeUnit.MILLISECONDS);
  }

  private void rest() {
    watching.set(false);
    if (holdsBytes()) {
      watch();
    }
  }

  private boolean holdsBytes() {
    return accounts.stream().anyMatch(ByteBudget.Account::holdsBytes);
  }
}
