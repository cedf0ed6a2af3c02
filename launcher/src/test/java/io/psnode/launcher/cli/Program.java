package io.psnode.launcher.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** An outside program that a test needs. */
public record Program(Path path) {
  /** Standard output and error, together. */
  public record Result(int exitCode, String output) {
    public String orFail() {
      assertThat(exitCode).as("the exit code, after:%n%s", output).isZero();
      return output;
    }
  }

  /** Skips the test where the program is missing, except that CI must have it. */
  public static Program find(String name) {
    Optional<Path> found =
        Stream.of(System.getenv("PATH").split(File.pathSeparator, -1))
            .map(folder -> Path.of(folder, name))
            .filter(Files::isExecutable)
            .findFirst();
    if ("true".equals(System.getenv("CI"))) {
      assertThat(found).as("%s on the PATH", name).isPresent();
    } else if (found.isEmpty()) {
      System.err.println("Skipped: a test needs " + name + " on the PATH");
    }
    assumeTrue(found.isPresent(), name + " is not on the PATH");
    return new Program(found.orElseThrow());
  }

  public Result run(String... args) throws IOException, InterruptedException {
    return runOn("", args);
  }

  public Result runOn(String input, String... args) throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(List.of(path.toString()));
    command.addAll(List.of(args));
    Path logs = Files.createDirectories(Path.of("target", "process-logs"));
    Path in = Files.writeString(Files.createTempFile(logs, "program-", ".in"), input);
    Path out = Files.createTempFile(logs, "program-", ".out");
    Process process =
        new ProcessBuilder(command)
            .redirectInput(in.toFile())
            .redirectOutput(out.toFile())
            .redirectErrorStream(true)
            .start();
    try {
      assertThat(process.waitFor(2, TimeUnit.MINUTES)).as("%s ended", command).isTrue();
      return new Result(process.exitValue(), Files.readString(out));
    } finally {
      process.destroyForcibly();
    }
  }
}
