package io.psnode.launcher.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.psnode.testkit.internal.ErrorLogCheck;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** One run of the packaged jar, as a real process. Closing it kills the process. */
public final class Jar implements AutoCloseable {
  public static final Path PATH = Path.of("target", "ps-node.jar").toAbsolutePath();
  public static final Path JAVA = Path.of(System.getProperty("java.home"), "bin", "java");

  /** Short runs use about half the processor time with these. */
  public static final List<String> THRIFTY = List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC");

  private static final Duration PATIENCE = Duration.ofMinutes(3);

  private final Process process;
  private final Path out;
  private final Path err;

  private Jar(ProcessBuilder builder) throws IOException {
    Path logs = Files.createDirectories(Path.of("target", "process-logs"));
    out = Files.createTempFile(logs, "run-", ".out");
    err = Path.of(out.toString().replaceFirst("out$", "err"));
    process = builder.redirectOutput(out.toFile()).redirectError(err.toFile()).start();
    ErrorLogCheck.watch(err);
    Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
  }

  /** Runs to the end. */
  public static Jar run(String... args) {
    Jar jar = start(args);
    try {
      jar.exitCode();
    } finally {
      jar.close();
    }
    return jar;
  }

  public static Jar start(String... args) {
    return start(Map.of(), args);
  }

  public static Jar start(Map<String, String> environment, String... args) {
    return start(JAVA, THRIFTY, environment, args);
  }

  public static Jar start(
      Path java, List<String> jvmFlags, Map<String, String> environment, String... args) {
    List<String> command = new ArrayList<>(List.of(java.toString()));
    command.addAll(jvmFlags);
    command.addAll(List.of("-jar", PATH.toString()));
    command.addAll(List.of(args));
    ProcessBuilder builder = new ProcessBuilder(command);
    builder.environment().keySet().removeIf(name -> name.matches("PSNODE_.*|.*JAVA.*_OPTIONS"));
    builder.environment().put("PSNODE_EPHEMERAL", "true"); // A --data-dir beats this.
    builder.environment().putAll(environment);
    try {
      return new Jar(builder);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Waits for the end. */
  public int exitCode() {
    waitUntil("the process to end", () -> !process.isAlive());
    return process.exitValue();
  }

  public String out() {
    return read(out);
  }

  public String err() {
    return read(err);
  }

  /** The one object on standard output. For a node with --json, waits until it listens. */
  public JsonObject json() {
    waitUntil("a line of JSON", () -> !process.isAlive() || out().endsWith("\n"));
    assertThat(out()).as("standard output; standard error is:%n%s", err()).startsWith("{");
    return JsonParser.parseString(out()).getAsJsonObject();
  }

  /** Of a node with --json. */
  public String address() {
    return json().get("address").getAsString();
  }

  /** Waits until standard error holds {@code text}. */
  public Jar awaitLog(String text) {
    waitUntil("'" + text + "'", () -> !process.isAlive() || err().contains(text));
    assertThat(err()).contains(text);
    return this;
  }

  /** Types a line on its standard input. */
  public void answer(String line) {
    new PrintStream(process.getOutputStream(), true, StandardCharsets.UTF_8).println(line);
  }

  public boolean isAlive() {
    return process.isAlive();
  }

  public long pid() {
    return process.pid();
  }

  /** Sends TERM, STOP, CONT or any other signal. */
  public void signal(String name) {
    try {
      // The shell's own kill, since slim images have no other.
      Process kill = new ProcessBuilder("sh", "-c", "kill -" + name + " " + pid()).start();
      assertThat(kill.onExit().join().exitValue()).as("kill -%s", name).isZero();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Sends SIGKILL, and waits for the end. */
  public void kill() {
    process.destroyForcibly().onExit().join();
  }

  @Override
  public void close() {
    kill();
  }

  private void waitUntil(String what, Supplier<Boolean> condition) {
    await()
        .pollInterval(Duration.ofMillis(25))
        .atMost(PATIENCE)
        .untilAsserted(
            () ->
                assertThat(condition.get())
                    .withFailMessage(() -> "waited for " + what + "; the log is:\n" + err())
                    .isTrue());
  }

  private static String read(Path file) {
    try {
      return new String(Files.readAllBytes(file), StandardCharsets.UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
