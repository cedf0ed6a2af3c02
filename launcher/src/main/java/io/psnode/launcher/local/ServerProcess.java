package io.psnode.launcher.local;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.node.Credentials;
import io.psnode.launcher.node.Listening;
import io.psnode.transport.Json;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.apache.commons.io.FileUtils;

/**
 * A node in a child JVM, on free loopback ports, that serves only this user. It ends when this
 * process does, however that ends.
 */
public final class ServerProcess implements AutoCloseable {
  private static final int PATIENCE_SECONDS = 120;
  private static final int LOG_LINES = 200;

  /** All children share it, so that they can form a cluster. */
  private static final String TOKEN = Credentials.randomToken();

  private final Process process;
  private final Deque<String> log = new ArrayDeque<>();
  private final CompletableFuture<Listening> listening = new CompletableFuture<>();

  private ServerProcess(Process process) {
    this.process = process;
    read(
        process.inputReader(UTF_8),
        line -> {
          // The JVM's own diagnostics go to standard output too.
          if (line.startsWith("{")) {
            listening.complete(Json.read(Listening.class, line.getBytes(UTF_8)));
          }
        });
    read(process.errorReader(UTF_8), this::record)
        .thenRun(() -> listening.completeExceptionally(new IOException("it exited")));
    listening.orTimeout(PATIENCE_SECONDS, TimeUnit.SECONDS);
  }

  /** Starts a node with these flags, and returns once it listens. */
  public static ServerProcess start(String... nodeFlags) {
    ServerProcess server = launch(nodeFlags);
    server.address();
    return server;
  }

  /** Like {@link #start}, but returns at once, so that several can start side by side. */
  public static ServerProcess launch(String... nodeFlags) {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    String classPath = System.getProperty("java.class.path");
    command.addAll(
        // Only -jar reads the manifest, and the manifest opens what the node needs of the JDK.
        ServerProcess.class.getPackage().getImplementationVersion() != null
            ? List.of("-jar", ownJar())
            : List.of("-cp", classPath, "io.psnode.launcher.Main"));
    command.addAll(List.of("--json", "--exit-with-parent"));
    command.addAll(List.of(nodeFlags));
    ProcessBuilder builder = new ProcessBuilder(command);
    // The user's variables describe the user's cluster, which this node must not join.
    builder.environment().keySet().removeIf(name -> name.startsWith("PSNODE_"));
    builder.environment().put("PSNODE_PORT", "0");
    builder.environment().put("PSNODE_OWNER_ONLY", "true");
    builder.environment().put("PSNODE_TOKEN", TOKEN);
    // A --data-dir among the flags beats this.
    builder.environment().put("PSNODE_EPHEMERAL", "true");
    try {
      return new ServerProcess(builder.start());
    } catch (IOException e) {
      throw CommandFailure.failed("cannot start a server process: " + e.getMessage());
    }
  }

  private static String ownJar() {
    var location = ServerProcess.class.getProtectionDomain().getCodeSource().getLocation();
    return Path.of(URI.create(location.toString())).toString();
  }

  /** Waits until the node listens. */
  public String address() {
    return listening().address();
  }

  /** Waits until the node listens. */
  public Listening listening() {
    try {
      return listening.join();
    } catch (CompletionException e) {
      kill();
      throw CommandFailure.failed("a server process did not start. Its log:\n" + log());
    }
  }

  public long pid() {
    return process.pid();
  }

  public boolean isAlive() {
    return process.isAlive();
  }

  /** The last lines that it logged. */
  public String log() {
    synchronized (log) {
      return String.join("\n", log);
    }
  }

  /** Sends SIGKILL, and waits for the end. */
  public void kill() {
    process.toHandle().destroyForcibly();
    awaitExit();
    String tokenFile = listening.handle((at, never) -> at == null ? null : at.tokenFile()).join();
    if (tokenFile != null) {
      FileUtils.deleteQuietly(new File(tokenFile));
    }
  }

  /** Sends SIGTERM, waits for the end, and returns the exit code. */
  public int stop() {
    // Not Process.destroy(): that closes the pipe too, which reads as the parent's death.
    process.toHandle().destroy();
    return awaitExit();
  }

  @Override
  public void close() {
    kill();
  }

  private int awaitExit() {
    process.onExit().completeOnTimeout(process, PATIENCE_SECONDS, TimeUnit.SECONDS).join();
    if (process.isAlive()) {
      throw CommandFailure.failed(
          "server process " + pid() + " has not ended after " + PATIENCE_SECONDS + " s");
    }
    return process.exitValue();
  }

  private void record(String line) {
    synchronized (log) {
      if (log.size() == LOG_LINES) {
        log.removeFirst();
      }
      log.addLast(line);
    }
  }

  private static CompletableFuture<Void> read(BufferedReader reader, Consumer<String> onLine) {
    return CompletableFuture.runAsync(
        () -> {
          try (reader) {
            reader.lines().forEach(onLine);
          } catch (IOException | UncheckedIOException e) {
            // The pipe closed with the process.
          }
        },
        task -> {
          Thread thread = new Thread(task, "ps-node-child-output");
          thread.setDaemon(true);
          thread.start();
        });
  }
}
