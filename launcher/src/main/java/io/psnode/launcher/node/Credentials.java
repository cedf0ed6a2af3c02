package io.psnode.launcher.node;

import static io.psnode.launcher.settings.Setting.OWNER_ONLY;
import static io.psnode.launcher.settings.Setting.READ_TOKEN_FILE;
import static io.psnode.launcher.settings.Setting.TLS_CA;
import static io.psnode.launcher.settings.Setting.TLS_CERT;
import static io.psnode.launcher.settings.Setting.TLS_KEY;
import static io.psnode.launcher.settings.Setting.TOKEN_FILE;

import io.psnode.actors.settings.Reloadable;
import io.psnode.actors.settings.Tls;
import io.psnode.actors.settings.Tokens;
import io.psnode.client.ConnectOptions;
import io.psnode.client.internal.connection.ClientSettings;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.settings.Setting;
import io.psnode.launcher.settings.Settings;
import io.psnode.transport.TokenRules;
import java.security.SecureRandom;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads a node's certificates and tokens. No message of this class quotes a token. */
public final class Credentials {
  /** A comment is no token: the node would take it for one that anybody can guess. */
  private static final Pattern TOKEN =
      Pattern.compile("(?!# )[ -~]{1," + TokenRules.MAX_CHARS + "}");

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
    Supplier<List<String>> readWrite = source(settings, TOKEN_FILE, "PSNODE_TOKEN");
    Supplier<List<String>> readOnly = source(settings, READ_TOKEN_FILE, "PSNODE_READ_TOKEN");
    if (settings.isOn(OWNER_ONLY) && readWrite.get().isEmpty()) {
      return new Tokens(randomToken(), null);
    }
    return new Tokens(() -> checked(new Tokens.Valid(readWrite.get(), readOnly.get())));
  }

  /** An authority alone is for a replica on loopback that follows a cluster under TLS. */
  static @Nullable Tls replicaTls(Settings settings) {
    return settings.has(TLS_CERT) || settings.has(TLS_KEY) ? tls(settings) : null;
  }

  /** Nobody can write to a replica, so it takes either token, and one of them is enough. */
  static Tokens replicaTokens(Settings settings) {
    Supplier<List<String>> readWrite = source(settings, TOKEN_FILE, "PSNODE_TOKEN");
    Supplier<List<String>> readOnly = source(settings, READ_TOKEN_FILE, "PSNODE_READ_TOKEN");
    Supplier<List<String>> all =
        () -> Stream.concat(readOnly.get().stream(), readWrite.get().stream()).toList();
    return settings.isOn(OWNER_ONLY) && all.get().isEmpty()
        ? new Tokens(randomToken(), null)
        : new Tokens(() -> new Tokens.Valid(all.get(), List.of()));
  }

  /** How a replica dials its cluster. It shows the read-only token if it has both. */
  static ClientSettings asClient(Settings settings, ConnectOptions options) {
    boolean readOnly =
        settings.has(READ_TOKEN_FILE) || !settings.variable("PSNODE_READ_TOKEN").isEmpty();
    Setting file = readOnly ? READ_TOKEN_FILE : TOKEN_FILE;
    String variable = readOnly ? "PSNODE_READ_TOKEN" : "PSNODE_TOKEN";
    ConnectOptions secured = options.insecure(settings.isOn(Setting.INSECURE));
    if (settings.has(file) && !variableWins(settings, file, variable)) {
      secured = secured.tokenFile(settings.file(file));
    }
    if (settings.has(TLS_CA)) {
      secured = secured.tlsCa(settings.file(TLS_CA));
    }
    return ClientSettings.of(settings.addresses(Setting.SEEDS), secured, variable);
  }

  public static String randomToken() {
    byte[] bytes = new byte[32];
    new SecureRandom().nextBytes(bytes);
    return HexFormat.of().formatHex(bytes);
  }

  private static Tokens.Valid checked(Tokens.Valid tokens) {
    if (!tokens.readOnly().isEmpty()
        && (tokens.readWrite().isEmpty()
            || !Collections.disjoint(tokens.readWrite(), tokens.readOnly()))) {
      throw CommandFailure.usage(
          "a read-only token (--read-token-file) needs a different read-write one (--token-file)");
    }
    return tokens;
  }

  private static Supplier<List<String>> source(Settings settings, Setting file, String variable) {
    if (variableWins(settings, file, variable)) {
      return () -> tokensIn(settings.variable(variable), variable);
    }
    if (!settings.has(file)) {
      return List::of;
    }
    String source = settings.value(file).source() + " " + settings.file(file);
    Supplier<String> text = Reloadable.textOf(settings.file(file), TokenRules.MAX_FILE_BYTES);
    return () -> tokensIn(text.get(), source);
  }

  private static boolean variableWins(Settings settings, Setting file, String variable) {
    return !settings.variable(variable).isEmpty()
        && !settings.value(file).source().equals(file.variable())
        && !(settings.has(file) && settings.value(file).source().equals(file.flag()));
  }

  private static List<String> tokensIn(String text, String source) {
    List<String> tokens = TokenRules.tokensIn(text);
    if (tokens.isEmpty()
        || tokens.size() > TokenRules.MAX_IN_A_FILE
        || !tokens.stream().allMatch(token -> TOKEN.matcher(token).matches())) {
      throw CommandFailure.usage(
          ("%s must hold one token, or two during a rotation. Each is a line of 1 to %d ASCII"
                  + " characters, as `openssl rand -hex 32` prints")
              .formatted(source, TokenRules.MAX_CHARS));
    }
    return tokens;
  }
}
