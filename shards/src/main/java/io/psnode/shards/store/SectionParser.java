package io.psnode.shards.store;

import io.psnode.api.internal.Section;
import io.psnode.shards.table.Table;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;

/** Parses a store's requests into objects that it reuses, so that they leave no garbage. */
final class SectionParser {
  private static final int KEPT = 64;
  private static final ByteBuffer NOTHING = ByteBuffer.allocate(0);

  private final IntFunction<Table> tables;
  private final List<ParsedSection> kept = new ArrayList<>();
  private final List<ParsedSection> parsed = new ArrayList<>();

  SectionParser(IntFunction<Table> tables) {
    this.tables = tables;
  }

  /** The section at {@code at}, valid until the next call. */
  ParsedSection one(ByteBuffer in, int at) {
    return parse(0, in, at);
  }

  /** The sections in {@code [from, to)}, valid until the next call. */
  List<ParsedSection> all(ByteBuffer in, int from, int to) {
    List<ParsedSection> sections = parsed;
    sections.clear();
    for (int at = from; at < to; ) {
      if (sections.size() == KEPT) {
        sections = new ArrayList<>(parsed);
      }
      ParsedSection section = parse(sections.size(), in, at);
      sections.add(section);
      at = section.end;
    }
    return sections;
  }

  /** A request's buffer may be a large array, which must not outlive it. */
  void forget() {
    for (int i = 0; i < Math.min(kept.size(), parsed.size() + 1); i++) {
      kept.get(i).in = NOTHING;
    }
    parsed.clear();
  }

  /** A dropped table must not stay reachable from here. */
  void forgetTables() {
    kept.clear();
  }

  private ParsedSection parse(int number, ByteBuffer in, int at) {
    Table table = tables.apply(Section.table(in, at));
    if (number < kept.size()) {
      return kept.get(number).reset(table, in, at);
    }
    ParsedSection fresh = new ParsedSection(table, in, at);
    if (number < KEPT) {
      kept.add(fresh);
    }
    return fresh;
  }
}
