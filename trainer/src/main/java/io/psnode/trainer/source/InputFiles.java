package io.psnode.trainer.source;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;
import org.jspecify.annotations.Nullable;

/**
 * The files behind the paths that a user gave. A shuffle reads at random offsets, so what can only
 * be read from its start is first unpacked into one temporary file.
 */
public final class InputFiles implements AutoCloseable {
  private static final int BUFFER_BYTES = 1 << 16;

  private final List<TextFile> files = new ArrayList<>();
  private @Nullable FileChannel spool;

  private InputFiles() {}

  public static InputFiles open(List<Path> paths) {
    InputFiles sources = new InputFiles();
    try {
      paths.forEach(sources::add);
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

  private void add(Path path) {
    try {
      if (Files.isDirectory(path)) {
        try (Stream<Path> children = Files.list(path)) {
          children.filter(InputFiles::holdsData).sorted().toList().forEach(this::add);
        }
      } else {
        files.add(openFile(path));
      }
    } catch (IOException e) {
      throw BadInput.unreadable(path, e);
    }
  }

  /** Spark and Hadoop leave _SUCCESS and .crc files beside their output. */
  private static boolean holdsData(Path child) {
    String name = String.valueOf(child.getFileName());
    return !name.startsWith(".") && !name.startsWith("_");
  }

  private TextFile openFile(Path path) throws IOException {
    long size = Files.size(path);
    // Unlike the stream of Files.newInputStream, this one can read a pipe.
    try (InputStream file = new BufferedInputStream(new FileInputStream(path.toFile()))) {
      file.mark(2);
      boolean gzip = (file.read() | file.read() << 8) == GZIPInputStream.GZIP_MAGIC;
      file.reset();
      try (BOMInputStream text =
          BOMInputStream.builder()
              .setInputStream(gzip ? new GZIPInputStream(file, BUFFER_BYTES) : file)
              .setByteOrderMarks(
                  ByteOrderMark.UTF_8, ByteOrderMark.UTF_16LE, ByteOrderMark.UTF_16BE)
              .get()) {
        Charset charset = text.hasBOM() ? Charset.forName(text.getBOMCharsetName()) : UTF_8;
        if (!gzip && charset.equals(UTF_8) && Files.isRegularFile(path)) {
          return new TextFile(path, null, text.hasBOM() ? text.getBOM().length() : 0, size);
        }
        return unpack(path, text, charset);
      }
    }
  }

  private TextFile unpack(Path path, InputStream text, Charset charset) throws IOException {
    if (spool == null) {
      // On Unix this unlinks the file at once, so not even kill -9 leaves it behind.
      spool =
          FileChannel.open(
              Files.createTempFile("ps-node-", ".rows"),
              StandardOpenOption.READ,
              StandardOpenOption.WRITE,
              StandardOpenOption.DELETE_ON_CLOSE);
    }
    long start = spool.position();
    OutputStream out = Channels.newOutputStream(spool);
    if (charset.equals(UTF_8)) {
      text.transferTo(out);
    } else {
      Writer writer = new OutputStreamWriter(out, UTF_8);
      new InputStreamReader(text, charset.newDecoder()).transferTo(writer);
      writer.flush();
    }
    return new TextFile(path, spool, start, spool.position());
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
