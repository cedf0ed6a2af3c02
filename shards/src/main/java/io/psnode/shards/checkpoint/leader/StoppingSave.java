package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.SaveRequest;
import io.psnode.shards.checkpoint.protocol.StateMachine;
import io.psnode.shards.state.WriteFence;
import java.util.Optional;

/**
 * A stopping server's request for a checkpoint of all tables. Its result is the checkpoint's name,
 * or none if there is nothing to save.
 *
 * <pre>
 * [raise the write fence] -> ask the leader until it is done -> after a failure, look in the store
 * </pre>
 *
 * With the fence, all servers ask for the same job, and it holds every write that was or will be
 * acknowledged until a server that stays lifts the fence.
 */
final class StoppingSave extends StateMachine<Optional<String>> {
  /** Longer than the leader keeps trying, so that its own refusal comes first. */
  private static final long RETRY_FOR_MILLIS = 60_000;

  private static final long RETRY_MILLIS = 200;

  private final boolean last;
  private long requestId;
  private long giveUpMillis = Long.MAX_VALUE;

  /** {@code last} says that no server stays. */
  StoppingSave(CheckpointHost host, boolean last) {
    super(host);
    this.last = last;
    this.requestId = host.randomId();
  }

  @Override
  protected void begin() {
    WriteFence fence = WriteFence.in(host.state().notes());
    if (last && fence == null) {
      await(
          commit(new CheckpointDecision.RaiseFence(host.self(), requestId)),
          raised -> askUnderFence(),
          refusal -> retry(refusal, this::begin));
    } else {
      askUnderFence();
    }
  }

  /** A fence that was lifted at once has left this server's shards to one that stays. */
  private void askUnderFence() {
    WriteFence fence = WriteFence.in(host.state().notes());
    requestId = fence != null ? fence.requestId() : requestId;
    ask();
  }

  private void ask() {
    long leader = CheckpointLeader.of(host);
    if (!host.state().catalog().freed().isEmpty()) {
      // Only servers with data folders get here, and they finish the restore when they are back.
      finish(Optional.empty());
      return;
    } else if (leader == 0) {
      lookInStore(ErrorCode.RETRY.refusal("no server with a checkpoint folder is up"));
      return;
    }
    await(
        host.askToSave(leader, SaveRequest.automatic(requestId)),
        name -> {
          giveUpMillis = Long.MAX_VALUE;
          name.ifPresentOrElse(done -> finish(name), this::ask);
        },
        this::lookInStore);
  }

  /** The leader may be stopping too, and leaves as soon as the checkpoint is published. */
  private void lookInStore(Refusal refusal) {
    await(
        host.onFiles(() -> Optional.ofNullable(host.store().list().withId(requestId))),
        found ->
            found.ifPresentOrElse(
                saved -> finish(Optional.of(saved.name())), () -> retry(refusal, this::ask)),
        unreadable -> retry(refusal, this::ask));
  }

  private void retry(Refusal refusal, Runnable again) {
    giveUpMillis = Math.min(giveUpMillis, host.monotonicMillis() + RETRY_FOR_MILLIS);
    if (refusal.code() != ErrorCode.RETRY || host.monotonicMillis() > giveUpMillis) {
      throw refusal;
    }
    after(RETRY_MILLIS, again);
  }
}
