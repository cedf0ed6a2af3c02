package io.psnode.launcher.recover;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.client.PsClient;
import io.psnode.client.internal.Client;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.cli.Output;
import io.psnode.launcher.settings.ClientOptions;
import io.psnode.shards.state.Ranges;
import io.psnode.transport.Calls;
import io.psnode.transport.RecoverCalls;
import io.psnode.transport.RecoverCalls.Plan;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code ps-node recover}: the operator's word that the absent members will not be back. */
@Command(
    name = "recover",
    description = "Go on without members that are gone for good. It first says what that loses.",
    footer = {
      "",
      "Start every node that can be started first: one that is back loses nothing.",
      "",
      "Examples:",
      "  ps-node recover --seeds ps-1:7355",
      "  ps-node recover --seeds ps-1:7355 --yes --json"
    })
public final class RecoverCommand implements Callable<Integer> {
  private static final long POLL_MILLIS = 200;

  /** What {@code --json} prints. */
  private record Result(
      boolean recovered,
      List<String> gone,
      List<Integer> rolledBackShards,
      List<Integer> lostShards) {}

  @Mixin ClientOptions client;

  @Option(names = "--yes", description = "Go ahead without asking.")
  boolean yes;

  @Override
  public Integer call() throws IOException, InterruptedException {
    Output output = client.output();
    try (PsClient ps = client.connect()) {
      Plan plan = planOf(ps);
      if (plan.needed()) {
        output.note(describe(plan));
        if (!yes) {
          requireConsent(output);
        }
        Client.of(ps).call(RecoverCalls.RUN, new RecoverCalls.Run(plan.id()), Calls.None.class);
        awaitCommit(ps);
      }
      output.result(
          new Result(plan.needed(), plan.gone(), plan.rolledBackShards(), plan.lostShards()),
          plan.needed()
              ? "Recovered. `ps-node status` shows the copies being rebuilt."
              : "Nothing to recover: no member is absent, and every shard can be read.");
      return 0;
    }
  }

  private static Plan planOf(PsClient ps) {
    return Client.of(ps).call(RecoverCalls.PLAN, new Calls.None(), Plan.class);
  }

  private static String describe(Plan plan) {
    StringJoiner text = new StringJoiner("\n  ", "To recover means:\n  ", "");
    plan.gone().forEach(node -> text.add("The cluster forgets " + node + "."));
    if (!plan.quorum()) {
      text.add("The nodes that are left are no quorum, and may not know what was decided last.");
      text.add("Be sure that the others have ended, and never start them on their old folders.");
    }
    if (!plan.rolledBackShards().isEmpty()) {
      text.add(
          "Shards %s may lose acknowledged writes, and each client's next write fails as rolled back."
              .formatted(Ranges.of(plan.rolledBackShards())));
    }
    if (!plan.lostShards().isEmpty()) {
      text.add(
          "Shards %s lose all their rows. Every table must then be restored or dropped."
              .formatted(Ranges.of(plan.lostShards())));
    }
    if (plan.rolledBackShards().isEmpty() && plan.lostShards().isEmpty()) {
      text.add("No row and no acknowledged write is lost.");
    }
    return text.toString();
  }

  private static void requireConsent(Output output) throws IOException {
    output.note("Go ahead? [y/N]");
    String answer = new BufferedReader(new InputStreamReader(System.in, UTF_8)).readLine();
    if (answer == null) {
      throw CommandFailure.usage("nothing was changed, as nobody answered. To go ahead, add --yes");
    }
    if (!answer.strip().matches("(?i)y|yes")) {
      throw CommandFailure.failed("nothing was changed");
    }
  }

  private void awaitCommit(PsClient ps) throws InterruptedException {
    long deadline = System.nanoTime() + client.options().timeout().toNanos();
    while (planOf(ps).needed()) {
      if (System.nanoTime() - deadline > 0) {
        throw CommandFailure.failed("the cluster has not recovered in time; run recover again");
      }
      Thread.sleep(POLL_MILLIS);
    }
  }
}
