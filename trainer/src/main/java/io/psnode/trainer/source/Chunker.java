package io.psnode.trainer.source;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Cuts a range of a file between rows, so that the pieces can be parsed apart and in any order.
 * Lines end at LF, CR or CRLF. In a table, a line break inside quotes does not end a row.
 */
public final class Chunker {
  public static final int MAX_ROW_BYTES = 16 << 20;

  /** The separator of a format that has no quoting. */
  public static final char NO_QUOTING = 0;

  private static final int CHUNK_BYTES = 256 << 10;

  private final TextFile source;
  private final char separator;
  private final long end;
  private long offset;
  private long line;

  public Chunker(TextFile source, char separator, long offset, long end, long line) {
    this.source = source;
    this.separator = separator;
    this.offset = offset;
    this.end = end;
    this.line = line;
  }

  /** The next rows, or null at the end of the range. */
  public @Nullable Chunk next() {
    for (int bytes = CHUNK_BYTES; offset < end; bytes *= 4) {
      if (bytes > MAX_ROW_BYTES) {
        throw BadInput.at(
            source.path(), line, "the row is longer than 16 MiB, or a quote in it is never closed");
      }
      int length = (int) Math.min(bytes, end - offset);
      Chunk chunk = cut(new String(source.read(offset, length), ISO_8859_1));
      if (!chunk.text().isEmpty()) {
        offset += chunk.text().length();
        line += chunk.lineStarts().length;
        return chunk;
      }
    }
    return null;
  }

  /** Keeps the complete rows of the text. Searches with indexOf, which the JVM vectorizes. */
  private Chunk cut(String text) {
    boolean last = offset + text.length() == end;
    int[] starts = new int[64];
    int lines = 0;
    int completeLines = 0;
    int completeChars = 0;
    int feed = -1;
    int carriageReturn = -1;
    int quote = separator == NO_QUOTING ? text.length() : find(text, '"', 0);
    boolean quoted = false;
    for (int at = 0; at < text.length(); ) {
      feed = feed < at ? find(text, '\n', at) : feed;
      carriageReturn = carriageReturn < at ? find(text, '\r', at) : carriageReturn;
      int lineBreak =
          carriageReturn + 1 == feed && feed < text.length()
              ? feed
              : Math.min(feed, carriageReturn);
      if (!last && lineBreak >= text.length() - 1) {
        break;
      }
      for (; quote < lineBreak; quote = find(text, '"', quote + 1)) {
        if (quoted && text.startsWith("\"", quote + 1)) {
          quote++;
        } else {
          quoted = !quoted && beginsCell(text, at, quote);
        }
      }
      starts = lines < starts.length ? starts : Arrays.copyOf(starts, 2 * lines);
      starts[lines++] = at;
      at = Math.min(lineBreak + 1, text.length());
      if (!quoted) {
        completeLines = lines;
        completeChars = at;
      }
    }
    if (last && quoted) {
      throw BadInput.at(source.path(), line + completeLines, "a quote is never closed");
    }
    return new Chunk(
        text.substring(0, completeChars), offset, line, Arrays.copyOf(starts, completeLines));
  }

  /** A quote in the middle of a cell, as in {@code 5" disk}, is plain text. */
  private boolean beginsCell(String text, int lineStart, int quote) {
    for (int at = quote - 1; at >= lineStart && text.charAt(at) != separator; at--) {
      if (text.charAt(at) > ' ') {
        return false;
      }
    }
    return true;
  }

  private static int find(String text, char wanted, int from) {
    int found = text.indexOf(wanted, from);
    return found < 0 ? text.length() : found;
  }
}
