package io.psnode.launcher.bench;

import io.psnode.launcher.cli.CommandFailure;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;

/** A process's threads, and its resident memory now and at its peak, as Linux counts them. */
public record Footprint(int threads, double residentMib, double peakResidentMib) {
  public static Footprint of(long pid) {
    Properties status = new Properties();
    try (Reader file = Files.newBufferedReader(Path.of("/proc", String.valueOf(pid), "status"))) {
      status.load(file);
    } catch (IOException e) {
      throw CommandFailure.failed("this workload reads Linux's /proc: " + e);
    }
    int threads = Integer.parseInt(status.getProperty("Threads"));
    return new Footprint(threads, mebibytes(status, "VmRSS"), mebibytes(status, "VmHWM"));
  }

  private static double mebibytes(Properties status, String field) {
    return Long.parseLong(status.getProperty(field).replace("kB", "").strip()) / 1024.0;
  }
}
