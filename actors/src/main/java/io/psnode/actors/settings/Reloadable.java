package io.psnode.actors.settings;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A value that is made from files, and made again when they change. Files are compared by content,
 * since Kubernetes replaces a secret by swapping a link. Thread-safe; {@link #get} never blocks.
 *
 * @param <C> what is read
 * @param <V> what is made of it
 */
public final class Reloadable<C, V> {
  private final Supplier<C> read;
  private final Function<C, V> make;
  private C inUse;
  private C lastRead;
  private volatile V value;
  private volatile @Nullable String problem;

  /** Throws what {@code read} or {@code make} throws. */
  Reloadable(Supplier<C> read, Function<C, V> make) {
    this.read = read;
    this.make = make;
    inUse = read.get();
    lastRead = inUse;
    value = make.apply(inUse);
  }

  /** Reads the start of a file each time. A pipe has its text only once, so that is kept. */
  public static Supplier<String> textOf(Path file, int maxBytes) {
    if (Files.isRegularFile(file)) {
      return () -> read(file, maxBytes);
    }
    String text = read(file, maxBytes);
    return () -> text;
  }

  private static String read(Path file, int maxBytes) {
    try (InputStream in = Files.newInputStream(file)) {
      return new String(in.readNBytes(maxBytes), StandardCharsets.UTF_8).replace("\uFEFF", "");
    } catch (IOException e) {
      throw new StartException("cannot read " + file + " (" + e + ")", e);
    }
  }

  V get() {
    return value;
  }

  /** Why the files cannot be used as they are now; null if they are in use. */
  @Nullable String problem() {
    return problem;
  }

  /**
   * Returns whether the value has changed. A change counts once two calls in a row have seen it, so
   * that a file is not taken half written. Files that cannot be used leave the value as it was.
   */
  boolean poll() {
    return poll((inForce, next) -> {});
  }

  /** {@code check} gets the value in force and the next one, which it refuses by throwing. */
  synchronized boolean poll(BiConsumer<V, V> check) {
    try {
      C content = read.get();
      boolean settled = content.equals(lastRead);
      lastRead = content;
      if (content.equals(inUse)) {
        problem = null;
      } else if (settled) {
        V next = make.apply(content);
        check.accept(value, next);
        value = next;
        inUse = content;
        problem = null;
        return true;
      }
    } catch (RuntimeException unusable) {
      problem = String.valueOf(unusable.getMessage());
    }
    return false;
  }
}
