package io.psnode.serving.source;

import io.psnode.api.internal.TableDef;
import java.util.List;
import java.util.Map;

/** Tables in files, for a replica with no cluster. */
public interface SavedModel {
  /** Takes one table's rows. A later one replaces an earlier one of the same key. */
  interface Sink {
    void put(long[] keys, float[] values);

    void delete(long[] keys);
  }

  /** The same wherever these files are read, and different for any others. */
  String id();

  /** Their ids differ. */
  List<TableDef> tables();

  long rows(TableDef table);

  /** Reads the tables that have a sink, by their ids. */
  void read(Map<Integer, Sink> sinks);
}
