package io.psnode.actors.membership;

import io.psnode.actors.settings.Failures;
import io.psnode.actors.settings.Seed;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.netty.Link;
import java.util.stream.StreamSupport;
import org.apache.pekko.cluster.Cluster;
import org.apache.pekko.cluster.ClusterEvent.CurrentClusterState;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Makes a member keep contacting one absent seed, so that a restarted seed rejoins instead of
 * forming a second cluster. A seed is present while Pekko can reach it and an idle link to it stays
 * open: the link notices a killed process at once, long before the failure detector does.
 */
public final class SeedWatch {
  public static final long ROUND_MILLIS = 1_000;

  private static final Logger LOG = LoggerFactory.getLogger(SeedWatch.class);

  private final Seed seed;
  private final SeedCaller caller;
  private final Cluster cluster;

  private @Nullable Link held;
  private boolean warned;

  public SeedWatch(Seed seed, SeedCaller caller, Cluster cluster) {
    this.seed = seed;
    this.caller = caller;
    this.cluster = cluster;
  }

  /** Calls without waiting for the last round's call, which may hang on a host that was down. */
  public synchronized void round() {
    if (held != null && isPresent(held)) {
      return;
    }
    hold(null);
    caller.invite(seed).whenComplete(this::answered);
  }

  private boolean isPresent(Link link) {
    long id = link.welcome().node().id();
    CurrentClusterState state = cluster.state();
    return StreamSupport.stream(state.getMembers().spliterator(), false)
        .filter(member -> member.uniqueAddress().longUid() == id)
        .anyMatch(member -> !state.getUnreachable().contains(member));
  }

  private synchronized void answered(@Nullable Link link, @Nullable Throwable failure) {
    if (link != null) {
      hold(link);
      link.whenClosed(() -> lost(link));
      warned = false;
    } else if (!warned && failure != null && Refusal.of(failure).code() == ErrorCode.DENIED) {
      LOG.warn("Seed {} is not of this cluster: {}", seed, Failures.describe(failure));
      warned = true;
    }
  }

  private synchronized void lost(Link link) {
    if (link.equals(held)) {
      held = null;
    }
  }

  private void hold(@Nullable Link link) {
    Link old = held;
    held = link;
    if (old != null) {
      old.close();
    }
  }
}
