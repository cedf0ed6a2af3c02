package io.psnode.testkit.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Fails a test during which an error was logged, or a thread died of an exception, unless {@link
 * ExpectedError} allows it. It reads standard error, where every logging backend of the tests
 * writes, and the log files of the processes that a test has named to {@link #watch}.
 *
 * <p>A module turns it on for all its tests by listing it as a JUnit extension in its test
 * resources. Tests in one JVM must then run one at a time.
 */
public final class ErrorLogCheck
    implements BeforeAllCallback, BeforeEachCallback, AfterEachCallback, AfterAllCallback {
  /** A time stamp and the level, or what the JVM prints for an uncaught exception. */
  private static final Pattern ERROR = Pattern.compile("[0-9:. -]+ ERROR |Exception in thread ");

  // All guarded by LOCK.
  private static final Object LOCK = new Object();
  private static final List<String> errors = new ArrayList<>();
  private static final List<String> expected = new ArrayList<>();
  private static final Map<Path, Integer> charsReadByFile = new HashMap<>();

  static {
    System.setErr(new PrintStream(new LineReader(System.err), true, UTF_8));
  }

  /** Also checks this file, a child process's standard error, until the test class ends. */
  public static void watch(Path log) {
    synchronized (LOCK) {
      charsReadByFile.put(log, 0);
    }
  }

  @Override
  public void beforeAll(ExtensionContext context) {
    allowDeclared(context);
  }

  @Override
  public void beforeEach(ExtensionContext context) {
    allowDeclared(context);
  }

  @Override
  public void afterEach(ExtensionContext context) throws IOException {
    check();
  }

  @Override
  public void afterAll(ExtensionContext context) throws IOException {
    try {
      check();
    } finally {
      if (context.getRequiredTestClass().getEnclosingClass() == null) {
        synchronized (LOCK) {
          expected.clear();
          charsReadByFile.clear();
        }
      }
    }
  }

  private static void allowDeclared(ExtensionContext context) {
    synchronized (LOCK) {
      context
          .getElement()
          .map(element -> element.getAnnotation(ExpectedError.class))
          .ifPresent(declared -> expected.addAll(List.of(declared.value())));
    }
  }

  /** Throws if an unexpected error has been logged since the last check. */
  static void check() throws IOException {
    List<String> unexpected;
    synchronized (LOCK) {
      for (Map.Entry<Path, Integer> file : charsReadByFile.entrySet()) {
        String text = new String(Files.readAllBytes(file.getKey()), UTF_8);
        int end = text.lastIndexOf('\n') + 1; // The process may be in the middle of a line.
        text.substring(file.getValue(), end)
            .lines()
            .forEach(line -> keepIfError(line + " (in " + file.getKey() + ")"));
        file.setValue(end);
      }
      unexpected =
          errors.stream().filter(line -> expected.stream().noneMatch(line::contains)).toList();
      errors.clear();
    }
    if (!unexpected.isEmpty()) {
      throw new AssertionError(
          "errors were logged; fix their cause, or declare them with @ExpectedError:\n  "
              + String.join("\n  ", unexpected));
    }
  }

  private static void keepIfError(String line) {
    if (ERROR.matcher(line).lookingAt()) {
      synchronized (LOCK) {
        errors.add(line);
      }
    }
  }

  /** Passes bytes on to the real standard error, and looks at each whole line. */
  private static final class LineReader extends OutputStream {
    private final PrintStream target;
    private final ByteArrayOutputStream line = new ByteArrayOutputStream();

    LineReader(PrintStream target) {
      this.target = target;
    }

    @Override
    public void write(int next) {
      write(new byte[] {(byte) next}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int from, int count) {
      target.write(bytes, from, count);
      for (int i = from; i < from + count; i++) {
        if (bytes[i] == '\n') {
          keepIfError(line.toString(UTF_8));
          line.reset();
        } else {
          line.write(bytes[i]);
        }
      }
    }

    @Override
    public void flush() {
      target.flush();
    }
  }
}
