package io.psnode.trainer.source;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import ch.randelshofer.fastdoubleparser.JavaDoubleParser;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.text.Normalizer;
import java.util.Locale;
import java.util.regex.Pattern;

/**
 * Normalizes names, categories and numbers. Parsers hold a file as <em>raw</em> text, one char for
 * each byte, so that offsets are file offsets and ASCII needs no decoding.
 */
public final class Text {
  /** Needs a point or a signed exponent, because 68e12 is more likely a hexadecimal id. */
  private static final Pattern RESPELLED_NUMBER =
      Pattern.compile("-?\\d{1,20}(\\.0+|\\.\\d{1,30}[eE][+-]?\\d{1,2}|[eE][+-]\\d{1,2})");

  private Text() {}

  /** Decodes raw text as UTF-8, and cleans it. */
  public static String decode(String raw) {
    try {
      return clean(UTF_8.newDecoder().decode(ByteBuffer.wrap(raw.getBytes(ISO_8859_1))).toString());
    } catch (CharacterCodingException e) {
      throw new BadRowException(quoteRaw(raw) + " is not UTF-8; save the file as UTF-8");
    }
  }

  public static String quoteRaw(String raw) {
    return BadInput.quote(decodeLeniently(raw));
  }

  /** Decodes raw text for a message or a guess, where bytes that are not UTF-8 are no error. */
  public static String decodeLeniently(String raw) {
    return new String(raw.getBytes(ISO_8859_1), UTF_8);
  }

  public static String raw(String text) {
    return new String(text.getBytes(UTF_8), ISO_8859_1);
  }

  /** NFKC joins accents, and makes no-break spaces and full-width digits plain. */
  public static String clean(String text) {
    return Normalizer.normalize(text, Normalizer.Form.NFKC).trim();
  }

  /** The form in which names of columns and labels are compared. */
  public static String fold(String text) {
    return clean(text).toLowerCase(Locale.ROOT);
  }

  /** Undoes what spreadsheets and data frames do to ids: 12.0 and 1.2e+01 are 12. */
  public static String category(String text) {
    return RESPELLED_NUMBER.matcher(text).matches() ? plain(new BigDecimal(text)) : text;
  }

  public static String plain(BigDecimal number) {
    return number.stripTrailingZeros().toPlainString();
  }

  /** The value of a decimal number, or NaN for any other text. */
  public static double number(String text) {
    return number(text.toCharArray(), 0, text.length());
  }

  public static double number(char[] raw, int from, int to) {
    // The library would also take Java's own spellings, such as 1f, 0x1p3 and Infinity.
    for (int at = from; at < to; at++) {
      char next = raw[at];
      if ((next < '+' || next > '9' || next == ',' || next == '/') && next != 'e' && next != 'E') {
        return Double.NaN;
      }
    }
    try {
      return JavaDoubleParser.parseDouble(raw, from, to - from);
    } catch (NumberFormatException e) {
      return Double.NaN;
    }
  }
}
