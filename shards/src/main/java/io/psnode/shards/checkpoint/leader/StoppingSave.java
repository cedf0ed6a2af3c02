package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.SaveRequest;
import io.psnode.shards.checkpoint.protocol.StateMachine;
import io.psnode.shards.state.WriteFence;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A stopping server's request for a checkpoint of each namespace. Its result names the checkpoints,
 * and is none if there is nothing to save.
 *
 * <pre>
 * [raise the write fence] -> for each namespace: ask the leader until it is done
 *                                                -> after a failure, look in the store
 * </pre>
 *
 * With the fence, all servers ask for the same jobs, and those hold every write that was or will be
 * acknowledged until a server that stays lifts the fence.
 */
final class StoppingSave extends StateMachine<Optional<String>> {
  /** Longer than the leader keeps trying, so that its own refusal comes first. */
  private static final long RETRY_FOR_MILLIS = 60_000;

  private static final long RETRY_MILLIS = 200;

  private final CheckpointSettings settings;
  private final boolean last;
  private final ArrayDeque<String> namespaces = new ArrayDeque<>();
  private final List<String> saved = new ArrayList<>();
  private @Nullable Refusal firstFailure;
  private long requestId;
  private long giveUpMillis = Long.MAX_VALUE;

  /** {@code last} says that no server stays. */
  StoppingSave(CheckpointHost host, CheckpointSettings settings, boolean last) {
    super(host);
    this.settings = settings;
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
    namespaces.addAll(settings.worthSaving(host.state()));
    ask();
  }

  /** The leader knows a job by its id, so each namespace's save has another. */
  private SaveRequest request() {
    String namespace = namespaces.element();
    return SaveRequest.beforeStopping(
        namespace.equals(Namespaces.DEFAULT) ? requestId : (requestId ^ Keys.seedOf(namespace)) | 1,
        namespace);
  }

  private void ask() {
    // Only servers with data folders have freed tables, and they finish that restore when they are
    // back.
    namespaces.removeIf(host.state().catalog()::hasFreedIn);
    long leader = CheckpointLeader.of(host);
    if (namespaces.isEmpty() && firstFailure != null) {
      fail(firstFailure);
    } else if (namespaces.isEmpty()) {
      finish(saved.isEmpty() ? Optional.empty() : Optional.of(String.join(", ", saved)));
    } else if (leader == 0 || !host.state().policy().checkpoints()) {
      lookInStore(ErrorCode.RETRY.refusal("no server with a checkpoint folder is up"));
    } else {
      await(
          host.askToSave(leader, request()),
          name -> {
            giveUpMillis = Long.MAX_VALUE;
            name.ifPresentOrElse(this::done, this::ask);
          },
          this::lookInStore);
    }
  }

  private void done(String checkpoint) {
    saved.add(checkpoint + Namespaces.suffix(namespaces.remove()));
    ask();
  }

  /** The leader may be stopping too, and leaves as soon as the checkpoints are published. */
  private void lookInStore(Refusal refusal) {
    SaveRequest request = request();
    await(
        host.onStore(
            () ->
                Optional.ofNullable(
                    host.store(request.namespace()).list().withId(request.requestId()))),
        found ->
            found.ifPresentOrElse(checkpoint -> done(checkpoint.name()), () -> askAgain(refusal)),
        unreadable -> askAgain(refusal));
  }

  /** A namespace that cannot be saved must not cost the others their checkpoints. */
  private void askAgain(Refusal refusal) {
    if (refusal.code() == ErrorCode.RETRY) {
      retry(refusal, this::ask);
    } else {
      firstFailure = firstFailure == null ? refusal : firstFailure;
      namespaces.remove();
      ask();
    }
  }

  private void retry(Refusal refusal, Runnable again) {
    giveUpMillis = Math.min(giveUpMillis, host.monotonicMillis() + RETRY_FOR_MILLIS);
    if (refusal.code() != ErrorCode.RETRY || host.monotonicMillis() > giveUpMillis) {
      throw refusal;
    }
    after(RETRY_MILLIS, again);
  }
}
