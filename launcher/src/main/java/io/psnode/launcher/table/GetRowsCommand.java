package io.psnode.launcher.table;

import io.psnode.client.PsClient;
import io.psnode.client.internal.Client;
import io.psnode.launcher.cli.Columns;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.settings.ClientOptions;
import io.psnode.transport.Calls;
import io.psnode.transport.NamespaceCalls;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** {@code ps-node table get}. */
@Command(name = "get", description = "Show rows with their optimizer state.")
final class GetRowsCommand implements Runnable {
  /** The id is text, since JavaScript rounds large numbers. */
  private record Shown(
      String id, boolean found, List<Float> weights, Map<String, List<Float>> state) {}

  private record Result(String table, String optimizer, List<Shown> rows) {}

  @Mixin ClientOptions client;

  @Parameters(index = "0", paramLabel = "TABLE", description = "The table.")
  String name = "";

  @Parameters(
      index = "1..*",
      arity = "1..*",
      paramLabel = "ID",
      split = "\\s*,\\s*",
      splitSynopsisLabel = ",",
      description = "The rows' ids; for a dense tensor, the numbers of its blocks.")
  List<String> ids = new ArrayList<>();

  @Override
  public void run() {
    List<Long> keys = ids.stream().map(GetRowsCommand::keyOf).toList();
    try (PsClient ps = client.connect()) {
      Calls.Table opened = Client.of(ps).call(Calls.OPEN, new Calls.Name(name), Calls.Table.class);
      List<Shown> rows = new ArrayList<>();
      for (long key : keys) {
        var request = new NamespaceCalls.RowRequest(opened.version(), opened.table().id(), key);
        NamespaceCalls.Row row =
            Client.of(ps).call(NamespaceCalls.ROW, request, NamespaceCalls.Row.class);
        rows.add(new Shown(Long.toString(key), row.found(), row.weights(), row.state()));
      }
      List<String> lines =
          Columns.lines(
              List.of("ID", "PART", "VALUES"), rows.stream().flatMap(GetRowsCommand::linesOf));
      client
          .output()
          .result(
              new Result(name, opened.table().optimizer().kind(), rows), String.join("\n", lines));
    }
  }

  /** Hashes are printed both signed and unsigned, and either means the same 64 bits. */
  private static long keyOf(String id) {
    BigInteger number = id.matches("[-+]?\\d{1,20}") ? new BigInteger(id) : null;
    if (number == null || number.bitLength() > (number.signum() < 0 ? 63 : 64)) {
      throw CommandFailure.usage("an id is a whole number of 64 bits, not '" + id + "'");
    }
    return number.longValue();
  }

  private static Stream<List<String>> linesOf(Shown row) {
    return Stream.concat(
        Stream.of(
            List.of(row.id(), row.found() ? "weights" : "no row; reads as", text(row.weights()))),
        row.state().entrySet().stream()
            .map(part -> List.of("", part.getKey(), text(part.getValue()))));
  }

  private static String text(List<Float> values) {
    return values.stream().map(String::valueOf).collect(Collectors.joining(" "));
  }
}
