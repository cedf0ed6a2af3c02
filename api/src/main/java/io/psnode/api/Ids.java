package io.psnode.api;

import io.psnode.api.rules.SpecRules;
import java.util.List;

/**
 * Ids for strings: the 64-bit FNV-1a hash of their UTF-8 bytes. Python's {@code psnode.hash_ids}
 * gives the same ids. Trained rows are found by them, so they never change between releases.
 *
 * <p>Strings are taken as they are: {@code "Alice"} and {@code "alice "} are two ids.
 */
public final class Ids {
  private Ids() {}

  /**
   * The id of one string.
   *
   * @throws PsException.Invalid if it holds a lone surrogate, which has no UTF-8 bytes
   */
  public static long hashId(String text) {
    for (int at = 0; at < text.length(); ) {
      int codePoint = text.codePointAt(at);
      // Java would encode it as '?', and so give different strings one id.
      if (codePoint >= Character.MIN_SURROGATE && codePoint <= Character.MAX_SURROGATE) {
        throw new PsException.Invalid(
            "a string holds a lone surrogate, which has no UTF-8 bytes", Outcome.NOT_APPLIED);
      }
      at += Character.charCount(codePoint);
    }
    return SpecRules.defaultSeed(text);
  }

  /** The id of each string, in order. */
  public static long[] hashIds(List<String> texts) {
    return texts.stream().mapToLong(Ids::hashId).toArray();
  }

  /** The id of each string, in order. */
  public static long[] hashIds(String... texts) {
    return hashIds(List.of(texts));
  }
}
