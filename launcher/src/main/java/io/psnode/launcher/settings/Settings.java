package io.psnode.launcher.settings;

import static java.util.stream.Collectors.joining;

import com.typesafe.config.Config;
import com.typesafe.config.ConfigException;
import com.typesafe.config.ConfigFactory;
import io.psnode.api.PsException;
import io.psnode.api.internal.HostPort;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The settings in force, each from the first of flag, environment variable, file and default that
 * has it. The typed readers refuse a bad value by naming where it came from.
 */
public final class Settings {
  private static final Pattern SIZE =
      Pattern.compile("([0-9]{1,18}(?:\\.[0-9]{1,9})?) *(?:([kmgt])i?)?b?");
  private static final long MIN_BYTES = 1L << 20;
  private static final long MAX_BYTES = 64L << 40;

  /** What Kubernetes puts in PSNODE_PORT for a service named psnode, and so on for other names. */
  static final Pattern SERVICE_LINK = Pattern.compile("(tcp|udp|sctp)://.*");

  private final Map<Setting, Value> values = new EnumMap<>(Setting.class);
  private final Map<String, String> environment;
  private Config pekko = ConfigFactory.empty();

  private Settings(Map<String, String> environment) {
    this.environment = environment;
  }

  public static Settings read(Map<Setting, String> flags, Map<String, String> environment) {
    Settings settings = new Settings(environment);
    for (Setting setting : Setting.values()) {
      String variable = settings.variable(setting.variable());
      if (flags.containsKey(setting)) {
        settings.values.put(setting, new Value(flags.get(setting).strip(), setting.flag()));
      } else if (!variable.isEmpty()
          && !(setting.key().endsWith("port") && SERVICE_LINK.matcher(variable).matches())) {
        settings.values.put(setting, new Value(variable, setting.variable()));
      }
    }
    if (settings.has(Setting.CONFIG)) {
      ConfigFile file = ConfigFile.read(settings.file(Setting.CONFIG));
      file.values().forEach(settings::suggest);
      settings.pekko = file.pekko();
    }
    return settings;
  }

  /** Empty if it is not set. A variable that is set to nothing counts as not set. */
  public String variable(String name) {
    return environment.getOrDefault(name, "").strip();
  }

  /** The file's pekko block. */
  public Config pekko() {
    return pekko;
  }

  /** Whether anything but the default sets it. */
  public boolean has(Setting setting) {
    return values.containsKey(setting);
  }

  /** Sets it, unless something has. */
  public void suggest(Setting setting, Value value) {
    values.putIfAbsent(setting, value);
  }

  /** Sets it with the force of a flag, unless its own flag was given. */
  public void override(Setting setting, Value value) {
    if (!has(setting) || !value(setting).source().equals(setting.flag())) {
      values.put(setting, value);
    }
  }

  /** Whether the first comes from a stronger source: flag, variable, file or default. */
  public boolean beats(Setting one, Setting other) {
    return strength(one) > strength(other);
  }

  private int strength(Setting setting) {
    String source = value(setting).source();
    return !has(setting)
        ? 0
        : source.startsWith("-") ? 3 : source.equals(setting.variable()) ? 2 : 1;
  }

  public Value value(Setting setting) {
    return values.getOrDefault(setting, new Value(setting.defaultValue(), setting.flag()));
  }

  /** Free text of one short line. */
  public String text(Setting setting) {
    Value value = value(setting);
    if (value.text().length() > 255 || value.text().chars().anyMatch(Character::isISOControl)) {
      throw value.mustBe("one line of at most 255 characters");
    }
    return value.text();
  }

  /** Always decimal, so that 03538 is 3538. */
  public int integer(Setting setting, int min, int max) {
    Value value = value(setting);
    if (value.text().matches("0*[0-9]{1,9}")) {
      int number = Integer.parseInt(value.text());
      if (number >= min && number <= max) {
        return number;
      }
    }
    throw value.mustBe("a whole number from " + min + " to " + max);
  }

  /** In any letter case. */
  public String choice(Setting setting, String... allowed) {
    String text = lowerCase(setting);
    if (!List.of(allowed).contains(text)) {
      throw value(setting).mustBe("one of: " + String.join(", ", allowed));
    }
    return text;
  }

  public boolean isOn(Setting setting) {
    String text = choice(setting, "true", "false", "yes", "no", "on", "off", "1", "0");
    return List.of("true", "yes", "on", "1").contains(text);
  }

  /** Units are powers of 1024, however they are spelled. */
  public long bytes(Setting setting) {
    Matcher size = SIZE.matcher(lowerCase(setting));
    if (size.matches()) {
      int shift = size.group(2) == null ? 0 : 10 * ("kmgt".indexOf(size.group(2)) + 1);
      double bytes = new BigDecimal(size.group(1)).doubleValue() * (1L << shift);
      if (bytes >= MIN_BYTES && bytes <= MAX_BYTES) {
        return (long) bytes;
      }
    }
    throw value(setting).mustBe("a size from 1m to 64t, such as 512m or 8g");
  }

  /** A number without a unit is in seconds. */
  public Duration duration(Setting setting) {
    String text = lowerCase(setting);
    String allowed = "a time from 1ms to 100d, such as 30s, 10m or 2h";
    try {
      Duration time =
          ConfigFactory.parseMap(Map.of("time", text.matches("[0-9.]+") ? text + "s" : text))
              .getDuration("time");
      if (time.toMillis() < 1 || time.compareTo(Duration.ofDays(100)) > 0) {
        throw value(setting).mustBe(allowed);
      }
      return time;
    } catch (ConfigException e) {
      throw value(setting).mustBe(allowed);
    }
  }

  /** A name or address with no port. */
  public String host(Setting setting) {
    String text = value(setting).text().replaceFirst("^\\[(.*)]$", "$1");
    if (!text.matches("[A-Za-z0-9._-]+|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*")) {
      throw value(setting).mustBe("a host name or an IP address, with no port");
    }
    return text;
  }

  /** Separated by commas or spaces; returned without repeats, and separated by commas. */
  public String addresses(Setting setting) {
    String allowed = "HOST:PORT, or several with commas between, with ports from 1 to 65535";
    try {
      String list =
          Arrays.stream(value(setting).text().split("[,\\s]+", -1))
              .filter(address -> !address.isEmpty())
              .map(address -> HostPort.parse(address).toString())
              .distinct()
              .collect(joining(","));
      if (list.isEmpty()) {
        throw value(setting).mustBe(allowed);
      }
      return list;
    } catch (PsException.Invalid e) {
      throw value(setting).mustBe(allowed);
    }
  }

  public Path path(Setting setting) {
    Value value = value(setting);
    try {
      if (value.text().isEmpty() || value.text().contains("://")) {
        throw value.mustBe("a path in this machine's file system");
      }
      return Path.of(value.text());
    } catch (InvalidPathException e) {
      throw value.mustBe("a path in this machine's file system");
    }
  }

  public Path file(Setting setting) {
    Path path = path(setting);
    if (!Files.isReadable(path) || Files.isDirectory(path)) {
      throw value(setting).mustBe("a file that exists and can be read");
    }
    return path;
  }

  private String lowerCase(Setting setting) {
    return value(setting).text().toLowerCase(Locale.ROOT);
  }
}
