package io.psnode.shards.checkpoint.format;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonParseException;
import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.util.HexFormat;
import java.util.zip.CRC32C;

/** Small records on disk, each in a JSON file with a checksum file beside it. */
public final class JsonFiles {
  public static final String CHECKSUM = ".crc32c";

  private static final Gson GSON =
      new GsonBuilder()
          .setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES)
          .disableHtmlEscaping()
          .create();

  private JsonFiles() {}

  /** Returns once both files are on disk. */
  public static void writeChecked(Location folder, String name, Object value) throws IOException {
    byte[] json = toJson(value);
    folder.resolve(name).create(json);
    writeChecksum(folder, name, json);
  }

  public static void writeChecksum(Location folder, String name, byte[] json) throws IOException {
    folder.resolve(name + CHECKSUM).create((checksum(json) + "\n").getBytes(UTF_8));
  }

  public static byte[] toJson(Object value) {
    return GSON.toJson(value).getBytes(UTF_8);
  }

  public static byte[] readChecked(Location folder, String name) throws IOException {
    byte[] json = folder.resolve(name).read();
    if (!matches(folder, name, json)) {
      throw mismatch(name);
    }
    return json;
  }

  /** Whether the checksum file of this name is that of these bytes. */
  public static boolean matches(Location folder, String name, byte[] json) throws IOException {
    return checksum(json).equals(new String(folder.resolve(name + CHECKSUM).read(), UTF_8).strip());
  }

  public static IOException mismatch(String name) {
    return new FileFaults.BadContent("it does not match " + name + CHECKSUM);
  }

  public static <T> T parse(byte[] json, Class<T> type) throws IOException {
    try {
      return GSON.getAdapter(type).fromJson(new String(json, UTF_8));
    } catch (IOException | JsonParseException | IllegalStateException malformed) {
      throw new FileFaults.BadContent(String.valueOf(malformed.getMessage()));
    }
  }

  private static String checksum(byte[] bytes) {
    CRC32C crc = new CRC32C();
    crc.update(bytes);
    return HexFormat.of().toHexDigits((int) crc.getValue());
  }
}
