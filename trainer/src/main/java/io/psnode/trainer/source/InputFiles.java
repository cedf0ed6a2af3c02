package io.psnode.trainer.source;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.trainer.parquet.ParquetText;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.PushbackInputStream;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.net.URLDecoder;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.commons.compress.compressors.CompressorException;
import org.apache.commons.compress.compressors.CompressorStreamFactory;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;
import org.jspecify.annotations.Nullable;

/**
 * The files behind the paths that a user gave. A shuffle reads at random offsets, so what can only
 * be read from its start is first unpacked into one temporary file.
 */
public final class InputFiles implements AutoCloseable {
  private static final int BUFFER_BYTES = 1 << 16;
  private static final Set<String> COMPRESSIONS =
      Set.of(
          CompressorStreamFactory.GZIP,
          CompressorStreamFactory.BZIP2,
          CompressorStreamFactory.XZ,
          CompressorStreamFactory.ZSTANDARD);

  private final List<TextFile> files = new ArrayList<>();
  private @Nullable FileChannel spool;

  private InputFiles() {}

  public static InputFiles open(List<Path> paths) {
    InputFiles sources = new InputFiles();
    try {
      paths.forEach(path -> sources.add(path, Map.of()));
      if (sources.files.isEmpty()) {
        throw BadInput.of("there are no files in " + paths.get(0));
      }
      return sources;
    } catch (RuntimeException e) {
      sources.close();
      throw e;
    }
  }

  public List<TextFile> files() {
    return files;
  }

  private void add(Path path, Map<String, String> partition) {
    try {
      if (Files.isDirectory(path)) {
        try (Stream<Path> children = Files.list(path)) {
          for (Path child : children.filter(InputFiles::holdsData).sorted().toList()) {
            add(child, Files.isDirectory(child) ? withFolder(partition, child) : partition);
          }
        }
      } else {
        files.add(openFile(path, partition));
      }
    } catch (IOException e) {
      throw BadInput.unreadable(path, e);
    }
  }

  /** Spark and Hadoop leave _SUCCESS and .crc files beside their output. */
  private static boolean holdsData(Path child) {
    String name = String.valueOf(child.getFileName());
    return !name.startsWith(".") && (!name.startsWith("_") || name.contains("="));
  }

  /** A partitioned data set keeps a column in the names of its folders, as {@code day=7}. */
  private static Map<String, String> withFolder(Map<String, String> partition, Path folder) {
    String[] pair = String.valueOf(folder.getFileName()).split("=", 2);
    Map<String, String> more = new HashMap<>(partition);
    if (pair.length == 2) {
      String value = pair[1].replaceAll("%(?!\\p{XDigit}{2})", "%25").replace("+", "%2B");
      boolean missing = value.equals("__HIVE_DEFAULT_PARTITION__");
      more.put(pair[0], missing ? "" : URLDecoder.decode(value, UTF_8));
    }
    return more;
  }

  private TextFile openFile(Path path, Map<String, String> partition) throws IOException {
    long size = Files.size(path);
    // Unlike the stream of Files.newInputStream, this one can read a pipe.
    try (InputStream file =
            new BufferedInputStream(new FileInputStream(path.toFile()), BUFFER_BYTES);
        InputStream plain = decompressed(file)) {
      boolean inPlace = plain.equals(file) && Files.isRegularFile(path);
      plain.mark(ForeignFormats.HEAD_BYTES);
      String head = new String(plain.readNBytes(ForeignFormats.HEAD_BYTES), ISO_8859_1);
      plain.reset();
      if (head.matches("(?s)PAR1[\\x00-\\x08\\x15\\x19].*")) {
        return inPlace ? convert(path, path, partition) : convertCopy(path, plain, partition);
      }
      ForeignFormats.refuseBinary(path, head);
      BOMInputStream text =
          BOMInputStream.builder()
              .setInputStream(plain)
              .setByteOrderMarks(
                  ByteOrderMark.UTF_8, ByteOrderMark.UTF_16LE, ByteOrderMark.UTF_16BE)
              .get();
      Charset charset = text.hasBOM() ? Charset.forName(text.getBOMCharsetName()) : UTF_8;
      return inPlace && charset.equals(UTF_8)
          ? new TextFile(path, null, text.hasBOM() ? text.getBOM().length() : 0, size, null)
          : unpack(path, text, charset);
    }
  }

  /** Reads all members of a compressed file. Any other file is returned as it is. */
  private static InputStream decompressed(InputStream file) throws IOException {
    String compression;
    try {
      compression = CompressorStreamFactory.detect(file);
    } catch (CompressorException notCompressed) {
      return file;
    }
    // The library knows more signatures, some of which ordinary text can begin with.
    if (!COMPRESSIONS.contains(compression)) {
      return file;
    }
    InputStream packed =
        compression.equals(CompressorStreamFactory.ZSTANDARD) ? new LastByteApart(file) : file;
    return new BufferedInputStream(
        new CompressorStreamFactory(true).createCompressorInputStream(compression, packed),
        BUFFER_BYTES);
  }

  /**
   * Gives a stream's last byte in a read of its own. zstd-jni takes a cut frame for a clean end if
   * that frame came in the same read as the end of the one before.
   */
  private static final class LastByteApart extends PushbackInputStream {
    LastByteApart(InputStream in) {
      super(in);
    }

    @Override
    public int read(byte[] into, int offset, int length) throws IOException {
      int count = super.read(into, offset, length);
      if (count > 1) {
        unread(into[offset + --count]);
      }
      return count;
    }
  }

  private TextFile unpack(Path path, InputStream text, Charset charset) throws IOException {
    FileChannel into = spool();
    long start = into.position();
    OutputStream out = Channels.newOutputStream(into);
    if (charset.equals(UTF_8)) {
      text.transferTo(out);
    } else {
      Writer writer = new OutputStreamWriter(out, UTF_8);
      new InputStreamReader(text, charset.newDecoder()).transferTo(writer);
      writer.flush();
    }
    return new TextFile(path, into, start, into.position(), null);
  }

  /** Parquet is read from its end, which a pipe does not allow. */
  private TextFile convertCopy(Path path, InputStream parquet, Map<String, String> partition)
      throws IOException {
    Path copy = Files.createTempFile("ps-node-", ".parquet");
    try (OutputStream out = Files.newOutputStream(copy)) {
      parquet.transferTo(out);
      return convert(path, copy, partition);
    } finally {
      Files.delete(copy);
    }
  }

  private TextFile convert(Path path, Path parquet, Map<String, String> partition)
      throws IOException {
    FileChannel into = spool();
    long start = into.position();
    OutputStream out = new BufferedOutputStream(Channels.newOutputStream(into), BUFFER_BYTES);
    List<String> lists = ParquetText.write(parquet, partition, out);
    out.flush();
    return new TextFile(
        path, into, start, into.position(), lists.stream().map(Text::fold).toList());
  }

  private FileChannel spool() throws IOException {
    if (spool == null) {
      spool = temporaryFile();
    }
    return spool;
  }

  /** On Unix the file is unlinked at once, so not even kill -9 leaves it behind. */
  public static FileChannel temporaryFile() throws IOException {
    return FileChannel.open(
        Files.createTempFile("ps-node-", ".rows"),
        StandardOpenOption.READ,
        StandardOpenOption.WRITE,
        StandardOpenOption.DELETE_ON_CLOSE);
  }

  @Override
  public void close() {
    try {
      if (spool != null) {
        spool.close();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
