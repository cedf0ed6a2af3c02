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
import org.apache.pekko.ConfigurationException;
import org.apache.pekko.actor.Address;
import org.apache.pekko.actor.BootstrapSetup;
import org.apache.pekko.actor.setup.ActorSystemSetup;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.remote.RemoteTransportException;
import org.apache.pekko.remote.artery.tcp.SSLEngineProviderSetup;

/** Makes a node's actor system from its settings. */
public final class ActorSystems {
  /** The same in every cluster: the handshake tells clusters apart, and can say how they differ. */
  private static final String SYSTEM_NAME = "ps-node";

  private ActorSystems() {}

  public static ActorSystem<Void> start(NodeSettings settings) {
    requireFreePort(settings);
    try {
      ActorSystemSetup setup = ActorSystemSetup.create(BootstrapSetup.create(config(settings)));
      Tls tls = settings.tls;
      if (tls != null) {
        setup = setup.and(SSLEngineProviderSetup.create(unused -> tls.arteryEngines()));
      }
      return ActorSystem.create(Behaviors.empty(), SYSTEM_NAME, setup);
    } catch (RemoteTransportException e) {
      throw cannotListen(settings, new IOException(e));
    } catch (ConfigException | ConfigurationException | IllegalArgumentException e) {
      throw new StartException("Pekko refuses its settings: " + e.getMessage(), e);
    }
  }

  static Config config(NodeSettings settings) {
    Map<String, Object> fixed = new HashMap<>();
    String artery = "pekko.remote.artery.";
    String tcp = settings.tls == null ? "tcp" : "tls-tcp";
    fixed.put(artery + "transport", settings.aeron ? "aeron-udp" : tcp);
    fixed.put(artery + "canonical.hostname", bracketed(settings.host));
    fixed.put(
        artery + "canonical.port",
        settings.advertisedClusterPort == 0
            ? settings.clusterPort
            : settings.advertisedClusterPort);
    fixed.put(artery + "bind.hostname", bracketed(settings.listenHost()));
    fixed.put(artery + "bind.port", settings.clusterPort);
    fixed.put("pekko.cluster.roles", List.of(settings.server ? "server" : "scheduler"));
    fixed.put("pekko.cluster.seed-nodes", List.of());
    fixed.put(
        "pekko.coordinated-shutdown.phases.before-cluster-shutdown.timeout",
        settings.stopTimeout.plusSeconds(5));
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
  private static void requireFreePort(NodeSettings settings) {
    InetSocketAddress at =
        new InetSocketAddress(ListenAddress.resolve(settings), settings.clusterPort);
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
