package io.psnode.launcher.settings;

import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.text.similarity.LevenshteinDistance;

/**
 * Names the environment's variables that look like ours and are not. Unlike a mistyped flag, one
 * does not end the start: an environment is shared with other programs and other releases.
 */
public final class UnknownVariables {
  private static final Pattern OURS = Pattern.compile("(?i)PS_?NODE_.*");

  /** Kubernetes sets these for every service whose name starts with psnode or ps-node. */
  private static final Pattern SERVICE_LINK =
      Pattern.compile(".*_(SERVICE_(HOST|PORT.*)|PORT_\\d+_(TCP|UDP|SCTP).*)");

  /** The last two are for the project's own tests. */
  private static final List<String> KNOWN =
      Stream.concat(
              Arrays.stream(Setting.values()).map(Setting::variable),
              Stream.of(
                  "PSNODE_TOKEN",
                  "PSNODE_READ_TOKEN",
                  "PSNODE_JAR",
                  "PSNODE_DATA",
                  "PSNODE_PYTHON"))
          .toList();

  private UnknownVariables() {}

  /** One line for each, which never quotes a value: that could be a token. */
  public static List<String> in(Map<String, String> environment) {
    return environment.entrySet().stream()
        .filter(variable -> OURS.matcher(variable.getKey()).matches())
        .filter(variable -> !variable.getValue().isBlank())
        .filter(variable -> !Settings.SERVICE_LINK.matcher(variable.getValue()).matches())
        .map(Map.Entry::getKey)
        .filter(name -> !KNOWN.contains(name) && !SERVICE_LINK.matcher(name).matches())
        .sorted()
        .map(name -> name + " is not a setting, and is ignored. " + advice(name))
        .toList();
  }

  private static String advice(String name) {
    String capitals = name.toUpperCase(Locale.ROOT);
    LevenshteinDistance distance = LevenshteinDistance.getDefaultInstance();
    String nearest =
        KNOWN.stream()
            .min(Comparator.comparing(known -> distance.apply(capitals, known)))
            .orElseThrow();
    return distance.apply(capitals, nearest) <= Math.max(2, name.length() / 4)
        ? "Did you mean " + nearest + "?"
        : "`ps-node --help` lists the settings";
  }
}
