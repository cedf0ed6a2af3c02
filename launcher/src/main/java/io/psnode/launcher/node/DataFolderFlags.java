package io.psnode.launcher.node;

import static io.psnode.launcher.settings.Setting.DATA_DIR;
import static io.psnode.launcher.settings.Setting.EPHEMERAL;
import static io.psnode.launcher.settings.Setting.FSYNC;
import static io.psnode.launcher.settings.Setting.REBUILD_AFTER;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.actors.settings.NodeSettings;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.settings.Settings;
import java.net.URLEncoder;
import java.nio.file.Path;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Reads where a node keeps its data, and how. */
final class DataFolderFlags {
  private static final String DEFAULT_PARENT = "ps-node-data";

  private DataFolderFlags() {}

  /** Needs the node's name and port. */
  static void read(Settings settings, NodeSettings node) {
    Path folder = folder(settings, node);
    node.dataDir = folder == null ? null : folder.toAbsolutePath().normalize();
    node.fsync = fsync(settings);
    node.rebuildAfter = settings.duration(REBUILD_AFTER);
  }

  private static @Nullable Path folder(Settings settings, NodeSettings node) {
    if (settings.isOn(EPHEMERAL) && !settings.beats(DATA_DIR, EPHEMERAL)) {
      if (!settings.beats(EPHEMERAL, DATA_DIR)) {
        throw CommandFailure.usage(
            "%s and %s contradict each other; give one of them"
                .formatted(settings.value(EPHEMERAL).source(), settings.value(DATA_DIR).source()));
      }
      return null;
    } else if (settings.has(DATA_DIR)) {
      return settings.path(DATA_DIR);
    } else if (!node.name.isEmpty()) {
      // A name is free text, and must not lead out of the parent folder.
      return Path.of(
          DEFAULT_PARENT, URLEncoder.encode(node.name, UTF_8).replaceFirst("^\\.", "%2E"));
    }
    // Nobody could find the folder of a free port again.
    return node.port == 0 ? null : Path.of(DEFAULT_PARENT, Integer.toString(node.port));
  }

  private static Duration fsync(Settings settings) {
    if (settings.value(FSYNC).text().equalsIgnoreCase("always")) {
      return Duration.ZERO;
    }
    try {
      return settings.duration(FSYNC);
    } catch (CommandFailure notATime) {
      throw settings.value(FSYNC).mustBe("always, or a time from 1ms to 100d, such as 1s");
    }
  }
}
