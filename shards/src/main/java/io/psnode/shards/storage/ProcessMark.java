package io.psnode.shards.storage;

import io.psnode.api.internal.Keys;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Names a Linux process so that another one on the same machine, in the same container and of the
 * same user, can tell whether it has ended. Nobody else can.
 */
public final class ProcessMark {
  private static final Pattern FORM = Pattern.compile("(\\w+)-(\\d+)-(\\d+)");
  private static final String ENDED = "ended";

  /** Fields of {@code /proc/PID/stat}, counted from the one after the program's name. */
  private static final int STATE = 0;

  private static final int START_TIME = 19;

  public static final String OWN = own();

  private ProcessMark() {}

  private static String own() {
    try {
      return of(Long.parseLong(Files.readSymbolicLink(Path.of("/proc/self")).toString()));
    } catch (IOException notLinux) {
      return "unknown";
    }
  }

  static String of(long pid) throws IOException {
    return scope() + "-" + pid + "-" + startTime(Long.toString(pid));
  }

  /** False both if it is running and if this process cannot tell. */
  public static boolean hasEnded(String mark) {
    return isKnownAs(mark, false);
  }

  /** False both if it has ended and if this process cannot tell. One that is paused is running. */
  public static boolean isRunning(String mark) {
    return isKnownAs(mark, true);
  }

  private static boolean isKnownAs(String mark, boolean running) {
    Matcher parts = FORM.matcher(mark);
    try {
      return parts.matches()
          && parts.group(1).equals(scope())
          && parts.group(3).equals(startTime(parts.group(2))) == running;
    } catch (IOException cannotTell) {
      return false;
    }
  }

  private static String scope() throws IOException {
    String boot = Files.readString(Path.of("/proc/sys/kernel/random/boot_id"));
    Path pids = Files.readSymbolicLink(Path.of("/proc/self/ns/pid"));
    // A machine may hide the processes of other users.
    return Long.toHexString(Keys.seedOf(boot + pids + System.getProperty("user.name")));
  }

  /** It tells a process from a later one that got the same id. */
  private static String startTime(String pid) throws IOException {
    try {
      String stat = Files.readString(Path.of("/proc", pid, "stat"), StandardCharsets.ISO_8859_1);
      String[] fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ", -1);
      return fields[STATE].equals("Z") ? ENDED : fields[START_TIME];
    } catch (NoSuchFileException gone) {
      return ENDED;
    }
  }
}
