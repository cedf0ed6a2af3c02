package io.psnode.launcher.settings;

import static java.util.stream.Collectors.joining;

import com.typesafe.config.Config;
import com.typesafe.config.ConfigException;
import com.typesafe.config.ConfigFactory;
import com.typesafe.config.ConfigList;
import com.typesafe.config.ConfigObject;
import com.typesafe.config.ConfigParseOptions;
import com.typesafe.config.ConfigSyntax;
import com.typesafe.config.ConfigValue;
import com.typesafe.config.ConfigValueType;
import io.psnode.launcher.cli.CommandFailure;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;

/**
 * A HOCON file: our settings in its psnode block and Pekko's in its pekko block. A key that neither
 * knows is an error, since a mistyped one would otherwise be ignored without a word.
 */
record ConfigFile(Map<Setting, Value> values, Config pekko) {
  /** Pekko's settings that mean the same as one of ours. Ours wins if the file has both. */
  private static final Map<String, Setting> ALIASES =
      Map.of(
          "pekko.remote.artery.canonical.hostname", Setting.HOST,
          "pekko.remote.artery.bind.hostname", Setting.BIND_HOST,
          "pekko.remote.artery.transport", Setting.CLUSTER_TRANSPORT,
          "pekko.cluster.roles", Setting.ROLE,
          "pekko.cluster.shutdown-after-unsuccessful-join-seed-nodes", Setting.JOIN_TIMEOUT);

  private static final String CANONICAL_PORT = "pekko.remote.artery.canonical.port";
  private static final String BIND_PORT = "pekko.remote.artery.bind.port";

  /** Pekko's blocks whose keys the user chooses. */
  private static final Pattern OPEN_BLOCK =
      Pattern.compile(
          ".*(dispatcher|mailbox|serializ|deployment|phases|reason-overrides|checkers|\\.role$).*");

  static ConfigFile read(Path path) {
    try {
      Config file =
          ConfigFactory.parseFile(
                  path.toFile(),
                  ConfigParseOptions.defaults().setSyntax(ConfigSyntax.CONF).setAllowMissing(false))
              .resolve();
      for (String key : file.root().keySet()) {
        if (!key.equals("psnode") && !key.equals("pekko")) {
          throw unknown(key, file.root().get(key), "the blocks psnode { ... } and pekko { ... }");
        }
      }
      Map<Setting, Value> values = new EnumMap<>(Setting.class);
      if (file.hasPath("psnode")) {
        file.getObject("psnode").forEach((key, value) -> readOurs(key, value, values));
      }
      if (file.hasPath("pekko")) {
        ConfigObject known = ConfigFactory.defaultReference().getObject("pekko");
        requireKnown("pekko", file.getObject("pekko"), known);
        readAliases(file, values);
      }
      return new ConfigFile(values, file.withOnlyPath("pekko"));
    } catch (ConfigException e) {
      throw CommandFailure.usage("cannot read --config: " + e.getMessage());
    }
  }

  private static void readOurs(String key, ConfigValue value, Map<Setting, Value> values) {
    Setting setting =
        Arrays.stream(Setting.values())
            .filter(known -> known != Setting.CONFIG && known.key().equals(key))
            .findFirst()
            .orElseThrow(() -> unknown("psnode." + key, value, ourKeys()));
    put(setting, "psnode." + key, value, values);
  }

  private static String ourKeys() {
    return Arrays.stream(Setting.values())
        .filter(setting -> setting != Setting.CONFIG)
        .map(Setting::key)
        .collect(joining(", "));
  }

  private static void readAliases(Config file, Map<Setting, Value> values) {
    ALIASES.forEach(
        (key, setting) -> {
          if (file.hasPath(key) && !text(file.getValue(key)).equals("off")) {
            put(setting, key, file.getValue(key), values);
          }
        });
    boolean mapped = file.hasPath(BIND_PORT) && !text(file.getValue(BIND_PORT)).isEmpty();
    if (mapped) {
      put(Setting.CLUSTER_PORT, BIND_PORT, file.getValue(BIND_PORT), values);
    }
    if (file.hasPath(CANONICAL_PORT)) {
      Setting setting = mapped ? Setting.ADVERTISED_CLUSTER_PORT : Setting.CLUSTER_PORT;
      put(setting, CANONICAL_PORT, file.getValue(CANONICAL_PORT), values);
    }
  }

  /** Null, "" and [] leave a setting alone, as an empty variable does. */
  private static void put(
      Setting setting, String key, ConfigValue value, Map<Setting, Value> values) {
    Value read = new Value(text(value), key + " (" + value.origin().description() + ")");
    if (value instanceof ConfigObject) {
      throw read.mustBe("a plain value; put quotes around one that holds a colon");
    }
    if (!read.text().isEmpty()) {
      values.putIfAbsent(setting, read);
    }
  }

  private static String text(ConfigValue value) {
    if (value instanceof ConfigList list) {
      return list.stream().map(ConfigFile::text).collect(joining(","));
    }
    return value.valueType() == ConfigValueType.NULL ? "" : value.unwrapped().toString().strip();
  }

  private static void requireKnown(String path, ConfigObject given, ConfigObject known) {
    if (known.isEmpty() || OPEN_BLOCK.matcher(path).matches()) {
      return;
    }
    given.forEach(
        (key, value) -> {
          if (!known.containsKey(key)) {
            Set<String> keys = new TreeSet<>(known.keySet());
            throw unknown(path + "." + key, value, String.join(", ", keys));
          }
          if (value instanceof ConfigObject block && known.get(key) instanceof ConfigObject same) {
            requireKnown(path + "." + key, block, same);
          }
        });
  }

  private static CommandFailure unknown(String key, ConfigValue value, String allowed) {
    return CommandFailure.usage(
        "%s (%s) is not a setting; allowed there: %s"
            .formatted(key, value.origin().description(), allowed));
  }
}
