package io.psnode.launcher.http;

import io.psnode.launcher.cli.Program;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.yaml.snakeyaml.Yaml;

/** Nodes' scrapes as the job "ps", a minute apart, for Prometheus's own engine to query. */
final class RecordedScrapes {
  private final Map<String, List<String>> series = new LinkedHashMap<>();

  void add(String instance, String scrape) {
    String target = "{job=\"ps\",instance=\"" + instance + "\"";
    for (String line : (scrape + "up 1").lines().filter(each -> !each.startsWith("#")).toList()) {
      int space = line.lastIndexOf(' ');
      String name = line.substring(0, space);
      series
          .computeIfAbsent(
              name.contains("{") ? name.replaceFirst("\\{", target + ",") : name + target + "}",
              unused -> new ArrayList<>())
          .add(line.substring(space + 1));
    }
  }

  /** Fails, naming the query, unless each gives a number after the second scrape. */
  void assertAnswers(List<String> queries, Path folder) throws Exception {
    List<Map<String, String>> input = new ArrayList<>();
    series.forEach(
        (name, values) -> input.add(Map.of("series", name, "values", String.join(" ", values))));
    List<Map<String, Object>> checks = new ArrayList<>();
    for (String query : queries) {
      checks.add(
          Map.of(
              "expr",
              "group((" + query + ") >= 0)", // NaN is no answer
              "eval_time",
              "1m",
              "exp_samples",
              List.of(Map.of("labels", "{}", "value", 1))));
    }
    var test = Map.of("interval", "1m", "input_series", input, "promql_expr_test", checks);
    Path file = folder.resolve("queries.yml");
    Files.writeString(file, new Yaml().dump(Map.of("tests", List.of(test))));
    Program.find("promtool").run("test", "rules", file.toString()).orFail();
  }
}
