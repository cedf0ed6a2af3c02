package io.psnode.client.internal.connection;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Layout;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.Calls;
import io.psnode.transport.Frame;
import io.psnode.transport.Json;
import io.psnode.transport.MalformedFrameException;
import java.io.IOException;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The client's picture of the cluster: its nodes, the connections to them, and the layout. Asks for
 * the layout whenever something is slow, because a frozen node never closes its socket. Guarded by
 * the event loop's lock.
 */
public final class NodeRegistry {
  /** Starts a dial, whose end comes back through {@link #dialled} or {@link #dialFailed}. */
  public interface Dialling {
    void start(RemoteNode node, @Nullable String clusterId);
  }

  public static final long SLOW_NANOS = TimeUnit.SECONDS.toNanos(1);
  private static final long REFRESH_PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(200);
  private static final int NODES_PER_REFRESH = 3;
  private static final byte[] NO_ARGUMENTS = Json.write(new Calls.None());

  private final List<HostPort> seeds;
  private final Dialling dialling;
  private List<RemoteNode> all;
  private List<RemoteNode> members = List.of();
  private Layout layout = new Layout(0, false, "", List.of(), List.of());
  private volatile int shardCount;
  private volatile long version;
  private volatile @Nullable String clusterId;
  private long layoutsHeard;
  private int preferred;
  private int nextAsked;
  private boolean refreshWanted;
  private long refreshedNanos = System.nanoTime() - SLOW_NANOS;
  private long deniedNanos;
  private boolean changed;

  public NodeRegistry(List<HostPort> seeds, @Nullable String clusterId, Dialling dialling) {
    this.seeds = seeds;
    this.clusterId = clusterId;
    this.dialling = dialling;
    this.all = seeds.stream().distinct().map(RemoteNode::new).toList();
  }

  public List<RemoteNode> all() {
    return all;
  }

  /** 0 until the cluster is first ready. Needs no lock. */
  public int shardCount() {
    return shardCount;
  }

  /** The highest version in any answer. Needs no lock. */
  public long version() {
    return version;
  }

  /** Needs no lock. */
  public @Nullable String clusterId() {
    return clusterId;
  }

  public String waitingFor() {
    return layout.waitingFor();
  }

  public long layoutsHeard() {
    return layoutsHeard;
  }

  public int epoch(int shard) {
    return layout.shards().get(shard).epoch();
  }

  /** Null when every copy of the shard is lost. */
  public @Nullable RemoteNode primary(int shard) {
    int primary = layout.shards().get(shard).primary();
    return primary < 0 ? null : members.get(primary);
  }

  /** Whether a connection or the layout has changed since the last time that this was asked. */
  public boolean takeChanged() {
    boolean was = changed;
    changed = false;
    return was;
  }

  /** The node's connection; without one, a dial is under way or due soon. */
  public @Nullable NodeConnection connect(RemoteNode node, long nowNanos) {
    if (node.connection == null && !node.dialling && node.redial.due(nowNanos)) {
      node.dialling = true;
      dialling.start(node, clusterId);
    }
    return node.connection;
  }

  /** A node that can take a call now. It stays the same one while all goes well. */
  public @Nullable RemoteNode pick(long nowNanos) {
    for (int i = 0; i < all.size(); i++) {
      int index = (preferred + i) % all.size();
      if (all.get(index).responsive(nowNanos)) {
        preferred = index;
        return all.get(index);
      }
    }
    all.forEach(node -> connect(node, nowNanos));
    return null;
  }

  /** Makes {@link #pick} try the others before it comes back to this node. */
  public void passOver(RemoteNode node) {
    preferred = (all.indexOf(node) + 1) % all.size();
    wantLayout();
  }

  public void wantLayout() {
    refreshWanted = true;
  }

  public void sawVersion(long seen) {
    version = Math.max(version, seen);
  }

  /** Notes the version in an answer of {@code node}, and asks it for the layout if that is news. */
  public void sawVersion(long seen, RemoteNode node, long nowNanos) {
    sawVersion(seen);
    if (seen > layout.version()) {
      probe(node, nowNanos);
    }
  }

  /**
   * Probes or closes silent connections, and asks for the layout when that is due. {@code slow}
   * says that some call has taken long, which may mean that the layout is out of date.
   */
  public void watch(long nowNanos, boolean slow) {
    for (RemoteNode node : all) {
      NodeConnection connection = node.connection;
      if (node.unansweredNanos(nowNanos) > RemoteNode.GIVE_UP_NANOS) {
        disconnect(node, "it was silent for 10 s", nowNanos);
      } else if (connection != null && connection.silenceNanos(nowNanos) > SLOW_NANOS) {
        probe(node, nowNanos);
      }
    }
    long pauseNanos = refreshWanted ? REFRESH_PAUSE_NANOS : SLOW_NANOS;
    if ((refreshWanted || slow) && nowNanos - refreshedNanos >= pauseNanos) {
      refreshWanted = false;
      refreshedNanos = nowNanos;
      for (int i = 0; i < Math.min(NODES_PER_REFRESH, all.size()); i++) {
        nextAsked = (nextAsked + 1) % all.size();
        probe(all.get(nextAsked), nowNanos);
      }
    }
  }

  private void probe(RemoteNode node, long nowNanos) {
    NodeConnection connection = connect(node, nowNanos);
    if (connection != null && !node.probing) {
      node.probing = true;
      node.probedNanos = nowNanos;
      connection.call(Calls.LAYOUT, NO_ARGUMENTS, (frame, now) -> probed(node, frame, now));
    }
  }

  private void probed(RemoteNode node, ByteBuffer frame, long nowNanos) {
    node.probing = false;
    if (Frame.type(frame) == Frame.ERROR) {
      return;
    }
    Layout heard = Json.read(Layout.class, Frame.json(frame));
    if (!heard.shards().isEmpty() && node.connection != null && !node.connection.identified) {
      // It has joined a cluster since the handshake, and only a new handshake tells which.
      disconnect(node, null, nowNanos);
      return;
    }
    layoutsHeard++;
    adoptIfNewer(heard, nowNanos);
  }

  private void adoptIfNewer(Layout heard, long nowNanos) {
    if (heard.version() <= layout.version() && shardCount != 0) {
      return;
    }
    int shards = heard.shards().size();
    if (shards > Limits.MAX_SHARDS
        || (shardCount != 0 && shards != shardCount)
        || heard.shards().stream().anyMatch(route -> route.primary() >= heard.nodes().size())) {
      throw new MalformedFrameException("it sent a layout that contradicts itself");
    }
    List<RemoteNode> known = new ArrayList<>(all);
    List<RemoteNode> listed =
        heard.nodes().stream().map(HostPort::parse).map(at -> find(known, at)).toList();
    for (RemoteNode node : List.copyOf(known)) {
      if (!listed.contains(node) && !seeds.contains(node.address)) {
        disconnect(node, "it is no longer a member", nowNanos);
        known.remove(node);
      }
    }
    all = List.copyOf(known);
    members = listed;
    layout = heard;
    shardCount = shards;
    sawVersion(heard.version());
    changed = true;
  }

  private static RemoteNode find(List<RemoteNode> known, HostPort address) {
    for (RemoteNode node : known) {
      if (node.address.equals(address)) {
        return node;
      }
    }
    RemoteNode node = new RemoteNode(address);
    known.add(node);
    return node;
  }

  /**
   * Takes over a socket whose handshake is done, or throws and leaves it to the caller to close.
   */
  public void dialled(
      RemoteNode node, Dialer.Established established, Selector selector, long nowNanos)
      throws IOException {
    String theirs = established.welcome().clusterId();
    if (!all.contains(node)) {
      throw new IOException("it is no longer a member");
    } else if (clusterId == null) {
      clusterId = theirs;
    } else if (theirs == null) {
      throw new IOException("it belongs to no cluster now");
    } else if (!theirs.equals(clusterId)) {
      throw ErrorCode.DENIED.refusal(
          "it belongs to another cluster than the one that this client connected to");
    }
    node.connection = new NodeConnection(node.address, established, selector);
    node.dialling = false;
    node.denied = false;
    changed = true;
    probe(node, nowNanos);
  }

  public void dialFailed(RemoteNode node, Exception failure, long nowNanos) {
    node.dialling = false;
    node.denied = failure instanceof Refusal refusal && refusal.code() == ErrorCode.DENIED;
    node.problem = reason(failure);
    node.redial.failed(nowNanos);
    deniedNanos = node.denied ? nowNanos : deniedNanos;
    changed |= node.denied;
    wantLayout();
  }

  public void broken(NodeConnection connection, Exception failure, long nowNanos) {
    for (RemoteNode node : all) {
      if (node.connection == connection) {
        disconnect(node, reason(failure), nowNanos);
      }
    }
  }

  private void disconnect(RemoteNode node, @Nullable String problem, long nowNanos) {
    NodeConnection connection = node.connection;
    if (connection == null) {
      return;
    }
    if (problem != null && connection.hasRowsOpen()) {
      ClientLog.warn("Lost server " + node.address + ": " + problem + ". Resending");
    }
    connection.close();
    node.connection = null;
    node.probing = false;
    node.problem = problem;
    node.redial.failed(nowNanos);
    changed = true;
    wantLayout();
  }

  private static String reason(Exception failure) {
    String message = failure.getMessage();
    return message == null || failure instanceof UnknownHostException
        ? failure.toString()
        : message;
  }

  /** Why the cluster denies this client access, or null while some node may still accept it. */
  public @Nullable String denial() {
    String denial = null;
    for (RemoteNode node : all) {
      if (node.connection != null || node.dialling || node.problem == null) {
        return null;
      }
      if (node.denied) {
        denial = "refused by " + node.address + ": " + node.problem;
      }
    }
    return denial;
  }

  public boolean deniedSince(long nanos) {
    return deniedNanos - nanos >= 0;
  }

  public String describe(long nowNanos) {
    return all.stream()
        .limit(10)
        .map(node -> node.describe(nowNanos))
        .collect(Collectors.joining(", "));
  }
}
