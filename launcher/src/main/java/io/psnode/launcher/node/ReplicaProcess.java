package io.psnode.launcher.node;

import io.psnode.api.PsException;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.cli.Output;
import io.psnode.launcher.cli.Sizes;
import io.psnode.launcher.http.HttpPort;
import io.psnode.serving.ReplicaNode;
import io.psnode.serving.ReplicaSettings;
import io.psnode.serving.source.MemoryShortage;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a replica until a signal comes, or until it is clear that it can never be ready. */
final class ReplicaProcess {
  private static final Logger LOG = LoggerFactory.getLogger(ReplicaProcess.class);

  private ReplicaProcess() {}

  static int run(
      NodePlan plan,
      ReplicaSettings settings,
      HttpPort http,
      CompletableFuture<String> signal,
      Output output) {
    plan.notices().forEach(Notice::log);
    try (ReplicaNode replica = ReplicaNode.start(plan.node(), settings)) {
      http.serve(replica);
      LOG.info(
          "Replica listening on {} ({}) with {} for rows",
          replica.address(),
          http.url(),
          Sizes.format(plan.node().memoryBytes));
      if (output.json()) {
        String tokenFile = Objects.toString(plan.node().tokens.ownerFile(), null);
        long pid = ProcessHandle.current().pid();
        output.result(
            new Listening(replica.address().toString(), "", http.url(), pid, tokenFile), "");
      }
      VectorWarmUp.ofSearch();
      CompletableFuture.anyOf(signal, replica.ended()).join();
      LOG.info("Stopping on SIG{}", signal.join());
    } catch (CompletionException failure) {
      if (failure.getCause() instanceof MemoryShortage shortage) {
        throw CommandFailure.usage("this replica " + shortage.getMessage());
      } else if (failure.getCause() instanceof PsException refused
          && settings.from() instanceof ReplicaSettings.Cluster) {
        throw new CommandFailure(
            CommandFailure.NOT_A_MEMBER, "cannot follow the cluster: " + refused.getMessage());
      }
      throw failure;
    }
    LOG.info("Stopped");
    return 0;
  }
}
