package io.psnode.actors.settings;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.MessageDigest;
import org.jspecify.annotations.Nullable;

/** The secrets that clients present. With neither, everyone may read and write. */
public record Tokens(@Nullable String readWrite, @Nullable String readOnly) {
  public static final Tokens NONE = new Tokens(null, null);

  public enum Access {
    NONE,
    READ,
    WRITE
  }

  public Access accessOf(@Nullable String presented) {
    if ((readWrite == null && readOnly == null) || matches(presented, readWrite)) {
      return Access.WRITE;
    }
    return matches(presented, readOnly) ? Access.READ : Access.NONE;
  }

  /** Compares in a time that does not depend on the secret, to prevent timing attacks. */
  private static boolean matches(@Nullable String presented, @Nullable String secret) {
    return presented != null
        && secret != null
        && MessageDigest.isEqual(presented.getBytes(UTF_8), secret.getBytes(UTF_8));
  }

  @Override
  public String toString() {
    return "Tokens"; // keeps them out of logs
  }
}
