package io.psnode.actors.membership;

import io.psnode.actors.downing.MemberView;
import io.psnode.actors.peers.Handshaker;
import io.psnode.actors.settings.CredentialUpkeep;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Tokens.Access;
import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.Handshake;
import io.psnode.transport.Handshake.Hello;
import io.psnode.transport.Handshake.Welcome;
import java.security.SecureRandom;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Answers handshakes according to this node's membership, tokens and TLS. Thread-safe.
 *
 * <p>What a new node hears decides whether it founds a cluster, so there are three answers: "I
 * belong to none", "I belong to this one", and, on the way in or out, "ask again". Only a member's
 * refusal is final: a node that is outside itself may be the one with the wrong settings.
 */
public final class NodeHandshaker implements Handshaker {
  /**
   * Nodes of the first release say nothing of their standing, and read no later control message.
   */
  static final String FIRST_RELEASE =
      "nodes of the first release and later ones cannot share a cluster. To upgrade, run `ps-node"
          + " checkpoint`, stop every node, and start them all on the new jar with the same"
          + " --checkpoint-dir";

  /** Callers repeat their calls every second, so one that has not for this long is gone. */
  private static final long CALLER_MILLIS = 5_000;

  private static final long JOINER_MILLIS = 2_000;

  /** Marks the settings in a scheduler's answer that it offers to servers. */
  private static final String FOR_SERVERS = "for-servers.";

  private record Call(long node, long atMillis) {}

  private final NodeSettings settings;
  private final long id;
  private final long run = new SecureRandom().nextLong();
  private final HostPort address;
  private final HostPort clusterAddress;
  private final Map<String, String> ownSettings;
  private final Map<String, String> shared;
  private final Map<HostPort, Call> calls = new HashMap<>();

  /** The cluster that the node belongs to, whether or not it is a member just now. */
  private @Nullable String clusterId;

  /** The cluster that a new node last tried to found or join. */
  private @Nullable String triedId;

  private boolean trying;
  private boolean stopping;
  private @Nullable String strangerAddress;
  private long incarnation;
  private MemberView view = MemberView.OUTSIDE;
  private long joinerMillis = Membership.nowMillis() - JOINER_MILLIS;
  private String waitingFor = "the node to start";

  NodeHandshaker(
      NodeSettings settings,
      long id,
      @Nullable String clusterId,
      HostPort address,
      HostPort clusterAddress) {
    this.settings = settings;
    this.id = id;
    this.clusterId = clusterId;
    this.address = address;
    this.clusterAddress = clusterAddress;
    this.ownSettings = sharedSettings(settings, settings.server);
    this.shared = new TreeMap<>(ownSettings);
  }

  /** A scheduler holds no rows, so it takes shards and copies from the cluster that it joins. */
  private static Map<String, String> sharedSettings(NodeSettings settings, boolean withPlacement) {
    Map<String, String> shared = new TreeMap<>();
    shared.put("cluster-transport", settings.aeron ? "aeron-udp" : "tcp");
    if (withPlacement) {
      shared.put("shards", Integer.toString(settings.shards));
      shared.put("copies", Integer.toString(settings.copies));
    }
    return shared;
  }

  @Override
  public synchronized Welcome admit(Hello hello, boolean certified) {
    if (hello.role().equals(Handshake.PEER)) {
      long caller = admitPeer(hello, certified);
      Map<String, String> values = new TreeMap<>(shared);
      settings.forServers.forEach((key, value) -> values.put(FOR_SERVERS + key, value));
      return new Welcome(
          settings.clusterName, clusterId, describe(values, standing(caller)), false);
    } else if (!hello.role().equals(Handshake.CLIENT)) {
      throw ErrorCode.DENIED.refusal("the role in a handshake is \"client\" or \"peer\"");
    }
    boolean readOnly = settings.tokens.require(hello.token()) == Access.READ;
    requireSameName(hello, ErrorCode.DENIED);
    requireSameId(hello, ErrorCode.DENIED);
    return new Welcome(
        settings.clusterName, clusterId, describe(shared, null), readOnly, namespaceOf(hello));
  }

  private static @Nullable String namespaceOf(Hello hello) {
    String namespace = hello.namespace();
    try {
      return namespace == null ? null : Namespaces.checkName(namespace);
    } catch (PsException.Invalid badName) {
      throw Refusal.of(badName);
    }
  }

  @Override
  public boolean stillAdmits(Hello hello, Welcome welcome) {
    return settings.tokens.accessOf(hello.token())
        == (welcome.readOnly() ? Access.READ : Access.WRITE);
  }

  @Override
  public List<String> warnings() {
    return Stream.concat(
            CredentialUpkeep.warnings(settings).stream(), settings.unapplied.get().stream())
        .toList();
  }

  /** Whether the node is about to be started again, with settings that this answer offers. */
  boolean restartsFor(Welcome welcome) {
    Map<String, String> offered = offerIn(welcome);
    return !offered.isEmpty() && settings.restartsFor.test(offered);
  }

  /** The settings that a scheduler offers to servers; none in another node's answer. */
  static Map<String, String> offerIn(Welcome welcome) {
    Map<String, String> offered = new TreeMap<>();
    welcome
        .node()
        .settings()
        .forEach(
            (key, value) -> {
              if (key.startsWith(FOR_SERVERS)) {
                offered.put(key.substring(FOR_SERVERS.length()), value);
              }
            });
    return offered;
  }

  private Handshake.Node describe(
      Map<String, String> values, Handshake.@Nullable Standing standing) {
    return new Handshake.Node(
        id, address.toString(), clusterAddress.toString(), new TreeMap<>(values), standing);
  }

  private Handshake.Standing standing(long caller) {
    return new Handshake.Standing(
        run, incarnation, view.isMember() ? MergeRule.sideOf(view, caller) : null);
  }

  /** Returns the caller's incarnation. */
  private long admitPeer(Hello hello, boolean certified) {
    ErrorCode refusal = view.isMember() ? ErrorCode.DENIED : ErrorCode.RETRY;
    if (settings.tls != null && !certified) {
      throw ErrorCode.DENIED.refusal("a peer must show a certificate signed by --tls-ca");
    }
    if (settings.tls == null && settings.tokens.accessOf(hello.token()) != Access.WRITE) {
      throw refusal.refusal("a peer must show the cluster's read-write token; check --token-file");
    }
    Handshake.Node peer = hello.node();
    if (peer == null) {
      throw ErrorCode.DENIED.refusal("a peer must say which node it is");
    }
    requireSameName(hello, refusal);
    Handshake.Standing theirs = peer.standing();
    if (theirs == null) {
      if (clusterId == null && hello.clusterId() != null) {
        noteCall(peer); // This node must not found a cluster beside the caller's.
      }
      throw refusal.refusal(FIRST_RELEASE);
    }
    boolean seeking = theirs.side() == null;
    if (!seeking && isForeign(hello)) {
      strangerAddress = HostPort.parse(peer.address()).toString();
    }
    // From the answer the caller sees for itself that it has met its own id, or another cluster.
    if (peer.id() != id && !(seeking && isForeign(hello))) {
      requireSameId(hello, refusal);
      admitOfThisCluster(hello, peer, seeking);
    }
    return theirs.incarnation();
  }

  private void admitOfThisCluster(Hello hello, Handshake.Node peer, boolean seeking) {
    if (hello.clusterId() == null && (trying || stopping)) {
      throw ErrorCode.RETRY.refusal(stopping ? "it is stopping" : "it is joining a cluster itself");
    }
    if (view.isMember()) {
      requireSameSettings(peer.settings());
      joinerMillis = seeking ? Membership.nowMillis() : joinerMillis;
    }
    if (hello.clusterId() != null) {
      noteCall(peer);
    }
  }

  private void noteCall(Handshake.Node peer) {
    calls.put(HostPort.parse(peer.address()), new Call(peer.id(), Membership.nowMillis()));
  }

  private void requireSameName(Hello hello, ErrorCode refusal) {
    String name = hello.clusterName();
    if (name != null && !name.equals(settings.clusterName)) {
      throw refusal.refusal(
          "--cluster-name differs: %s has '%s', not '%s'"
              .formatted(address, settings.clusterName, name));
    }
  }

  private boolean isForeign(Hello hello) {
    return clusterId != null && hello.clusterId() != null && !clusterId.equals(hello.clusterId());
  }

  private void requireSameId(Hello hello, ErrorCode refusal) {
    if (isForeign(hello)) {
      throw refusal.refusal(
          "%s belongs to another cluster of the same name: its id is %s, not %s"
              .formatted(address, clusterId, hello.clusterId()));
    }
  }

  private void requireSameSettings(Map<String, String> theirs) {
    shared.forEach(
        (name, ours) -> {
          if (!theirs.getOrDefault(name, ours).equals(ours)) {
            throw ErrorCode.DENIED.refusal(
                "--%s differs: the cluster has %s, not %s. Give every node the same value"
                    .formatted(name, ours, theirs.get(name)));
          }
        });
  }

  @Override
  public synchronized Hello peerHello() {
    // With TLS the certificate is the proof, and the token need not travel.
    String token = settings.tls == null ? settings.tokens.readWrite() : null;
    return new Hello(
        Handshake.PEER, token, settings.clusterName, clusterId, describe(ownSettings, standing(0)));
  }

  @Override
  public String clusterName() {
    return settings.clusterName;
  }

  @Override
  public synchronized @Nullable String clusterId() {
    return clusterId;
  }

  @Override
  public synchronized String waitingFor() {
    return view.isMember() ? "" : waitingFor;
  }

  synchronized void waitFor(String what) {
    waitingFor = what;
  }

  /** The node's lasting id. */
  public long id() {
    return id;
  }

  long run() {
    return run;
  }

  /** The advertised row port. */
  public HostPort address() {
    return address;
  }

  public HostPort clusterAddress() {
    return clusterAddress;
  }

  public synchronized MemberView view() {
    return view;
  }

  /** The lasting ids of the nodes that have lately called and named a cluster, by their address. */
  synchronized Map<HostPort, Long> callers() {
    calls.values().removeIf(call -> Membership.nowMillis() - call.atMillis() > CALLER_MILLIS);
    Map<HostPort, Long> callers = new HashMap<>();
    calls.forEach((at, call) -> callers.put(at, call.node()));
    return callers;
  }

  /** The last member of another cluster of the same name that has called on this node, if any. */
  synchronized @Nullable String stranger() {
    return strangerAddress;
  }

  synchronized boolean joinerWaits() {
    return Membership.nowMillis() - joinerMillis < JOINER_MILLIS;
  }

  /** The node is no member from now on, and looks for its cluster under this incarnation. */
  synchronized void seek(long next) {
    incarnation = next;
    view = MemberView.OUTSIDE;
    trying = false;
    waitingFor = clusterId == null ? waitingFor : "the other members of its cluster";
  }

  /** Takes a new cluster id, unless a node of some cluster has called. */
  synchronized boolean tryToFound(String newId) {
    if (!callers().isEmpty() || trying) {
      return false;
    }
    trying = true;
    triedId = newId;
    shared.putAll(sharedSettings(settings, true));
    return true;
  }

  /** {@code shards} is 0 if none have been placed. A scheduler holds servers to that number. */
  synchronized void formAgain(int shards) {
    if (shards > 0) {
      shared.put("shards", Integer.toString(shards));
    }
  }

  synchronized void joinThrough(Welcome member) {
    trying = clusterId == null;
    triedId = member.clusterId();
    shared.putAll(member.node().settings());
    shared.keySet().removeIf(key -> key.startsWith(FOR_SERVERS));
  }

  /** Keeps the id that it last tried, in case that cluster's welcome is merely late. */
  synchronized void giveUpJoining() {
    trying = false;
  }

  /** Returns the cluster's id, which is this node's for good. */
  synchronized String becomeMember(MemberView first) {
    clusterId = Objects.requireNonNull(clusterId == null ? triedId : clusterId);
    trying = false;
    view = first;
    return clusterId;
  }

  synchronized void setView(MemberView newest) {
    view = newest;
  }

  /** Turns new nodes away from now on. */
  public synchronized void stop() {
    stopping = true;
  }
}
