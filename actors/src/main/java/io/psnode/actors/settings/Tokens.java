package io.psnode.actors.settings;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.ErrorCode;
import io.psnode.transport.TokenRules;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The secrets that clients present. With none, everyone may read and write. Thread-safe. */
public final class Tokens {
  public static final Tokens NONE = new Tokens(null, null);

  public enum Access {
    NONE,
    READ,
    WRITE
  }

  /** The tokens in force. A list has two during a rotation. */
  public record Valid(List<String> readWrite, List<String> readOnly) {
    @Override
    public String toString() {
      return "Valid"; // keeps them out of logs
    }
  }

  final Reloadable<Valid, Valid> valid;
  private volatile @Nullable Path ownerFile;

  public Tokens(@Nullable String readWrite, @Nullable String readOnly) {
    this(
        () ->
            new Valid(Stream.ofNullable(readWrite).toList(), Stream.ofNullable(readOnly).toList()));
  }

  /** A running node asks {@code source} again and again. */
  public Tokens(Supplier<Valid> source) {
    valid = new Reloadable<>(source, Function.identity());
  }

  /** The one that this node presents. */
  public @Nullable String readWrite() {
    return valid.get().readWrite().stream().findFirst().orElse(null);
  }

  public Access accessOf(@Nullable String presented) {
    Valid now = valid.get();
    if ((now.readWrite().isEmpty() && now.readOnly().isEmpty())
        || isAmong(presented, now.readWrite())) {
      return Access.WRITE;
    }
    return isAmong(presented, now.readOnly()) ? Access.READ : Access.NONE;
  }

  /** The access of a client that presents this token. Throws a refusal if it has none. */
  public Access require(@Nullable String presented) {
    Access access = accessOf(presented);
    if (access == Access.NONE && ownerFile != null) {
      throw ErrorCode.DENIED.refusal(TokenRules.OWNER_ONLY + ownerFile);
    } else if (access == Access.NONE) {
      throw ErrorCode.DENIED.refusal(
          presented == null
              ? "this cluster needs a token; give --token-file or set PSNODE_TOKEN"
              : "the token is not one of this cluster's; check --token-file or PSNODE_TOKEN");
    }
    return access;
  }

  /** Compares in a time that does not depend on the secret, to prevent timing attacks. */
  private static boolean isAmong(@Nullable String presented, List<String> secrets) {
    for (String secret : secrets) {
      if (presented != null
          && MessageDigest.isEqual(presented.getBytes(UTF_8), secret.getBytes(UTF_8))) {
        return true;
      }
    }
    return false;
  }

  /** Puts the read-write token in a temporary file that only this user can read. */
  void writeOwnerFile(int port) {
    try {
      Path file =
          Files.createTempFile(TokenRules.ownerFilePrefix(port), TokenRules.OWNER_FILE_SUFFIX);
      ownerFile = file.toAbsolutePath();
      Files.writeString(file, readWrite() + "\n" + TokenRules.ownerFileMark(port) + "\n");
      file.toFile().deleteOnExit();
    } catch (IOException e) {
      deleteOwnerFile();
      throw new StartException(
          "cannot keep this server's token in the temporary folder (%s). Name another with -Djava.io.tmpdir=DIR in JDK_JAVA_OPTIONS"
              .formatted(e),
          e);
    } catch (IllegalStateException exiting) {
      deleteOwnerFile();
    }
  }

  /** Where the owner's programs find the token; null unless the node is owner-only. */
  public @Nullable Path ownerFile() {
    return ownerFile;
  }

  public void deleteOwnerFile() {
    delete(ownerFile);
  }

  static void delete(@Nullable Path file) {
    if (file != null) {
      // One that stays behind is harmless: its token ends with the node.
      boolean unused = file.toFile().delete();
    }
  }
}
