package io.psnode.shards.checkpoint;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonParseException;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.HexFormat;
import java.util.List;
import java.util.zip.CRC32C;

/** Small records on disk, each in a JSON file with a checksum file beside it. */
final class JsonFiles {
  private static final Gson GSON =
      new GsonBuilder()
          .setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES)
          .disableHtmlEscaping()
          .create();

  private JsonFiles() {}

  /** Returns once both files are on disk. */
  static void writeDurably(Path file, Object value) throws IOException {
    byte[] json = write(file, value);
    Files.writeString(checksumFile(file), checksum(json) + "\n");
    for (Path written : List.of(file, checksumFile(file))) {
      try (FileChannel channel = FileChannel.open(written, StandardOpenOption.WRITE)) {
        channel.force(true);
      }
    }
  }

  /** With no checksum, for a file that is read again at once. */
  static byte[] write(Path file, Object value) throws IOException {
    byte[] json = GSON.toJson(value).getBytes(UTF_8);
    Files.write(file, json);
    return json;
  }

  static byte[] readChecked(Path file) throws IOException {
    byte[] json = Files.readAllBytes(file);
    if (!checksum(json).equals(new String(Files.readAllBytes(checksumFile(file)), UTF_8).strip())) {
      throw new FileFaults.BadContent("it does not match " + checksumFile(file).getFileName());
    }
    return json;
  }

  static <T> T parse(byte[] json, Class<T> type) throws IOException {
    try {
      return GSON.getAdapter(type).fromJson(new String(json, UTF_8));
    } catch (IOException | JsonParseException | IllegalStateException malformed) {
      throw new FileFaults.BadContent(String.valueOf(malformed.getMessage()));
    }
  }

  private static Path checksumFile(Path file) {
    return file.resolveSibling(file.getFileName() + ".crc32c");
  }

  private static String checksum(byte[] bytes) {
    CRC32C crc = new CRC32C();
    crc.update(bytes);
    return HexFormat.of().toHexDigits((int) crc.getValue());
  }
}
