package io.psnode.launcher.node;

import static io.psnode.launcher.settings.Setting.READ_TOKEN_FILE;
import static io.psnode.launcher.settings.Setting.TLS_CA;
import static io.psnode.launcher.settings.Setting.TLS_CERT;
import static io.psnode.launcher.settings.Setting.TLS_KEY;
import static io.psnode.launcher.settings.Setting.TOKEN_FILE;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.actors.settings.Tls;
import io.psnode.actors.settings.Tokens;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.settings.Setting;
import io.psnode.launcher.settings.Settings;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads a node's certificates and tokens. No message of this class quotes a token. */
final class Credentials {
  /** A token travels in a handshake and in an HTTP header. */
  private static final int MAX_TOKEN_CHARS = 4_096;

  private Credentials() {}

  static @Nullable Tls tls(Settings settings) {
    List<String> missing =
        Stream.of(TLS_CERT, TLS_KEY, TLS_CA)
            .filter(setting -> !settings.has(setting))
            .map(Setting::flag)
            .toList();
    if (missing.size() == 3) {
      return null;
    }
    if (!missing.isEmpty()) {
      throw CommandFailure.usage(
          "TLS needs --tls-cert, --tls-key and --tls-ca; add " + String.join(" and ", missing));
    }
    return Tls.load(settings.file(TLS_CERT), settings.file(TLS_KEY), settings.file(TLS_CA));
  }

  static Tokens tokens(Settings settings) {
    String readWrite = token(settings, TOKEN_FILE, "PSNODE_TOKEN");
    String readOnly = token(settings, READ_TOKEN_FILE, "PSNODE_READ_TOKEN");
    if (readOnly != null && (readWrite == null || readWrite.equals(readOnly))) {
      throw CommandFailure.usage(
          "a read-only token (--read-token-file) needs a different read-write one (--token-file)");
    }
    return new Tokens(readWrite, readOnly);
  }

  private static @Nullable String token(Settings settings, Setting file, String variable) {
    boolean variableWins =
        !settings.variable(variable).isEmpty()
            && !settings.value(file).source().equals(file.variable())
            && !(settings.has(file) && settings.value(file).source().equals(file.flag()));
    if (variableWins) {
      return checked(settings.variable(variable), variable);
    }
    if (!settings.has(file)) {
      return null;
    }
    String source = settings.value(file).source() + " " + settings.file(file);
    try (InputStream in = Files.newInputStream(settings.file(file))) {
      String text = new String(in.readNBytes(2 * MAX_TOKEN_CHARS), UTF_8);
      return checked(text.replace("\uFEFF", "").strip(), source);
    } catch (IOException e) {
      throw CommandFailure.usage("cannot read " + source + ": " + e.getMessage());
    }
  }

  private static String checked(String token, String source) {
    if (token.length() > MAX_TOKEN_CHARS || !token.matches("[ -~]+")) {
      throw CommandFailure.usage(
          "%s must hold one token: a line of 1 to %d ASCII characters, as `openssl rand -hex 32` prints"
              .formatted(source, MAX_TOKEN_CHARS));
    }
    return token;
  }
}
