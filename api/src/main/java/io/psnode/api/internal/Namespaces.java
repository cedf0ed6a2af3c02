package io.psnode.api.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.PsException;
import java.net.URLDecoder;
import java.util.HexFormat;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The names of namespaces. A namespace exists for as long as something is in it. */
public final class Namespaces {
  /** Of clients that name none, and of all that was stored before there were namespaces. */
  public static final String DEFAULT = "default";

  /** A folder's name has at most 255 bytes, and {@link #folderOf} may make three of each. */
  private static final int MAX_NAME_BYTES = 80;

  private Namespaces() {}

  public static String checkName(String name) {
    if (!UTF_8.newEncoder().canEncode(name)) {
      throw ErrorCode.INVALID.exception("a namespace name may not hold lone surrogates");
    }
    Limits.checkRange(
        "the length of a namespace name in bytes", name.getBytes(UTF_8).length, 1, MAX_NAME_BYTES);
    return Limits.checkName("namespace", name);
  }

  /** For a field that an earlier release did not write: JSON gives null, and Kryo an empty text. */
  public static String orDefault(@Nullable String name) {
    return name == null || name.isEmpty() ? DEFAULT : name;
  }

  /** For a field that JSON leaves out in the default namespace. */
  public static @Nullable String unlessDefault(@Nullable String name) {
    return orDefault(name).equals(DEFAULT) ? null : name;
  }

  /** Follows the name of a table, group or checkpoint in a message. Empty for the default one. */
  public static String suffix(String name) {
    return name.equals(DEFAULT) ? "" : " in namespace '" + name + "'";
  }

  /**
   * The name as one part of a path, which is a stored format. Every byte but a-z, 0-9, '_' and '-'
   * is percent-encoded, so names stay apart on a store that ignores case or normalizes Unicode.
   */
  public static String folderOf(String name) {
    StringBuilder folder = new StringBuilder();
    for (byte next : name.getBytes(UTF_8)) {
      if ((next >= 'a' && next <= 'z')
          || (next >= '0' && next <= '9')
          || next == '_'
          || next == '-') {
        folder.append((char) next);
      } else {
        folder.append('%').append(HexFormat.of().toHexDigits(next));
      }
    }
    return folder.toString();
  }

  /** Empty for a folder that {@link #folderOf} makes of no name but the default one. */
  public static Optional<String> ofFolder(String folder) {
    try {
      return Optional.of(checkName(URLDecoder.decode(folder, UTF_8)))
          .filter(name -> folderOf(name).equals(folder) && !name.equals(DEFAULT));
    } catch (IllegalArgumentException | PsException.Invalid foreign) {
      return Optional.empty();
    }
  }
}
