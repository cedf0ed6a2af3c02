package io.psnode.launcher.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.launcher.cli.CommandFailure;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * What each thread of another JVM has allocated, as {@code jcmd} prints it. That is rounded down to
 * at worst a hundredth, and a thread that ends takes its count with it.
 */
record ThreadDump(long pid, Map<String, Long> bytesByThread) {
  private static final Pattern THREAD =
      Pattern.compile("(?m)^\".*\" (#\\d+) .* allocated=(\\d+)([BKMG]) ");

  static ThreadDump of(long pid) {
    Map<String, Long> bytes = new HashMap<>();
    String dump = print(pid);
    for (Matcher thread = THREAD.matcher(dump); thread.find(); ) {
      int shift = 10 * "BKMG".indexOf(thread.group(3));
      bytes.put(thread.group(1), Long.parseLong(thread.group(2)) << shift);
    }
    if (bytes.isEmpty()) {
      throw CommandFailure.failed("jcmd lists no threads of process " + pid + ": " + dump);
    }
    return new ThreadDump(pid, bytes);
  }

  private static String print(long pid) {
    Path jcmd = Path.of(System.getProperty("java.home"), "bin", "jcmd");
    var command = new ProcessBuilder(jcmd.toString(), String.valueOf(pid), "Thread.print", "-e");
    try (var output = command.redirectErrorStream(true).start().getInputStream()) {
      return new String(output.readAllBytes(), UTF_8);
    } catch (IOException e) {
      throw CommandFailure.failed("this measurement needs a JDK's jcmd: " + e.getMessage());
    }
  }

  long bytesAllocatedSince() {
    return of(pid).bytesByThread.entrySet().stream()
        .mapToLong(now -> now.getValue() - bytesByThread.getOrDefault(now.getKey(), 0L))
        .sum();
  }
}
