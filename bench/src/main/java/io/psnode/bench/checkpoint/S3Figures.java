package io.psnode.bench.checkpoint;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.launcher.bench.Footprint;
import io.psnode.launcher.local.ServerProcess;
import io.psnode.shards.storage.ParallelRequests;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import software.amazon.awssdk.core.checksums.RequestChecksumCalculation;
import software.amazon.awssdk.core.exception.SdkException;
import software.amazon.awssdk.core.sync.RequestBody;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.model.S3Object;

/**
 * Saves rows of dim 16 with Adagrad to S3, in turns with a plain upload: the checkpoint's own
 * files, sent side by side from the page cache by an SDK client with its default settings. {@code
 * bench/s3} runs it as a source file, with the AWS settings of the S3 server that it has started.
 */
final class S3Figures {
  private static final String BUCKET = "bench";
  private static final int DIM = 16;
  private static final int BATCH_KEYS = 8_192;

  private final S3Client s3;
  private final int shards;
  private final Path scratch;
  private double peakMib;

  private S3Figures(S3Client s3, int shards, Path scratch) {
    this.s3 = s3;
    this.shards = shards;
    this.scratch = scratch;
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    int rows = Integer.parseInt(args[0]);
    Objects.requireNonNull(System.getenv("AWS_ENDPOINT_URL"), "run bench/s3, which starts S3");
    // SeaweedFS now and then refuses the trailing checksum that the SDK sends by default.
    try (S3Client s3 =
        S3Client.builder()
            .forcePathStyle(true)
            .requestChecksumCalculation(RequestChecksumCalculation.WHEN_REQUIRED)
            .build()) {
      S3Figures figures = new S3Figures(s3, Integer.parseInt(args[1]), Path.of(args[2]));
      figures.awaitBucket();
      System.out.println(
          "round         rows        MB  save MB/s  plain MB/s  ratio  MiB more during a save");
      figures.measure(rows, 5);
      figures.measure(10 * rows, 1);
    }
  }

  private void awaitBucket() throws InterruptedException {
    long deadline = System.nanoTime() + Duration.ofMinutes(1).toNanos();
    while (true) {
      try {
        if (s3.listBuckets().buckets().isEmpty()) {
          s3.createBucket(request -> request.bucket(BUCKET));
        }
        s3.putObject(request -> request.bucket(BUCKET).key("probe"), RequestBody.fromString("x"));
        return;
      } catch (SdkException starting) {
        if (System.nanoTime() > deadline) {
          throw starting;
        }
        TimeUnit.MILLISECONDS.sleep(200);
      }
    }
  }

  private void measure(int rows, int rounds) throws IOException {
    String place = "rows-" + rows;
    String memory = "--memory=" + (256 + 200L * rows / 1_000_000) + "m";
    try (ServerProcess server =
            ServerProcess.start(
                memory, "--shards=" + shards, "--checkpoint-dir=s3://" + BUCKET + "/" + place);
        PsClient ps = PsClient.connect(server.address())) {
      SparseTable table = ps.table(TableSpec.sparse("t", DIM).optimizer(Optimizer.adagrad(0.01)));
      // The SDK's classes are no part of what a save costs.
      ps.checkpoints().delete(ps.checkpoints().save("empty").name());
      fill(table, rows);
      double idleMib = Footprint.of(server.pid()).residentMib();
      peakMib = idleMib;
      double[] save = new double[rounds];
      double[] plain = new double[rounds];
      double megabytes = 0;
      for (int round = 0; round < rounds; round++) {
        double saveSeconds = seconds(() -> saveAndWatchMemory(ps, server.pid()));
        megabytes = ps.checkpoints().get("full").bytes() / 1e6;
        save[round] = megabytes / saveSeconds;
        plain[round] = megabytes / secondsToUploadAgain(place + "/full/");
        print(
            String.valueOf(round + 1),
            rows,
            megabytes,
            save[round],
            plain[round],
            peakMib - idleMib);
        ps.checkpoints().delete("full");
      }
      if (rounds > 1) {
        print("median", rows, megabytes, median(save), median(plain), peakMib - idleMib);
      }
    }
  }

  private static void print(
      String round, int rows, double megabytes, double save, double plain, double moreMib) {
    System.out.printf(
        Locale.ROOT,
        "%-6s%,12d %,9.0f %,10.0f %,11.0f %6.2f %,23.0f%n",
        round,
        rows,
        megabytes,
        save,
        plain,
        save / plain,
        moreMib);
  }

  private static void fill(SparseTable table, int rows) {
    float[] gradients = new float[BATCH_KEYS * DIM];
    SplittableRandom random = new SplittableRandom(1);
    for (long first = 0; first < rows; first += BATCH_KEYS) {
      // New numbers for each batch, since SeaweedFS compresses what it can.
      for (int i = 0; i < gradients.length; i++) {
        gradients[i] = random.nextFloat() - 0.5f;
      }
      long[] keys =
          LongStream.range(first, Math.min(rows, first + BATCH_KEYS)).map(Keys::hash).toArray();
      table.push(keys, Arrays.copyOf(gradients, keys.length * DIM));
    }
  }

  private void saveAndWatchMemory(PsClient ps, long pid) {
    var saved = CompletableFuture.runAsync(() -> ps.checkpoints().save("full"));
    do {
      peakMib = Math.max(peakMib, Footprint.of(pid).residentMib());
      saved.copy().completeOnTimeout(null, 50, TimeUnit.MILLISECONDS).join();
    } while (!saved.isDone());
    saved.join();
  }

  private double secondsToUploadAgain(String prefix) throws IOException {
    List<String> keys =
        s3
            .listObjectsV2Paginator(request -> request.bucket(BUCKET).prefix(prefix))
            .contents()
            .stream()
            .map(S3Object::key)
            .toList();
    keys.forEach(key -> s3.getObject(request -> request.bucket(BUCKET).key(key), copyOf(key)));
    double seconds =
        seconds(
            () ->
                ParallelRequests.map(
                    keys,
                    key ->
                        s3.putObject(
                            request -> request.bucket(BUCKET).key("plain/" + key), copyOf(key))));
    for (String key : keys) {
      s3.deleteObject(request -> request.bucket(BUCKET).key("plain/" + key));
      Files.delete(copyOf(key));
    }
    return seconds;
  }

  private Path copyOf(String key) {
    return scratch.resolve(key.replace('/', '_'));
  }

  private static double seconds(Runnable work) {
    long start = System.nanoTime();
    work.run();
    return (System.nanoTime() - start) / 1e9;
  }

  private static double median(double[] values) {
    return Arrays.stream(values).sorted().toArray()[values.length / 2];
  }
}
