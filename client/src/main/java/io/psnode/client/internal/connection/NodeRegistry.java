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
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The client's picture of the cluster: its nodes, the connections to them, and the layout. Listens
 * for a new layout whenever something is slow, because a frozen node never closes its socket.
 * Guarded by the event loop's lock.
 */
public final class NodeRegistry {
  /** What the registry needs of the world around it. */
  public interface Host {
    /** Starts a dial, whose end comes back through {@link #dialled} or {@link #dialFailed}. */
    void dial(RemoteNode node, @Nullable String clusterId);

    void warn(String message);
  }

  /** While a call is older than this, the client listens for a new layout. */
  public static final long SLOW_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  private static final byte[] NO_ARGUMENTS = Json.write(new Calls.None());

  private final List<HostPort> seeds;
  private final Host host;
  private final LayoutWatch layoutWatch = new LayoutWatch(this);
  private List<RemoteNode> all;
  private List<RemoteNode> members = List.of();
  private Layout layout = new Layout(0, false, "", List.of(), List.of());
  private volatile int shardCount;
  private volatile long version;
  private volatile @Nullable String clusterId;
  private long layoutsHeard;
  private int preferred;
  private @Nullable RemoteNode picked;
  private boolean layoutWanted;
  private long deniedNanos;
  private boolean changed;

  public NodeRegistry(List<HostPort> seeds, @Nullable String clusterId, Host host) {
    this.seeds = seeds;
    this.clusterId = clusterId;
    this.host = host;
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

  public long layoutVersion() {
    return layout.version();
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
      host.dial(node, clusterId);
    }
    return node.connection;
  }

  /**
   * A node that can take a call now. It stays the same one while all goes well, and its successor
   * is one that has just answered, so that a call does not move on to a frozen node.
   */
  public @Nullable RemoteNode pick(long nowNanos) {
    if (picked != null && picked.responsive(nowNanos)) {
      return picked;
    }
    picked = null;
    for (int i = 0; i < all.size(); i++) {
      RemoteNode node = all.get((preferred + i) % all.size());
      if (node.heardLately(nowNanos) && !isLoadingReplica(node)) {
        picked = node;
        if (layout.ofReplica() && shardCount > 0) {
          // Rows go where calls go: another replica may not have a table that this one has opened.
          members = List.of(node);
          changed = true;
        }

        return node;
      }
    }
    all.forEach(node -> probe(node, nowNanos));
    return null;
  }

  /** A replica names no cluster in its handshake until it has loaded. */
  private boolean isLoadingReplica(RemoteNode node) {
    return layout.ofReplica()
        && shardCount > 0
        && node.connection != null
        && !node.connection.identified;
  }

  /** Makes {@link #pick} try the others before it comes back to this node. */
  public void passOver(RemoteNode node, long nowNanos) {
    picked = null;
    preferred = (all.indexOf(node) + 1) % all.size();
    for (int i = 0; i < Math.min(2, all.size()); i++) {
      probeUnlessHeard(all.get((preferred + i) % all.size()), nowNanos);
    }
  }

  /** Has the client listen for a layout after its own. */
  public void wantLayout() {
    layoutWanted = true;
  }

  /** Asks for the layout as it is now, whether or not that is news. */
  public void checkLayout(long nowNanos) {
    wantLayout();
    RemoteNode node = pick(nowNanos);
    if (node != null) {
      probe(node, nowNanos);
    }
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
   * Probes or closes silent connections. {@code slow} says that some call has taken long, which may
   * mean that the layout is out of date.
   */
  public void watch(long nowNanos, boolean slow) {
    for (RemoteNode node : all) {
      NodeConnection connection = node.connection;
      if (node.unansweredNanos(nowNanos) > RemoteNode.GIVE_UP_NANOS) {
        disconnect(node, "it was silent for 10 s", nowNanos);
      } else if (connection != null
          && connection.silenceNanos(nowNanos) > RemoteNode.SILENCE_NANOS) {
        probe(node, nowNanos);
      }
    }
    if (layout.ofReplica()) {
      // No coordinator replaces a replica that has failed, so the client itself moves on.
      pick(nowNanos);
    }
    if (slow && picked != null) {
      // If this node is the cause, the next control call must not have to find that out again.
      probeUnlessHeard(picked, nowNanos);
    }
    layoutWanted |= slow;
  }

  public void listenIfWanted(long nowNanos) {
    if (layoutWanted) {
      layoutWanted = false;
      layoutWatch.keepOpen(nowNanos);
    }
  }

  private void probeUnlessHeard(RemoteNode node, long nowNanos) {
    if (!node.heardLately(nowNanos)) {
      probe(node, nowNanos);
    }
  }

  private void probe(RemoteNode node, long nowNanos) {
    NodeConnection connection = connect(node, nowNanos);
    if (connection != null && !node.probing) {
      node.probing = true;
      node.probedNanos = nowNanos;
      connection.call(
          Calls.LAYOUT, NO_ARGUMENTS, (frame, now) -> probed(node, frame, now), nowNanos);
    }
  }

  private void probed(RemoteNode node, ByteBuffer frame, long nowNanos) {
    node.probing = false;
    changed |= picked == null;
    heardLayout(node, frame, nowNanos);
  }

  void heardLayout(RemoteNode node, ByteBuffer frame, long nowNanos) {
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
    if (heard.ofReplica()) {
      adoptReplica(node, heard);
    } else {
      adoptIfNewer(heard, nowNanos);
    }
  }

  /** The replica is reached as it was dialled, which may be through a proxy or a load balancer. */
  private void adoptReplica(RemoteNode node, Layout heard) {
    if (shardCount != 0) {
      return;
    }
    if (!List.of(new Layout.Route(1, 0)).containsAll(heard.shards()) || heard.shards().size() > 1) {
      throw new MalformedFrameException("it sent a layout that contradicts itself");
    }
    layout = heard;
    shardCount = heard.shards().size();
    if (shardCount > 0) {
      picked = node;
      members = List.of(node);
    }
    changed = true;
  }

  private void adoptIfNewer(Layout heard, long nowNanos) {
    // A newer layout has no shards while its cluster is not ready. The old routes then stay in use.
    if (shardCount != 0 && (heard.version() <= layout.version() || heard.shards().isEmpty())) {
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
    if (!heard.shards().equals(layout.shards())) {
      // A node that has just been given shards is up, however long it refused dials before.
      listed.forEach(node -> node.redial.reset());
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
   * Takes over a stream whose handshake named the cluster {@code theirs}, or throws and leaves it
   * to the caller to close.
   */
  public NodeConnection dialled(RemoteNode node, @Nullable String theirs, Wire wire, long nowNanos)
      throws IOException {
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
    NodeConnection connection = new NodeConnection(node.address, theirs != null, wire, nowNanos);
    node.connection = connection;
    node.dialling = false;
    node.denied = false;
    changed = true;
    probe(node, nowNanos);
    return connection;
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
      host.warn("Lost server " + node.address + ": " + problem + ". Resending");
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
