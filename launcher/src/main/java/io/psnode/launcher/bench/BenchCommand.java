package io.psnode.launcher.bench;

import io.psnode.api.internal.Limits;
import io.psnode.client.ConnectOptions;
import io.psnode.client.ConnectOptions.WireType;
import io.psnode.client.PsClient;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.cli.Output;
import io.psnode.launcher.settings.ClientOptions;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code ps-node bench}. */
@Command(
    name = "bench",
    description = {
      "Measure a workload, on servers of its own unless --seeds is given.",
      "",
      "  sparse    pull 8,192 distinct rows of a filled table, then push them",
      "  fresh     the same, and also its rate in the fourth second after the first call",
      "  dense     push 4,194,304 floats, then pull them",
      "  small     pull 64 rows of a filled table",
      "  skewed    pull and push 1,024 Zipf keys in each of 26 tables",
      "  trainers  sync steps while a server comes late and trainers are killed",
      "  sessions  what idle connections cost a server",
      ""
    },
    showDefaultValues = true,
    footer = {
      "",
      "Examples:",
      "  ps-node bench sparse --dim 64",
      "  ps-node bench skewed --combined --wire-type bfloat16 --seeds 127.0.0.1:7355",
      "  ps-node bench trainers --clients 150"
    })
public final class BenchCommand implements Callable<Integer> {
  enum Kind {
    SPARSE,
    FRESH,
    DENSE,
    SMALL,
    SKEWED,
    TRAINERS,
    SESSIONS
  }

  private static final int MAX_DIM = 1_024;
  private static final int MAX_CLIENTS = 4_096;

  @Mixin ClientOptions client;

  @Parameters(paramLabel = "WORKLOAD", description = "One of the above.")
  Kind kind;

  @Option(names = "--dim", paramLabel = "N", description = "Floats in a row.")
  int dim = 16;

  @Option(names = "--rows", paramLabel = "N", description = "Rows to fill the tables with.")
  int rows = 4_000_000;

  @Option(names = "--clients", paramLabel = "N", description = "Clients, trainers or sessions.")
  int clients = 1;

  @Option(
      names = "--seconds",
      paramLabel = "S",
      description = "The length of each of three timed runs. Three more come first, to warm up.")
  double seconds = 5;

  @Option(names = "--steps", paramLabel = "N", description = "Steps of the trainers workload.")
  int steps = 200;

  @Option(names = "--combined", description = "Push and pull the next batch in one round trip.")
  boolean combined;

  @Option(names = "--wire-type", paramLabel = "TYPE", description = "float32, float16 or bfloat16.")
  WireType wireType = WireType.FLOAT32;

  @Option(names = "--servers", paramLabel = "N", description = "Server processes to start.")
  int servers = 1;

  @Option(names = "--copies", paramLabel = "N", description = "Copies of each shard on those.")
  int copies = 2;

  @Option(
      names = "--garbage",
      description = "Also measure what those servers allocate. Needs a JDK's jcmd.")
  boolean garbage;

  /** Not a public flag: only the scripts in bench/ use it. */
  @Option(names = "--turns", hidden = true)
  boolean takesTurns;

  @Override
  public Integer call() throws IOException {
    checkOptions();
    Output output = client.output();
    Measurements figures = new Measurements();
    figures.put("workload", kind.name().toLowerCase(Locale.ROOT));
    figures.put("clients", clients);
    if (kind == Kind.TRAINERS) {
      new TrainersRun(clients, steps, client.ownServerOptions(), output).run(figures);
    } else if (kind == Kind.SESSIONS) {
      IdleSessions.measure(clients, client.ownServerOptions(), figures);
    } else if (client.hasSeeds()) {
      time(client.seeds(), client.options(), List.of(), figures);
    } else {
      output.note("Starting " + (servers == 1 ? "a server" : servers + " servers"));
      try (ChildServers cluster = new ChildServers(servers, copies, memoryBytes())) {
        cluster.startServers(servers);
        List<Long> watched = garbage ? cluster.pids() : List.of();
        time(cluster.seeds(), client.ownServerOptions(), watched, figures);
      }
    }
    output.result(figures.values(), figures.text());
    return 0;
  }

  private void checkOptions() {
    Limits.checkRange("--dim", dim, 1, MAX_DIM);
    Limits.checkRange("--rows", rows, SparseWorkload.BATCH_KEYS, Integer.MAX_VALUE);
    Limits.checkRange("--clients", clients, 1, MAX_CLIENTS);
    Limits.checkRange("--steps", steps, 2, 1_000_000);
    Limits.checkRange("--servers", servers, 1, 16);
    Limits.checkRange("--copies", copies, 1, Limits.MAX_COPIES);
    if (!(seconds > 0 && seconds <= 3_600)) {
      throw CommandFailure.usage("--seconds is " + seconds + "; it must be above 0, up to 3600");
    }
    boolean needsOwn = garbage || servers > 1 || kind == Kind.TRAINERS || kind == Kind.SESSIONS;
    if (needsOwn && client.hasSeeds()) {
      throw CommandFailure.usage(
          "trainers, sessions, --servers and --garbage start servers of their own;"
              + " leave out --seeds and PSNODE_SEEDS");
    }
    if (combined && kind == Kind.SMALL) {
      throw CommandFailure.usage("the small workload has no push for --combined to send");
    }
    if (combined && kind == Kind.FRESH) {
      throw CommandFailure.usage("the fresh workload does not take --combined");
    }
  }

  /** Room for weights, Adagrad's state and an index in the middle of growing. */
  private long memoryBytes() {
    return (1L << 30) + (long) rows * (8 * dim + 96);
  }

  private void time(
      String seeds, ConnectOptions options, List<Long> watched, Measurements figures) {
    Supplier<PsClient> connector = () -> PsClient.connect(seeds, options.wireType(wireType));
    try (PsClient ps = connector.get();
        ScratchTables tables = new ScratchTables(ps, wireType, client.output())) {
      TimedWorkload workload =
          switch (kind) {
            case FRESH -> FirstSeconds.measure(ps, tables.sparse(dim), rows, figures);
            case DENSE -> new DenseWorkload(tables, combined);
            case SKEWED -> new SkewedWorkload(tables, dim, rows, combined, figures);
            default -> {
              String table = tables.filled(dim, rows, seconds, figures);
              yield kind == Kind.SMALL
                  ? new SmallWorkload(table, rows)
                  : new SparseWorkload(table, rows, combined);
            }
          };
      client.output().note("Warming up, then timing three runs of " + seconds + " s");
      Turns turns = takesTurns ? Turns.fromStandardInput(client.output().out()) : Turns.ALWAYS;
      try (TimedRuns runs = new TimedRuns(workload, connector, clients, turns)) {
        runs.measure(seconds, watched, figures);
      }
    }
  }
}
