package io.psnode.trainer.parquet;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.parquet.ParquetReadOptions;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.column.ColumnReadStore;
import org.apache.parquet.column.ColumnReader;
import org.apache.parquet.column.impl.ColumnReadStoreImpl;
import org.apache.parquet.column.page.PageReadStore;
import org.apache.parquet.conf.PlainParquetConfiguration;
import org.apache.parquet.example.DummyRecordConverter;
import org.apache.parquet.hadoop.ParquetFileReader;
import org.apache.parquet.io.LocalInputFile;
import org.apache.parquet.io.api.Binary;
import org.apache.parquet.schema.LogicalTypeAnnotation;
import org.apache.parquet.schema.MessageType;
import org.apache.parquet.schema.PrimitiveStringifier;
import org.apache.parquet.schema.PrimitiveType;
import org.apache.parquet.schema.Type;

/**
 * Writes a Parquet file as a header and one line a row, with a tab after each cell. Nothing is
 * quoted: bytes that UTF-8 never uses part the items of a list, and stand for tabs and line breaks.
 */
public final class ParquetText {
  /** Follows each item of a list. */
  public static final char ITEM_END = 0xFF;

  private static final String ESCAPED = "\t\n\r";
  private static final char FIRST_ESCAPE = 0xFC;

  private final OutputStream out;
  private final Map<String, String> partition;

  private ParquetText(OutputStream out, Map<String, String> partition) {
    this.out = out;
    this.partition = partition;
  }

  /**
   * Converts a file, and returns the names of its list columns.
   *
   * @param partition columns that Spark and pandas keep in folder names, with their values
   */
  public static List<String> write(Path file, Map<String, String> partition, OutputStream out)
      throws IOException {
    ParquetReadOptions options =
        ParquetReadOptions.builder(new PlainParquetConfiguration())
            .withCodecFactory(new PageCodecs())
            .usePageChecksumVerification(true)
            .build();
    try (ParquetFileReader reader = ParquetFileReader.open(new LocalInputFile(file), options)) {
      return new ParquetText(out, new TreeMap<>(partition)).write(reader);
    } catch (RuntimeException e) {
      // The library reports most damage with unchecked exceptions of many types.
      Throwable cause = e;
      while (cause.getCause() != null) {
        cause = cause.getCause();
      }
      throw new IOException("it is not readable as Parquet: " + cause.getMessage(), e);
    }
  }

  /** The character that a byte of a cell stands for. */
  public static char unescape(char raw) {
    return raw >= FIRST_ESCAPE && raw < ITEM_END ? ESCAPED.charAt(raw - FIRST_ESCAPE) : raw;
  }

  private List<String> write(ParquetFileReader reader) throws IOException {
    MessageType schema = reader.getFileMetaData().getSchema();
    List<ColumnDescriptor> columns =
        schema.getColumns().stream()
            .filter(column -> !column.getPath()[0].startsWith("__index_level_"))
            .toList();
    List<String> names = columns.stream().map(column -> name(schema, column)).toList();
    partition.keySet().removeAll(names);
    writeCells(names);
    writeCells(partition.keySet());
    out.write('\n');
    for (int at = 0; at < reader.getRowGroups().size(); at++) {
      if (reader.getRowGroups().get(at).getRowCount() == 0) {
        continue;
      }
      try (PageReadStore group = reader.readRowGroup(at)) {
        ColumnReadStore store =
            new ColumnReadStoreImpl(
                group,
                new DummyRecordConverter(schema).getRootConverter(),
                schema,
                reader.getFileMetaData().getCreatedBy());
        writeRows(columns.stream().map(store::getColumnReader).toList(), group.getRowCount());
      }
    }
    return columns.stream()
        .filter(column -> column.getMaxRepetitionLevel() > 0)
        .map(column -> name(schema, column))
        .toList();
  }

  /** A struct's field is {@code outer.inner}. The levels that only wrap a list have no name. */
  private static String name(MessageType schema, ColumnDescriptor column) {
    List<String> parts = new ArrayList<>();
    Type type = schema;
    boolean wrapper = false;
    for (String step : column.getPath()) {
      boolean container =
          LogicalTypeAnnotation.listType().equals(type.getLogicalTypeAnnotation())
              || LogicalTypeAnnotation.mapType().equals(type.getLogicalTypeAnnotation());
      boolean element = wrapper && type.asGroupType().getFieldCount() == 1;
      if (!container && !element) {
        parts.add(step);
      }
      wrapper = container;
      type = type.asGroupType().getType(step);
    }
    return String.join(".", parts);
  }

  private void writeRows(List<ColumnReader> columns, long rows) throws IOException {
    for (long row = 0; row < rows; row++) {
      for (ColumnReader column : columns) {
        boolean list = column.getDescriptor().getMaxRepetitionLevel() > 0;
        // A repetition level of 0 begins the next row; the reader also gives it after the last.
        do {
          if (column.getCurrentDefinitionLevel()
              == column.getDescriptor().getMaxDefinitionLevel()) {
            writeText(text(column));
          }
          column.consume();
          if (list) {
            out.write(ITEM_END);
          }
        } while (list && column.getCurrentRepetitionLevel() > 0);
        out.write('\t');
      }
      writeCells(partition.values());
      out.write('\n');
    }
  }

  private static String text(ColumnReader column) {
    PrimitiveType type = column.getDescriptor().getPrimitiveType();
    PrimitiveStringifier format = type.stringifier();
    return switch (type.getPrimitiveTypeName()) {
      case BOOLEAN -> Boolean.toString(column.getBoolean());
      case INT32 -> format.stringify(column.getInteger());
      case INT64 -> format.stringify(column.getLong());
      case FLOAT -> Float.isNaN(column.getFloat()) ? "" : Float.toString(column.getFloat());
      case DOUBLE -> Double.isNaN(column.getDouble()) ? "" : Double.toString(column.getDouble());
      case INT96 -> format.stringify(column.getBinary());
      case BINARY, FIXED_LEN_BYTE_ARRAY -> {
        Binary bytes = column.getBinary();
        // Older writers do not mark their strings.
        String unmarked =
            type.getLogicalTypeAnnotation() == null ? bytes.toStringUsingUTF8() : null;
        yield unmarked != null && unmarked.indexOf('\uFFFD') < 0
            ? unmarked
            : format.stringify(bytes);
      }
    };
  }

  private void writeCells(Collection<String> cells) throws IOException {
    for (String cell : cells) {
      writeText(cell);
      out.write('\t');
    }
  }

  private void writeText(String text) throws IOException {
    byte[] bytes = text.trim().getBytes(UTF_8);
    for (int at = 0; at < bytes.length; at++) {
      int escape = bytes[at] > '\r' ? -1 : ESCAPED.indexOf(bytes[at]);
      bytes[at] = escape < 0 ? bytes[at] : (byte) (FIRST_ESCAPE + escape);
    }
    out.write(bytes);
  }
}
