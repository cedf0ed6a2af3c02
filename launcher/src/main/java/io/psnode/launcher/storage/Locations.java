package io.psnode.launcher.storage;

import io.psnode.shards.storage.LocalLocation;
import io.psnode.shards.storage.Location;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Reads the address of a folder as users type it. It contacts no store. */
public final class Locations implements ITypeConverter<Location> {
  static final String FORMS = "a folder, s3://BUCKET/PATH or hdfs://NAMENODE/PATH";

  /** A scheme has two letters or more, unlike a Windows drive. */
  private static final Pattern URL =
      Pattern.compile("\\s*([A-Za-z][A-Za-z0-9+.-]+):(?://([^/]*)|(?=/))(.*)", Pattern.DOTALL);

  /** Throws {@link IllegalArgumentException}, with what it must be as the message. */
  public static Location parse(String address) {
    Matcher url = URL.matcher(address);
    if (!url.matches()) {
      return local(address);
    }
    String host = url.group(2) == null ? "" : url.group(2);
    String path = url.group(3).stripTrailing();
    return switch (url.group(1).toLowerCase(Locale.ROOT)) {
      case "s3", "s3a" -> S3Location.of(new S3Connection(builder -> {}), host, path);
      case "hdfs" -> HadoopInstallation.find(System.getenv()).open("hdfs://" + host + "/", path);
      case "file" -> local(host.isEmpty() || host.equals("localhost") ? path : "");
      default -> throw new IllegalArgumentException(FORMS);
    };
  }

  private static Location local(String path) {
    try {
      if (!path.isEmpty()) {
        return new LocalLocation(Path.of(path));
      }
    } catch (InvalidPathException e) {
      throw new IllegalArgumentException(FORMS, e);
    }
    throw new IllegalArgumentException(FORMS);
  }

  /** For flags that take only local files, where an address would make a folder called "s3:". */
  public static Path localPath(String text) {
    if (URL.matcher(text).matches()) {
      throw new TypeConversionException(
          "'" + text + "' must be a path in this machine's file system");
    }
    return Path.of(text);
  }

  @Override
  public Location convert(String address) {
    try {
      return parse(address);
    } catch (IllegalArgumentException wrong) {
      throw new TypeConversionException("'" + address + "' must be " + wrong.getMessage());
    }
  }
}
