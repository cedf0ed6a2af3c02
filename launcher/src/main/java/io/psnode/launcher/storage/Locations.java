package io.psnode.launcher.storage;

import io.psnode.shards.storage.LocalLocation;
import io.psnode.shards.storage.Location;
import java.nio.file.Path;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Reads the address of a folder as users type it. */
public final class Locations implements ITypeConverter<Location> {
  /** Throws {@link IllegalArgumentException}, with what is allowed as its message. */
  public static Location parse(String address) {
    if (address.isEmpty() || address.contains("://")) {
      throw new IllegalArgumentException("a path in this machine's file system");
    }
    return new LocalLocation(Path.of(address));
  }

  @Override
  public Location convert(String address) {
    try {
      return parse(address);
    } catch (IllegalArgumentException wrong) {
      throw new TypeConversionException("it must be " + wrong.getMessage());
    }
  }
}
