package io.psnode.launcher.node;

import static io.psnode.launcher.settings.Setting.CLUSTER_NAME;
import static io.psnode.launcher.settings.Setting.DTYPE;
import static io.psnode.launcher.settings.Setting.LOAD;
import static io.psnode.launcher.settings.Setting.NAMESPACE;
import static io.psnode.launcher.settings.Setting.SEEDS;
import static io.psnode.launcher.settings.Setting.TABLES;

import io.psnode.api.PsException;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Namespaces;
import io.psnode.client.ConnectOptions;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.export.SavedModels;
import io.psnode.launcher.settings.Setting;
import io.psnode.launcher.settings.Settings;
import io.psnode.serving.ReplicaSettings;
import io.psnode.serving.table.WeightType;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Reads what a replica is to serve. */
final class ReplicaFlags {
  /** A call that fails is repeated, so this only decides how soon the replica says why it lags. */
  private static final Duration CALL_TIMEOUT = Duration.ofSeconds(5);

  private ReplicaFlags() {}

  /** Null for any other role. Variables and files may be shared with replicas, and flags not. */
  static @Nullable ReplicaSettings read(Settings settings, boolean replica) {
    if (!replica) {
      for (Setting setting : List.of(NAMESPACE, TABLES, DTYPE, LOAD)) {
        if (settings.has(setting) && settings.value(setting).source().equals(setting.flag())) {
          throw CommandFailure.usage(setting.flag() + " is only for --role replica");
        }
      }
      return null;
    }
    String namespace =
        settings.has(NAMESPACE)
            ? Namespaces.checkName(settings.text(NAMESPACE))
            : Namespaces.DEFAULT;
    String type = settings.choice(DTYPE, "float32", "float16", "int8");
    Set<String> tables = tables(settings);
    return new ReplicaSettings(
        namespace,
        tables,
        WeightType.valueOf(type.toUpperCase(Locale.ROOT)),
        from(settings, namespace, tables));
  }

  private static Set<String> tables(Settings settings) {
    try {
      return !settings.has(TABLES)
          ? Set.of()
          : Arrays.stream(settings.value(TABLES).text().split(",", -1))
              .map(name -> Limits.checkName("table", name.strip()))
              .collect(Collectors.toUnmodifiableSet());
    } catch (PsException.Invalid badName) {
      throw settings.value(TABLES).mustBe("names of tables, with commas between");
    }
  }

  private static ReplicaSettings.From from(
      Settings settings, String namespace, Set<String> tables) {
    if (settings.beats(LOAD, SEEDS)) {
      String address = settings.value(LOAD).text();
      return new ReplicaSettings.Files(address, () -> SavedModels.open(address, namespace, tables));
    } else if (!settings.beats(SEEDS, LOAD)) {
      throw CommandFailure.usage(
          "a replica needs either --seeds, to follow a cluster, or --load, to serve saved files");
    }
    ConnectOptions options = ConnectOptions.defaults().namespace(namespace).timeout(CALL_TIMEOUT);
    return new ReplicaSettings.Cluster(
        Credentials.asClient(
            settings,
            settings.has(CLUSTER_NAME)
                ? options.clusterName(settings.text(CLUSTER_NAME))
                : options));
  }
}
