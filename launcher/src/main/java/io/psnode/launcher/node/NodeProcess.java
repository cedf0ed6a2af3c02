package io.psnode.launcher.node;

import io.psnode.actors.node.Ending;
import io.psnode.actors.node.Node;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Tokens;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.cli.Output;
import io.psnode.launcher.cli.Sizes;
import io.psnode.launcher.http.HttpPort;
import io.psnode.launcher.settings.MachineMemory;
import io.psnode.serving.ReplicaSettings;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sun.misc.Signal;

/** A node as a whole process: its three ports, its signals and its exit code. */
final class NodeProcess {
  private static final Logger LOG = LoggerFactory.getLogger(NodeProcess.class);

  private NodeProcess() {}

  static int run(NodePlan plan, Output output, boolean exitWithParent) {
    CompilerDirectives.install();
    if (exitWithParent) {
      haltWhenInputEnds(plan.node().tokens);
    }
    try (HttpPort http = HttpPort.bind(plan.node(), plan.httpPort())) {
      CompletableFuture<String> signal = onSignal();
      ReplicaSettings replica = plan.replica();
      if (replica != null) {
        return ReplicaProcess.run(plan, replica, http, signal, output);
      }
      Path folder = plan.node().dataDir;
      if (folder == null) {
        LOG.info("No data folder: this node is ephemeral, and keeps nothing on disk");
      } else {
        LOG.info("Data folder: {}", folder);
      }
      plan.notices().forEach(Notice::log);
      CompletableFuture<Map<String, String>> offer = plan.fromScheduler().listen();
      Node first = Node.start(plan.node());
      http.serve(first);
      announce(plan.node(), first, http, output);
      CompletableFuture.anyOf(offer, signal, first.joined()).exceptionally(ended -> ended).join();
      plan.fromScheduler().stopListening();
      Node node =
          offer.isDone() && !signal.isDone() ? restart(plan, first, offer.join(), http) : first;
      if (plan.node().server) {
        node.joined().thenRun(VectorWarmUp::ofOptimizers);
      }
      Ending ending = runToItsEnd(node, plan.node(), http, signal);
      return switch (ending.cause()) {
        case STOPPED, SUPERSEDED -> {
          LOG.info("Stopped");
          yield 0;
        }
        case WRONG_FOLDER -> throw CommandFailure.usage(ending.message());
        case NOT_JOINED -> throw new CommandFailure(CommandFailure.NOT_A_MEMBER, ending.message());
        case FAILED -> throw CommandFailure.failed(ending.message());
      };
    }
  }

  /** Keeps the addresses that were announced. */
  private static Node restart(NodePlan plan, Node first, Map<String, String> offer, HttpPort http) {
    NodeSettings settings = plan.node();
    first.close();
    settings.port = settings.advertisedPort == 0 ? first.address().port() : settings.port;
    settings.clusterPort =
        settings.advertisedClusterPort == 0 ? first.clusterAddress().port() : settings.clusterPort;
    plan.fromScheduler().take(offer);
    Node node = Node.start(settings);
    http.serve(node);
    return node;
  }

  private static Ending runToItsEnd(
      Node node, NodeSettings settings, HttpPort http, CompletableFuture<String> signal) {
    signal.thenAccept(
        name -> {
          if (!node.ended().isDone()) {
            LOG.info("Stopping on SIG{}", name);
            node.stop();
          }
        });
    Ending ending = node.ended().join();
    if (ending.cause() != Ending.Cause.SUPERSEDED || signal.isDone()) {
      return ending;
    }
    LOG.warn("Starting again as a new node, to join the others: {}", ending.message());
    Node next = Node.startAnew(settings);
    http.serve(next);
    return runToItsEnd(next, settings, http, signal);
  }

  private static void announce(NodeSettings settings, Node node, HttpPort http, Output output) {
    LOG.info(
        "{} listening on {} (cluster port {}{}, {}){}",
        settings.server ? "Server" : "Scheduler",
        node.address(),
        node.clusterAddress().port(),
        settings.aeron ? " over Aeron UDP" : "",
        http.url(),
        settings.server ? " with " + Sizes.format(settings.memoryBytes) + " for rows" : "");
    long machine = MachineMemory.totalBytes();
    if (settings.server && settings.memoryBytes > machine) {
      LOG.warn(
          "--memory is more than the {} of this machine or container, which may kill the node",
          Sizes.format(machine));
    }
    if (output.json()) {
      String cluster = node.clusterAddress().toString();
      long pid = ProcessHandle.current().pid();
      String tokenFile = Objects.toString(settings.tokens.ownerFile(), null);
      output.result(
          new Listening(node.address().toString(), cluster, http.url(), pid, tokenFile), "");
    }
  }

  /**
   * Completes at the first SIGTERM or SIGINT. A shutdown hook would not do: it can neither choose
   * the exit code nor notice a second Ctrl-C.
   */
  private static CompletableFuture<String> onSignal() {
    CompletableFuture<String> first = new CompletableFuture<>();
    // Under nohup the JVM leaves SIGHUP ignored. Windows has none.
    boolean windows = System.getProperty("os.name").startsWith("Windows");
    for (String name : windows ? List.of("TERM", "INT") : List.of("TERM", "INT", "HUP")) {
      Signal.handle(
          new Signal(name),
          signal -> {
            // Only a repeated SIGINT forces an exit. Supervisors routinely repeat SIGTERM.
            if (!first.complete(name) && name.equals("INT")) {
              LOG.warn("Interrupted again: exiting without handing shards over");
              Runtime.getRuntime().halt(CommandFailure.FAILED);
            }
          });
    }
    return first;
  }

  /** The parent holds the other end of standard input, which closes however the parent ends. */
  private static void haltWhenInputEnds(Tokens tokens) {
    Thread watcher =
        new Thread(
            () -> {
              try {
                System.in.transferTo(OutputStream.nullOutputStream());
              } catch (IOException e) {
                LOG.debug("Standard input failed", e);
              }
              tokens.deleteOwnerFile();
              Runtime.getRuntime().halt(CommandFailure.FAILED);
            },
            "ps-node-parent-watch");
    watcher.setDaemon(true);
    watcher.start();
  }
}
