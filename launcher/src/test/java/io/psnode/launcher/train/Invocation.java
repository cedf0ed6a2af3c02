package io.psnode.launcher.train;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.psnode.launcher.Main;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Arrays;
import java.util.Iterator;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** One run of a command in this JVM. */
public record Invocation(int exitCode, String out, String err) {
  /** Splits a command line at spaces, and puts the next value in place of each {@code %s}. */
  static String[] words(String line, Object... values) {
    Iterator<Object> next = Arrays.asList(values).iterator();
    return Stream.of(line.split(" ", -1))
        .map(word -> word.equals("%s") ? next.next().toString() : word)
        .toArray(String[]::new);
  }

  public static Invocation run(String line, Object... values) {
    return watched(text -> {}, words(line, values));
  }

  /** The thread that prints to standard error waits for the watcher. */
  static Invocation watched(Consumer<String> watcher, String... args) {
    StringWriter out = new StringWriter();
    StringWriter err =
        new StringWriter() {
          @Override
          public void write(String text, int offset, int length) {
            super.write(text, offset, length);
            watcher.accept(text.substring(offset, offset + length));
          }
        };
    int code = Main.run(new PrintWriter(out, true), new PrintWriter(err, true), args);
    return new Invocation(code, out.toString(), err.toString());
  }

  public Invocation succeeded() {
    assertThat(exitCode).as(err).isZero();
    return this;
  }

  public JsonObject json() {
    return JsonParser.parseString(succeeded().out).getAsJsonObject();
  }

  public double number(String key) {
    return json().get(key).getAsDouble();
  }
}
