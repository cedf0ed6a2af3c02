package io.psnode.launcher.node;

import io.psnode.actors.settings.NodeSettings;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.settings.Setting;
import io.psnode.launcher.settings.Settings;
import io.psnode.launcher.settings.Value;
import java.io.IOException;
import java.io.Reader;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * XDL's {@code -cp} and {@code -smem}, which stand on the scheduler's line and are meant for the
 * servers. A scheduler offers them in its handshake. A server that has none of its own hears them
 * as it looks for its cluster, and starts again with them before it joins. It keeps them in its
 * data folder, since it may next start while the scheduler is away. Values that it hears only once
 * it is a member go there too, and it warns until a restart has applied them.
 */
public final class SchedulerSettings {
  private static final Logger LOG = LoggerFactory.getLogger(SchedulerSettings.class);
  private static final String FILE = "scheduler.properties";
  private static final Map<String, Setting> XDL_FLAGS =
      Map.of("-cp", Setting.CHECKPOINT_DIR, "-smem", Setting.MEMORY);

  private final Settings settings;
  private final NodeSettings node;
  private final List<Setting> unset;
  private final CompletableFuture<Map<String, String>> offer = new CompletableFuture<>();
  private volatile Map<String, String> taken = Map.of();
  private volatile boolean listening = true;

  /** What the next start takes. It differs from {@link #taken} after a late offer. */
  private volatile Map<String, String> next = Map.of();

  SchedulerSettings(Settings settings, NodeSettings node) {
    this.settings = settings;
    this.node = node;
    this.unset = XDL_FLAGS.values().stream().filter(setting -> !settings.has(setting)).toList();
    if (!node.server) {
      node.forServers = given(settings);
    }
  }

  private static Map<String, String> given(Settings settings) {
    Map<String, String> given = new TreeMap<>();
    XDL_FLAGS.forEach(
        (flag, setting) -> {
          Value value = settings.value(setting);
          if (value.source().startsWith(flag + "/")) {
            boolean folder = setting == Setting.CHECKPOINT_DIR && !value.text().contains("://");
            // The servers have other working directories.
            given.put(
                setting.key(),
                folder ? Path.of(value.text()).toAbsolutePath().toString() : value.text());
          }
        });
    return given;
  }

  /**
   * Call it before the node first starts. It applies what an earlier run took, and the result
   * completes if a scheduler offers something else.
   */
  CompletableFuture<Map<String, String>> listen() {
    Path folder = node.dataDir;
    if (node.server && folder != null && Files.isRegularFile(folder.resolve(FILE))) {
      Properties stored = new Properties();
      try (Reader in = Files.newBufferedReader(folder.resolve(FILE))) {
        stored.load(in);
      } catch (IOException | IllegalArgumentException e) {
        throw CommandFailure.usage("cannot read " + folder.resolve(FILE) + ": " + e.getMessage());
      }
      apply(wantedOf(stored));
    }
    if (node.server) {
      node.restartsFor = this::hear;
      node.offeredLate = this::hearLate;
      node.unapplied = this::unapplied;
    }
    return offer;
  }

  /** A node that has rows or a vote is not started again. */
  void stopListening() {
    listening = false;
  }

  private boolean hear(Map<String, String> offered) {
    Map<String, String> wanted = wantedOf(offered);
    if (!listening || wanted.isEmpty() || wanted.equals(taken)) {
      return false;
    }
    offer.complete(wanted);
    return true;
  }

  private void hearLate(Map<String, String> offered) {
    Map<String, String> all = new TreeMap<>(next);
    all.putAll(wantedOf(offered));
    if (all.equals(next)) {
      return;
    }
    try {
      store(all);
    } catch (IOException e) {
      // A restart while the scheduler runs still takes them.
      LOG.warn("Cannot keep the scheduler's settings in the data folder: {}", e.getMessage());
    }
    next = all;
    unapplied().forEach(warning -> LOG.warn("This server {}", warning));
  }

  private List<String> unapplied() {
    String changes =
        unset.stream()
            .filter(setting -> !Objects.equals(next.get(setting.key()), taken.get(setting.key())))
            .map(
                setting ->
                    "%s %s (in use: %s)"
                        .formatted(
                            setting.flag(),
                            next.get(setting.key()),
                            taken.getOrDefault(setting.key(), "the default")))
            .sorted()
            .collect(Collectors.joining(" and "));
    return changes.isEmpty()
        ? List.of()
        : List.of("has yet to apply the scheduler's " + changes + ". Restart the server");
  }

  private Map<String, String> wantedOf(Map<?, ?> offered) {
    Map<String, String> wanted = new TreeMap<>();
    for (Setting setting : unset) {
      if (offered.get(setting.key()) instanceof String value) {
        wanted.put(setting.key(), value);
      }
    }
    return wanted;
  }

  /** Call it between the node's end and its second start. */
  void take(Map<String, String> offered) {
    stopListening();
    Map<String, String> all = new TreeMap<>(taken);
    all.putAll(offered);
    apply(all);
    try {
      store(all);
    } catch (IOException e) {
      throw CommandFailure.usage(
          "cannot write " + FILE + " in " + node.dataDir + ": " + e.getMessage());
    }
  }

  private void store(Map<String, String> values) throws IOException {
    Path folder = node.dataDir;
    if (folder == null) {
      return;
    }
    Properties stored = new Properties();
    stored.putAll(values);
    Path draft = Files.createTempFile(folder, ".", FILE);
    try (Writer out =
        Files.newBufferedWriter(draft, StandardOpenOption.WRITE, StandardOpenOption.SYNC)) {
      stored.store(out, "What this server takes from its scheduler");
    }
    Files.move(draft, folder.resolve(FILE), StandardCopyOption.ATOMIC_MOVE);
  }

  private void apply(Map<String, String> values) {
    for (Setting setting : unset) {
      String text = values.get(setting.key());
      if (text != null) {
        settings.override(setting, new Value(text, "the scheduler's " + setting.flag()));
        LOG.info("From the scheduler: {} {}", setting.flag(), text);
      }
    }
    NodePlan.readStorage(settings, node);
    taken = values;
    next = values;
  }
}
