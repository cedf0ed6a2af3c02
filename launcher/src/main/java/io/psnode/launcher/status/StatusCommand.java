package io.psnode.launcher.status;

import io.psnode.client.PsClient;
import io.psnode.client.internal.Client;
import io.psnode.launcher.settings.ClientOptions;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.time.Duration;
import java.time.ZoneId;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code ps-node status}. A cluster that is not ready is a result like any other. */
@Command(
    name = "status",
    description = "Show members, shards, tables, trainers and recent events.",
    footer = {
      "",
      "Examples:",
      "  ps-node status",
      "  ps-node status --seeds ps-1:7355,ps-2:7355 --json",
      "  ps-node status --digest"
    })
public final class StatusCommand implements Runnable {
  /**
   * The default timeout is shorter than other commands', so that a dead cluster is reported soon.
   */
  private static final Duration PATIENCE = Duration.ofSeconds(15);

  private static final Duration DIGEST_PATIENCE = Duration.ofMinutes(10);

  @Mixin ClientOptions client;

  @Option(
      names = "--digest",
      description = "Add a hash of all keys, weights and optimizer state. It reads every row.")
  boolean digest;

  @Override
  public void run() {
    try (PsClient ps =
        PsClient.connect(client.seeds(), client.options().timeout(client.timeout(PATIENCE)))) {
      Duration timeout = client.timeout(digest ? DIGEST_PATIENCE : PATIENCE);
      Status status =
          Client.of(ps).call(Calls.STATUS, new Calls.StatusRequest(digest), Status.class, timeout);
      client.output().result(status, StatusText.of(status, ZoneId.systemDefault()));
    }
  }
}
