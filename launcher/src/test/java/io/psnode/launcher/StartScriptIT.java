package io.psnode.launcher;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.gson.JsonParser;
import io.psnode.launcher.cli.Jar;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** bin/ps-node, run from a folder outside the checkout. */
class StartScriptIT {
  private static final Path SCRIPT = Path.of("..", "bin", "ps-node").toAbsolutePath().normalize();
  private static final Duration PATIENCE = Duration.ofMinutes(2);

  @TempDir Path folder;
  private Process process;

  @AfterEach
  void endTheProcess() {
    process.descendants().forEach(ProcessHandle::destroyForcibly);
    process.destroyForcibly().onExit().join();
  }

  @Test
  void runsANodeThroughLinksAndLetsItHaveSigterm() throws IOException {
    Path links = Files.createDirectory(folder.resolve("my links"));
    Files.createSymbolicLink(links.resolve("absolute"), SCRIPT);
    Path link = Files.createSymbolicLink(links.resolve("ps-node"), Path.of("absolute"));

    start(link, Map.of(), "--port", "0", "--memory", "64m", "--json");
    await().atMost(PATIENCE).until(() -> !process.isAlive() || out().endsWith("\n"));

    assertThat(out()).as(err()).startsWith("{");
    assertThat(JsonParser.parseString(out()).getAsJsonObject().get("pid").getAsLong())
        .isEqualTo(process.pid());
    process.destroy();
    assertThat(exitCode()).as(err()).isZero();
  }

  @ParameterizedTest
  @ValueSource(strings = {"17", "17.0.15", "21.0.1", "25"})
  void passesOnArgumentsAndTheExitCodeUnchanged(String version) throws IOException {
    Path jar = Files.createFile(folder.resolve("another one.jar"));
    var environment = Map.of("JAVA_HOME", echoingJava(version), "PSNODE_JAR", jar.toString());

    start(SCRIPT, environment, "two words", "", "*", "$HOME");

    assertThat(exitCode()).isEqualTo(3);
    assertThat(out().lines())
        .containsExactly("-jar", jar.toString(), "two words", "", "*", "$HOME");
  }

  @Test
  void takesJavaFromThePathWithoutJavaHome() throws IOException {
    String path = echoingJava("17") + "/bin:" + System.getenv("PATH");

    start(SCRIPT, Map.of("JAVA_HOME", "", "PATH", path), "status");

    assertThat(exitCode()).isEqualTo(3);
    assertThat(out().lines()).containsExactly("-jar", Jar.PATH.toRealPath().toString(), "status");
  }

  @Test
  void saysThatThereIsNoJavaOnThePath() throws IOException {
    start(SCRIPT, Map.of("JAVA_HOME", "", "PATH", folder.toString()));

    assertRefusal("Java 17 or later is needed, and there is no java on PATH");
  }

  @Test
  void saysThatJavaHomeHasNoJava() throws IOException {
    start(SCRIPT, Map.of("JAVA_HOME", folder.toString()));

    assertRefusal("JAVA_HOME (" + folder + ") has no bin/java");
  }

  @ParameterizedTest
  @ValueSource(strings = {"1.8.0_392", "9", "11.0.22", "16"})
  void saysThatJavaIsTooOld(String version) throws IOException {
    start(SCRIPT, Map.of("JAVA_HOME", echoingJava(version)));

    assertRefusal("bin/java is older");
  }

  @Test
  void saysHowToBuildTheJar() throws IOException {
    Path copy = Files.createDirectories(folder.resolve("fresh clone/bin")).resolve("ps-node");
    Files.copy(SCRIPT, copy, StandardCopyOption.COPY_ATTRIBUTES);

    start(copy, Map.of());

    assertRefusal("package' in " + folder.resolve("fresh clone").toRealPath());
  }

  @Test
  void saysThatTheNamedJarIsMissing() throws IOException {
    start(SCRIPT, Map.of("PSNODE_JAR", "absent.jar"));

    assertRefusal("PSNODE_JAR names absent.jar");
  }

  /** Returns the home of a stand-in for Java, which prints its arguments and exits with 3. */
  private String echoingJava(String version) throws IOException {
    Path home = folder.resolve("a jdk");
    Path java = Files.createDirectories(home.resolve("bin")).resolve("java");
    Files.writeString(java, "#!/bin/sh\nprintf '%s\\n' \"$@\"\nexit 3\n");
    assertThat(java.toFile().setExecutable(true)).isTrue();
    Files.writeString(home.resolve("release"), "JAVA_VERSION=\"" + version + "\"\n");
    return home.toString();
  }

  private void start(Path script, Map<String, String> environment, String... args)
      throws IOException {
    List<String> command = new ArrayList<>(List.of(script.toString()));
    command.addAll(List.of(args));
    ProcessBuilder builder =
        new ProcessBuilder(command)
            .directory(folder.toFile())
            .redirectOutput(folder.resolve("out").toFile())
            .redirectError(folder.resolve("err").toFile());
    builder.environment().keySet().removeIf(name -> name.startsWith("PSNODE_"));
    builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
    builder.environment().put("JDK_JAVA_OPTIONS", String.join(" ", Jar.THRIFTY));
    builder.environment().putAll(environment);
    process = builder.start();
  }

  private void assertRefusal(String reason) throws IOException {
    assertThat(exitCode()).isEqualTo(2);
    assertThat(err()).startsWith("ps-node: ").contains(reason).hasLineCount(1);
    assertThat(out()).isEmpty();
  }

  private int exitCode() {
    await().atMost(PATIENCE).until(() -> !process.isAlive());
    return process.exitValue();
  }

  private String out() throws IOException {
    return Files.readString(folder.resolve("out"));
  }

  private String err() throws IOException {
    return Files.readString(folder.resolve("err"));
  }
}
