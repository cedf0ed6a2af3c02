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

  private static final int CHUNK_BYTES = 256 << 10;

  private final TextFile source;
  private final Dialect dialect;
  private final long end;
  private long offset;
  private long line;
  private boolean sawEscapedQuote;

  public Chunker(TextFile source, Dialect dialect, long offset, long end, long line) {
    this.source = source;
    this.dialect = dialect;
    this.offset = offset;
    this.end = end;
    this.line = line;
  }

  /** The next rows, or null at the end of the range. */
  public @Nullable Chunk next() {
    for (int bytes = CHUNK_BYTES; offset < end; bytes *= 4) {
      if (bytes > MAX_ROW_BYTES) {
        throw BadInput.at(
            source, line, "the row is longer than 16 MiB, or a quote in it is never closed");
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
    int quote = dialect.quoting() == Quoting.NONE ? text.length() : find(text, '"', 0);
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
        boolean escaped = quoted && followsBackslash(text, quote);
        sawEscapedQuote |= escaped;
        if (escaped && dialect.quoting() == Quoting.BACKSLASH) {
          continue;
        }
        if (quoted && text.startsWith("\"", quote + 1)) {
          quote++;
        } else {
          quoted = !quoted && dialect.beginsCell(text, quote);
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
      throw BadInput.at(source, line + completeLines, "a quote is never closed; " + Quoting.REMEDY);
    }
    return new Chunk(
        text.substring(0, completeChars), offset, line, Arrays.copyOf(starts, completeLines));
  }

  /** Whether a quoted cell so far held a quote after a backslash, as Spark writes them. */
  public boolean sawEscapedQuote() {
    return sawEscapedQuote;
  }

  /** Two backslashes stand for one, and escape nothing after them. */
  private static boolean followsBackslash(String text, int quote) {
    int at = quote;
    while (at > 0 && text.charAt(at - 1) == '\\') {
      at--;
    }
    return (quote - at) % 2 == 1;
  }

  private static int find(String text, char wanted, int from) {
    int found = text.indexOf(wanted, from);
    return found < 0 ? text.length() : found;
  }
}
