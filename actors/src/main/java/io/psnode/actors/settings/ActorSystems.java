package io.psnode.actors.settings;

import com.typesafe.config.Config;
import com.typesafe.config.ConfigException;
import com.typesafe.config.ConfigFactory;
import io.psnode.api.internal.HostPort;
import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import org.apache.pekko.ConfigurationException;
import org.apache.pekko.actor.Address;
import org.apache.pekko.actor.BootstrapSetup;
import org.apache.pekko.actor.setup.ActorSystemSetup;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.remote.RemoteTransportException;
import org.apache.pekko.remote.artery.tcp.SSLEngineProviderSetup;

/** Makes a node's two actor systems from its settings. */
public final class ActorSystems {
  /** The same in every cluster: the handshake tells clusters apart, and can say how they differ. */
  private static final String SYSTEM_NAME = "ps-node";

  /** The role that carries a member's lasting id, since Pekko's own id changes at each join. */
  private static final String ID_ROLE = "node-";

  private ActorSystems() {}

  /**
   * The system of sessions, shards, the voter and the coordinator. It lasts as long as the node.
   */
  public static ActorSystem<Void> startLocal(NodeSettings settings) {
    Map<String, Object> fixed = Map.of("pekko.actor.provider", "local");
    return start(
        settings,
        () ->
            ActorSystem.create(Behaviors.empty(), SYSTEM_NAME + "-local", config(settings, fixed)));
  }

  /** The system of Artery and Pekko Cluster, bound on {@code port}. It lasts for one membership. */
  public static ActorSystem<Void> startClustered(NodeSettings settings, long nodeId, int port) {
    requireFreePort(settings, port);
    return start(
        settings,
        () -> {
          ArteryEngines engines = ArteryEngines.of(settings);
          Map<String, Object> fixed = clusterSettings(settings, nodeId, port, engines != null);
          ActorSystemSetup setup =
              ActorSystemSetup.create(BootstrapSetup.create(config(settings, fixed)));
          if (engines != null) {
            setup = setup.and(SSLEngineProviderSetup.create(unused -> engines));
          }
          return ActorSystem.create(Behaviors.empty(), SYSTEM_NAME, setup);
        });
  }

  private static ActorSystem<Void> start(
      NodeSettings settings, Supplier<ActorSystem<Void>> create) {
    try {
      return create.get();
    } catch (RemoteTransportException e) {
      throw cannotListen(settings, new IOException(e));
    } catch (ConfigException | ConfigurationException | IllegalArgumentException e) {
      throw new StartException("Pekko refuses its settings: " + e.getMessage(), e);
    }
  }

  /** The lasting id among a member's roles. */
  public static long nodeIdIn(Set<String> roles) {
    return roles.stream()
        .filter(role -> role.startsWith(ID_ROLE))
        .mapToLong(role -> Long.parseLong(role.substring(ID_ROLE.length())))
        .findAny()
        .orElse(0);
  }

  private static Map<String, Object> clusterSettings(
      NodeSettings settings, long nodeId, int port, boolean tls) {
    Map<String, Object> fixed = new HashMap<>();
    String artery = "pekko.remote.artery.";
    String tcp = tls ? "tls-tcp" : "tcp";
    fixed.put(artery + "transport", settings.aeron ? "aeron-udp" : tcp);
    fixed.put(artery + "canonical.hostname", bracketed(settings.host));
    fixed.put(
        artery + "canonical.port",
        settings.advertisedClusterPort == 0 ? port : settings.advertisedClusterPort);
    fixed.put(artery + "bind.hostname", bracketed(settings.listenHost()));
    fixed.put(artery + "bind.port", port);
    fixed.put(
        "pekko.cluster.roles", List.of(settings.server ? "server" : "scheduler", ID_ROLE + nodeId));
    fixed.put("pekko.cluster.seed-nodes", List.of());
    // Pekko's own resolvers end the minority, and its shutdown may end the JVM. No setting may.
    fixed.put("pekko.cluster.downing-provider-class", "");
    fixed.put("pekko.cluster.run-coordinated-shutdown-when-down", false);
    fixed.put("pekko.coordinated-shutdown.exit-jvm", false);
    return fixed;
  }

  private static Config config(NodeSettings settings, Map<String, Object> fixed) {
    ClassLoader loader = ActorSystems.class.getClassLoader();
    // Not ConfigFactory.load(): a host program's application.conf is about its own actors.
    return ConfigFactory.parseMap(fixed)
        .withFallback(settings.pekko)
        .withFallback(ConfigFactory.parseResources(loader, "psnode-node.conf"))
        .withFallback(ConfigFactory.parseResources(loader, "psnode-runtime.conf"))
        .withFallback(ConfigFactory.defaultReferenceUnresolved(loader))
        .resolve();
  }

  /** The Artery address of the node whose cluster port is {@code at}. */
  public static Address address(HostPort at) {
    return new Address("pekko", SYSTEM_NAME, bracketed(at.host()), at.port());
  }

  private static String bracketed(String host) {
    return host.contains(":") ? "[" + host + "]" : host;
  }

  /** Artery reports a taken port with pages of stack traces and, on Aeron, only after a while. */
  private static void requireFreePort(NodeSettings settings, int port) {
    InetSocketAddress at = new InetSocketAddress(ListenAddress.resolve(settings), port);
    try {
      if (settings.aeron) {
        new DatagramSocket(at).close();
      } else {
        new ServerSocket(at.getPort(), 1, at.getAddress()).close();
      }
    } catch (IOException e) {
      throw cannotListen(settings, e);
    }
  }

  private static StartException cannotListen(NodeSettings settings, IOException cause) {
    return StartException.cannotListen(
        "--cluster-port", settings.listenHost(), settings.clusterPort, cause);
  }
}
