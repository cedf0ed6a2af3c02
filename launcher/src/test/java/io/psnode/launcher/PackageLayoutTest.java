package io.psnode.launcher;

import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Packages form no cycles and say their topics, and a class's simple name means one thing. */
class PackageLayoutTest {
  private static final Path ROOT = Path.of("..");
  private static final String PACKAGE_INFO = "package-info.java";

  /** A line of jdeps' report: one of our classes, and one that it uses. */
  private static final Pattern DEPENDENCY =
      Pattern.compile("^\\s+(io\\.psnode\\S*)\\s+->\\s+(io\\.psnode\\S*)", Pattern.MULTILINE);

  /**
   * The only class that a package may use against the order. {@code PsClient.connect} and {@code
   * Batch.create} are static factories of public interfaces, so they must name an implementation,
   * which in turn names those interfaces.
   */
  private static final String CLIENT_FACTORY = "io.psnode.client.internal.Client";

  /** A package and its subpackage count as two. */
  @Test
  void packagesFormNoCycle() throws IOException {
    Map<String, Set<String>> uses = packageDependencies();

    assertThat(uses.get("io.psnode.shards.store")).contains("io.psnode.shards.table");
    assertThat(findCycle(uses)).as("packages that each use the next").isEmpty();
  }

  @Test
  void aCycleIsFoundAndADiamondIsNot() {
    assertThat(findCycle(Map.of("a", Set.of("b", "c"), "b", Set.of("d"), "c", Set.of("d"))))
        .isEmpty();
    assertThat(findCycle(Map.of("a", Set.of("b"), "b", Set.of("c"), "c", Set.of("b"))))
        .containsExactly("b", "c", "b");
  }

  @Test
  void everyPackageSaysItsTopic() throws IOException {
    for (Path folder : mainSources().stream().map(Path::getParent).distinct().toList()) {
      assertThat(folder.resolve(PACKAGE_INFO)).content().startsWith("/**");
    }
  }

  @Test
  void noTwoClassesShareASimpleName() throws IOException {
    Map<Path, List<Path>> byName = mainSources().stream().collect(groupingBy(Path::getFileName));

    assertThat(byName.values()).isNotEmpty().filteredOn(files -> files.size() > 1).isEmpty();
  }

  /**
   * All modules but the benchmarks, which are built after this one and join other modules' packages
   * in order to reach their internals.
   */
  private static List<Path> modules() throws IOException {
    return Pattern.compile("<module>(.+)</module>")
        .matcher(Files.readString(ROOT.resolve("pom.xml")))
        .results()
        .map(match -> ROOT.resolve(match.group(1)))
        .filter(module -> !module.endsWith("bench"))
        .toList();
  }

  private static List<Path> mainSources() throws IOException {
    List<Path> sources = new ArrayList<>();
    for (Path module : modules()) {
      try (Stream<Path> files = Files.walk(module.resolve("src/main/java"))) {
        files
            .filter(file -> file.toString().endsWith(".java") && !file.endsWith(PACKAGE_INFO))
            .forEach(sources::add);
      }
    }
    return sources;
  }

  private static Map<String, Set<String>> packageDependencies() throws IOException {
    List<String> arguments = new ArrayList<>(List.of("-verbose:class"));
    for (Path module : modules()) {
      Path classes = module.resolve("target/classes");
      assertThat(classes).as("jdeps would skip a module that is not built").isDirectory();
      arguments.add(classes.toString());
    }
    StringWriter report = new StringWriter();
    PrintWriter out = new PrintWriter(report, true);
    int exitCode =
        ToolProvider.findFirst("jdeps")
            .orElseThrow()
            .run(out, out, arguments.toArray(String[]::new));
    assertThat(exitCode).as(report.toString()).isZero();

    Map<String, Set<String>> uses = new TreeMap<>();
    for (Matcher line = DEPENDENCY.matcher(report.toString()); line.find(); ) {
      String user = packageOf(line.group(1));
      String used = line.group(2);
      if (!(user.equals("io.psnode.client") && used.equals(CLIENT_FACTORY))) {
        uses.computeIfAbsent(user, unused -> new TreeSet<>()).add(packageOf(used));
      }
    }
    return uses;
  }

  private static String packageOf(String className) {
    return className.substring(0, className.lastIndexOf('.'));
  }

  /** One cycle, with its first package repeated at the end; empty if there is none. */
  private static List<String> findCycle(Map<String, Set<String>> uses) {
    return findCycle(uses, new TreeSet<>(uses.keySet()), List.of(), new HashSet<>());
  }

  private static List<String> findCycle(
      Map<String, Set<String>> uses, Set<String> next, List<String> path, Set<String> visited) {
    for (String name : next) {
      List<String> longer = Stream.concat(path.stream(), Stream.of(name)).toList();
      if (path.contains(name)) {
        return longer.subList(path.indexOf(name), longer.size());
      }
      if (visited.add(name)) {
        List<String> cycle = findCycle(uses, uses.getOrDefault(name, Set.of()), longer, visited);
        if (!cycle.isEmpty()) {
          return cycle;
        }
      }
    }
    return List.of();
  }
}
