package io.psnode.trainer.parquet;

import com.github.luben.zstd.Zstd;
import io.airlift.compress.Decompressor;
import io.airlift.compress.lz4.Lz4Decompressor;
import io.airlift.compress.snappy.SnappyDecompressor;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import org.apache.commons.compress.compressors.CompressorStreamFactory;
import org.apache.parquet.bytes.BytesInput;
import org.apache.parquet.compression.CompressionCodecFactory;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;

/** Decompresses Parquet's pages. The library's own factory would need Hadoop's codecs. */
final class PageCodecs implements CompressionCodecFactory {
  @Override
  public BytesInputDecompressor getDecompressor(CompressionCodecName codec) {
    return new BytesInputDecompressor() {
      @Override
      public BytesInput decompress(BytesInput page, int size) throws IOException {
        try (InputStream packed = page.toInputStream()) {
          return BytesInput.from(unpack(codec, packed.readAllBytes(), size));
        }
      }

      @Override
      public void decompress(ByteBuffer page, int packedSize, ByteBuffer into, int size)
          throws IOException {
        byte[] packed = new byte[packedSize];
        page.get(packed);
        into.put(unpack(codec, packed, size));
      }

      @Override
      public void release() {}
    };
  }

  private static byte[] unpack(CompressionCodecName codec, byte[] packed, int size)
      throws IOException {
    if (size == 0) {
      return new byte[0];
    }
    return switch (codec) {
      case UNCOMPRESSED -> packed;
      case SNAPPY -> block(new SnappyDecompressor(), packed, size);
      case LZ4_RAW -> block(new Lz4Decompressor(), packed, size);
      case ZSTD -> Zstd.decompress(packed, size);
      case GZIP -> stream(CompressorStreamFactory.GZIP, packed, size);
      case BROTLI -> stream(CompressorStreamFactory.BROTLI, packed, size);
      case LZ4, LZO ->
          throw new IOException(
              "its pages use Hadoop's " + codec + "; write it with snappy, zstd or gzip");
    };
  }

  private static byte[] block(Decompressor codec, byte[] packed, int size) throws IOException {
    byte[] page = new byte[size];
    if (codec.decompress(packed, 0, packed.length, page, 0, size) != size) {
      throw new IOException("a page is shorter than its header says");
    }
    return page;
  }

  private static byte[] stream(String codec, byte[] packed, int size) throws IOException {
    try (InputStream page =
        new CompressorStreamFactory(true)
            .createCompressorInputStream(codec, new ByteArrayInputStream(packed))) {
      return page.readNBytes(size);
    }
  }

  @Override
  public BytesInputCompressor getCompressor(CompressionCodecName codec) {
    throw new UnsupportedOperationException("Parquet files are only read");
  }

  @Override
  public void release() {}
}
