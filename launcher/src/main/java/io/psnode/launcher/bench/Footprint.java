package io.psnode.launcher.bench;

import io.psnode.launcher.cli.CommandFailure;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;

/** A process's threads and resident memory, as Linux counts them. */
record Footprint(int threads, double residentMib) {
  static Footprint of(long pid) {
    Properties status = new Properties();
    try (Reader file = Files.newBufferedReader(Path.of("/proc", String.valueOf(pid), "status"))) {
      status.load(file);
    } catch (IOException e) {
      throw CommandFailure.failed("this workload reads Linux's /proc: " + e);
    }
    long residentKib = Long.parseLong(status.getProperty("VmRSS").replace("kB", "").strip());
    return new Footprint(Integer.parseInt(status.getProperty("Threads")), residentKib / 1024.0);
  }
}
