package io.psnode.actors.membership;

import io.psnode.actors.peers.Handshaker;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Tokens.Access;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.transport.Handshake;
import io.psnode.transport.Handshake.Hello;
import io.psnode.transport.Handshake.Welcome;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Answers handshakes according to this node's membership, tokens and TLS. Thread-safe.
 *
 * <p>A joining node decides from the answer whether to form a cluster, so there are three: "I
 * belong to no cluster", "I belong to this one", and, while joining or leaving, "ask again". Only a
 * member's refusal is final, because a node that is in no cluster may itself have the wrong
 * settings.
 */
public final class NodeHandshaker implements Handshaker {
  private enum Standing {
    OUTSIDE,
    JOINING,
    MEMBER,
    LEAVING
  }

  private final NodeSettings settings;
  private final Handshake.Node self;

  private Standing standing = Standing.OUTSIDE;
  private @Nullable String clusterId;
  private Map<String, String> shared;
  private String waitingFor = "the node is starting";
  private @Nullable HostPort caller;

  public NodeHandshaker(NodeSettings settings, long id, HostPort address, HostPort clusterAddress) {
    this.settings = settings;
    this.shared = sharedSettings(settings, settings.server);
    this.self = new Handshake.Node(id, address.toString(), clusterAddress.toString(), shared);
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
    boolean readOnly = false;
    if (hello.role().equals(Handshake.PEER)) {
      admitPeer(hello, certified);
    } else if (hello.role().equals(Handshake.CLIENT)) {
      readOnly = accessOf(hello) == Access.READ;
      requireSameCluster(hello, ErrorCode.DENIED);
    } else {
      throw ErrorCode.DENIED.refusal("the role in a handshake is \"client\" or \"peer\"");
    }
    Handshake.Node node =
        new Handshake.Node(self.id(), self.address(), self.clusterAddress(), shared);
    return new Welcome(settings.clusterName, clusterId(), node, readOnly);
  }

  private Access accessOf(Hello hello) {
    Access access = settings.tokens.accessOf(hello.token());
    if (access == Access.NONE) {
      throw ErrorCode.DENIED.refusal(
          hello.token() == null
              ? "this cluster needs a token; give --token-file or set PSNODE_TOKEN"
              : "the token is not one of this cluster's; check --token-file or PSNODE_TOKEN");
    }
    return access;
  }

  private void admitPeer(Hello hello, boolean certified) {
    ErrorCode refusal = standing == Standing.MEMBER ? ErrorCode.DENIED : ErrorCode.RETRY;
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
    if (peer.id() == self.id()) {
      return;
    }
    requireSameCluster(hello, refusal);
    if (hello.clusterId() != null) {
      if (standing == Standing.OUTSIDE) {
        caller = HostPort.parse(peer.address());
      }
    } else if (standing == Standing.MEMBER) {
      requireSameSettings(peer.settings());
    } else if (standing != Standing.OUTSIDE) {
      throw ErrorCode.RETRY.refusal(
          standing == Standing.JOINING ? "it is joining a cluster itself" : "it is stopping");
    }
  }

  private void requireSameCluster(Hello hello, ErrorCode refusal) {
    String name = hello.clusterName();
    if (name != null && !name.equals(settings.clusterName)) {
      throw refusal.refusal(
          "--cluster-name differs: %s has '%s', not '%s'"
              .formatted(self.address(), settings.clusterName, name));
    }
    String id = clusterId();
    if (id != null && hello.clusterId() != null && !id.equals(hello.clusterId())) {
      throw refusal.refusal(
          "%s belongs to another cluster of the same name: its id is %s, not %s"
              .formatted(self.address(), id, hello.clusterId()));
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
    return hello(standing == Standing.OUTSIDE ? null : clusterId);
  }

  /**
   * The HELLO of a node that is looking for a cluster. It names no cluster id, not even one that
   * the node has tried to join.
   */
  Hello outsiderHello() {
    return hello(null);
  }

  private Hello hello(@Nullable String id) {
    // With TLS the certificate is the proof, and the token need not travel.
    String token = settings.tls == null ? settings.tokens.readWrite() : null;
    return new Hello(Handshake.PEER, token, settings.clusterName, id, self);
  }

  @Override
  public String clusterName() {
    return settings.clusterName;
  }

  @Override
  public synchronized @Nullable String clusterId() {
    return standing == Standing.OUTSIDE || standing == Standing.JOINING ? null : clusterId;
  }

  @Override
  public synchronized String waitingFor() {
    return waitingFor;
  }

  synchronized void waitFor(String what) {
    waitingFor = what;
  }

  public Handshake.Node self() {
    return self;
  }

  /** The member of some cluster that last contacted this node before it had joined one. */
  synchronized @Nullable HostPort caller() {
    return caller;
  }

  /** Forgets a caller that turned out to offer no way in, unless another has called since. */
  synchronized void forgetCaller(HostPort address) {
    if (address.equals(caller)) {
      caller = null;
    }
  }

  /**
   * Takes the id of a new cluster and returns true, unless a member of a running one has contacted
   * this node.
   */
  synchronized boolean tryBootstrap() {
    if (caller != null || standing != Standing.OUTSIDE) {
      return false;
    }
    standing = Standing.JOINING;
    clusterId = UUID.randomUUID().toString();
    shared = sharedSettings(settings, true);
    return true;
  }

  synchronized void joinThrough(Welcome member) {
    if (standing == Standing.OUTSIDE || standing == Standing.JOINING) {
      standing = Standing.JOINING;
      clusterId = Objects.requireNonNull(member.clusterId());
      shared = member.node().settings();
    }
  }

  /** Keeps the id that it last tried, in case that cluster's welcome is merely late. */
  synchronized void giveUpJoining() {
    if (standing == Standing.JOINING) {
      standing = Standing.OUTSIDE;
    }
  }

  synchronized void becomeMember() {
    if (standing != Standing.LEAVING) {
      standing = Standing.MEMBER;
      waitingFor = "";
    }
  }

  public synchronized void leave() {
    standing = Standing.LEAVING;
  }
}
