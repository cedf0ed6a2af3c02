package io.psnode.actors.session;

import io.psnode.actors.peers.Handshaker;
import io.psnode.api.internal.Layout;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Layouts;
import io.psnode.shards.state.NodeInfo;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;

/** The newest committed state that this node knows, for any thread to read. */
public final class ClusterView {
  private final Handshaker handshaker;
  private final Function<ClusterState, String> awaitedRestore;
  private final Set<Runnable> waiting = new HashSet<>();
  private volatile ClusterState state = ClusterState.UNKNOWN;
  private volatile boolean serving;
  private volatile boolean finishingSteps;
  private volatile boolean stopped;
  private volatile boolean caughtUp;
  private volatile ClusterMembers members = ClusterMembers.NONE;
  private volatile String doubt = "the coordinator";

  /** {@code awaitedRestore} describes the restore that a new cluster is waiting for. */
  public ClusterView(Handshaker handshaker, Function<ClusterState, String> awaitedRestore) {
    this.awaitedRestore = awaitedRestore;
    this.handshaker = handshaker;
  }

  public ClusterState state() {
    return state;
  }

  /** Whether this node accepts clients' pulls and pushes. */
  public boolean serving() {
    return serving && !stopped && doubt.isEmpty();
  }

  /**
   * Whether sync steps are still taken though all servers are stopping. The last checkpoint needs
   * them to bring every shard to one step, and the write fence keeps each primary from more.
   */
  boolean finishingSteps() {
    return finishingSteps && !stopped && doubt.isEmpty();
  }

  /** Whether, at some time in this run, every shard had all the copies that it could have. */
  public boolean caughtUp() {
    return caughtUp;
  }

  public void setCaughtUp() {
    caughtUp = true;
  }

  public void stopServing() {
    stopped = true;
  }

  /** While it waits for someone, the node serves no rows: its state may be out of date. */
  public void setDoubt(String waitingFor) {
    doubt = waitingFor;
  }

  public void publish(ClusterState newest, ClusterMembers present) {
    List<Runnable> woken;
    synchronized (this) {
      members = present;
      finishingSteps = newest.ready() && allStopping(newest);
      serving = awaitedBy(newest).isEmpty();
      state = newest;
      woken = List.copyOf(waiting);
      waiting.clear();
    }
    woken.forEach(Runnable::run);
  }

  private boolean allStopping(ClusterState now) {
    List<NodeInfo> servers = presentServers(now);
    return !servers.isEmpty() && servers.stream().allMatch(NodeInfo::leaving);
  }

  private List<NodeInfo> presentServers(ClusterState now) {
    return now.nodes().stream().filter(node -> node.server() && !members.gone(node.id())).toList();
  }

  /** Whether this node knows that version. If it does not, {@code wake} runs at the next change. */
  public synchronized boolean knowsOrWait(long version, Runnable wake) {
    boolean knows = state.version() >= version;
    if (!knows) {
      waiting.add(wake);
    }
    return knows;
  }

  /** Completes with true once this node knows that version, or with false after the timeout. */
  public CompletableFuture<Boolean> awaitVersion(long version, Duration timeout) {
    CompletableFuture<Boolean> known = new CompletableFuture<>();
    Runnable check =
        new Runnable() {
          @Override
          public void run() {
            synchronized (ClusterView.this) {
              if (known.isDone() || !knowsOrWait(version, this)) {
                return;
              }
            }
            known.complete(true);
          }
        };
    check.run();
    return known
        .completeOnTimeout(false, timeout.toMillis(), TimeUnit.MILLISECONDS)
        .whenComplete((result, failure) -> stopWaiting(check));
  }

  public synchronized void stopWaiting(Runnable wake) {
    waiting.remove(wake);
  }

  public Layout layout() {
    ClusterState now = state;
    return Layouts.of(now, waitingFor(now));
  }

  /** Why clients are not served; empty if they are. */
  public String waitingFor(ClusterState now) {
    if (stopped) {
      return "another node, as this one is stopping";
    }
    String joining = handshaker.waitingFor();
    String doubted = doubt;
    return !joining.isEmpty() ? joining : !doubted.isEmpty() ? doubted : awaitedBy(now);
  }

  private String awaitedBy(ClusterState now) {
    if (now.nodes().isEmpty()) {
      return "the coordinator";
    } else if (now.placements().isEmpty()) {
      return Math.max(1, now.policy().minServers())
          + " servers (--min-servers), of which "
          + presentServers(now).size()
          + " are up";
    } else if (!now.ready()) {
      return awaitedRestore.apply(now);
    } else if (allStopping(now)) {
      // A write acknowledged after their last checkpoint would be lost.
      return "a server, as all are stopping";
    }
    return "";
  }
}
