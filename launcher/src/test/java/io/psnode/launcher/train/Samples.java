package io.psnode.launcher.train;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.psnode.trainer.synthetic.ClickLog;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;

/** Data for tests. */
final class Samples {
  private Samples() {}

  /** A file of a public data set, which this project may not carry. */
  static Path real(String file) {
    String folder = System.getenv("PSNODE_DATA");
    if (folder == null) {
      System.err.println("Skipped a test on " + file + ": PSNODE_DATA is not set.");
    }
    assumeTrue(folder != null, "PSNODE_DATA is not set");
    return Path.of(folder, file);
  }

  static Path clicks(Path file, int rows, long seed) throws IOException {
    try (Writer out = Files.newBufferedWriter(file)) {
      ClickLog.write(out, rows, seed);
    }
    return file;
  }
}
