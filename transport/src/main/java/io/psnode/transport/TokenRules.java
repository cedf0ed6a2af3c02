package io.psnode.transport;

import java.net.InetAddress;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** What nodes and clients agree on about tokens: how files hold them, and where they may go. */
public final class TokenRules {
  /** A token travels in a handshake and in an HTTP header. */
  public static final int MAX_CHARS = 4_096;

  /** One, and a second during a rotation. */
  public static final int MAX_IN_A_FILE = 2;

  public static final int MAX_FILE_BYTES = 3 * MAX_CHARS;

  public static final String OWNER_FILE_SUFFIX = ".token";

  /** How an owner-only node refuses a caller. The path of its token's file follows. */
  public static final String OWNER_ONLY =
      "this server is for the user who started it, who can read its token in ";

  private TokenRules() {}

  /** The tokens in a file's text. The first is the one to present. */
  public static List<String> tokensIn(String text) {
    return text.replace("\uFEFF", "").lines().map(String::strip).filter(t -> !t.isEmpty()).toList();
  }

  /** Whether a handshake would show its token to the network. */
  public static boolean exposesToken(Handshake.Hello hello, boolean tls, InetAddress to) {
    return hello.token() != null && !tls && !to.isLoopbackAddress();
  }

  /** How the name of an owner-only node's token file starts. */
  public static String ownerFilePrefix(int port) {
    return "ps-node-" + port + "-";
  }

  /**
   * The line that follows the token in that file. A client sends the token back only if this and
   * the file's name are those of the dialled port, so no node can ask for another file's content.
   */
  public static String ownerFileMark(int port) {
    return "# for the ps-node server on port " + port;
  }

  /** The token file that an owner-only node's refusal names. */
  public static Optional<Path> ownerFileIn(String refusal, InetAddress dialled, int port) {
    if (!refusal.startsWith(OWNER_ONLY) || !dialled.getHostAddress().equals("127.0.0.1")) {
      return Optional.empty();
    }
    try {
      Path file = Path.of(refusal.substring(OWNER_ONLY.length()));
      String name = String.valueOf(file.getFileName());
      return name.startsWith(ownerFilePrefix(port)) && name.endsWith(OWNER_FILE_SUFFIX)
          ? Optional.of(file)
          : Optional.empty();
    } catch (InvalidPathException noPath) {
      return Optional.empty();
    }
  }
}
