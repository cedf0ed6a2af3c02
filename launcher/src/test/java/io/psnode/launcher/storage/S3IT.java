package io.psnode.launcher.storage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.psnode.api.Initializer;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.launcher.cli.FreePorts;
import io.psnode.launcher.cli.Jar;
import io.psnode.shards.checkpoint.CheckpointFolder;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.storage.Location;
import io.psnode.shards.storage.StorageClaim;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import software.amazon.awssdk.awscore.exception.AwsErrorDetails;
import software.amazon.awssdk.core.SdkRequest;
import software.amazon.awssdk.core.exception.RetryableException;
import software.amazon.awssdk.core.interceptor.Context;
import software.amazon.awssdk.core.interceptor.ExecutionAttributes;
import software.amazon.awssdk.core.interceptor.ExecutionInterceptor;
import software.amazon.awssdk.http.SdkHttpRequest;
import software.amazon.awssdk.services.s3.model.CreateMultipartUploadRequest;
import software.amazon.awssdk.services.s3.model.ListObjectsV2Request;
import software.amazon.awssdk.services.s3.model.S3Exception;
import software.amazon.awssdk.services.s3.model.UploadPartRequest;

class S3IT extends LocationContract {
  private static final String CONDITION = "If-None-Match";

  private static SeaweedFs server;

  @BeforeAll
  static void start(@TempDir Path folder) throws IOException {
    server = new SeaweedFs(folder);
  }

  @AfterAll
  static void stop() {
    if (server != null) {
      server.close();
    }
  }

  @Override
  Location location(String name) {
    return server.location(name);
  }

  @Override
  Map<String, String> environment() {
    return server.environment();
  }

  private static ExecutionInterceptor before(Consumer<Context.BeforeTransmission> step) {
    return new ExecutionInterceptor() {
      @Override
      public void beforeTransmission(
          Context.BeforeTransmission context, ExecutionAttributes attributes) {
        step.accept(context);
      }
    };
  }

  private static RuntimeException answer(int status, String code) {
    return S3Exception.builder()
        .statusCode(status)
        .awsErrorDetails(AwsErrorDetails.builder().errorCode(code).build())
        .build();
  }

  @Test
  void listingAndDeletingFollowEveryPage() throws IOException {
    Location folder =
        server.location(
            "paged",
            new ExecutionInterceptor() {
              @Override
              public SdkRequest modifyRequest(
                  Context.ModifyRequest context, ExecutionAttributes attributes) {
                return context.request() instanceof ListObjectsV2Request list
                    ? list.toBuilder().maxKeys(2).build()
                    : context.request();
              }
            });
    List<String> names = List.of("a", "b", "c", "d", "e");
    for (String name : names) {
      (name.equals("c") ? folder.resolve(name).resolve("inner") : folder.resolve(name))
          .create(new byte[1]);
    }
    location("paged-neighbour").create(new byte[1]);
    assertThat(folder.list()).containsExactlyInAnyOrderElementsOf(names);
    folder.deleteFolder();
    assertThat(server.objects("paged")).containsExactly("paged-neighbour");
  }

  @Test
  void oneClusterOwnsAPlaceWhereConditionsAreIgnoredOrRefused() throws IOException {
    ExecutionInterceptor ignoring =
        new ExecutionInterceptor() {
          @Override
          public SdkHttpRequest modifyHttpRequest(
              Context.ModifyHttpRequest context, ExecutionAttributes attributes) {
            return context.httpRequest().toBuilder().removeHeader(CONDITION).build();
          }
        };
    ExecutionInterceptor refusing =
        before(
            request -> {
              if (request.httpRequest().firstMatchingHeader(CONDITION).isPresent()) {
                throw answer(501, "NotImplemented");
              }
            });
    for (ExecutionInterceptor kind : List.of(ignoring, refusing)) {
      Location place = server.location("owned", kind);
      try (StorageClaim first = StorageClaim.start(place, "first", 1);
          StorageClaim second = StorageClaim.start(place, "second", 2)) {
        assertThat(List.of(first.hold(), second.hold(), first.hold()))
            .containsExactly(true, false, true);
      }
    }
  }

  @Test
  void aWriteWhoseAnswerWasLostIsNotTakenForAnothers() throws IOException {
    for (int bytes : new int[] {10, 6 << 20}) {
      AtomicBoolean lost = new AtomicBoolean();
      Location file =
          server.location(
              "lost-" + bytes,
              new ExecutionInterceptor() {
                @Override
                public void afterTransmission(
                    Context.AfterTransmission context, ExecutionAttributes attributes) {
                  if (context.httpRequest().firstMatchingHeader(CONDITION).isPresent()
                      && !lost.getAndSet(true)) {
                    throw RetryableException.create("the answer was lost");
                  }
                }
              });
      file.create(noise(bytes));
      assertThat(lost).isTrue();
      assertThatThrownBy(() -> file.create(new byte[bytes]))
          .isInstanceOf(FileAlreadyExistsException.class);
      assertThat(Arrays.mismatch(file.read(), noise(bytes))).isNegative();
    }
    assertThat(server.uploads("lost")).isEmpty();
  }

  @Test
  void aSaveLeavesNoUploadWhoseBeginningWasNeverAnswered() throws IOException {
    AtomicBoolean lost = new AtomicBoolean();
    Location root =
        server.location(
            "begun-twice",
            new ExecutionInterceptor() {
              @Override
              public void afterTransmission(
                  Context.AfterTransmission context, ExecutionAttributes attributes) {
                if (context.request() instanceof CreateMultipartUploadRequest
                    && !lost.getAndSet(true)) {
                  throw RetryableException.create("the answer was lost");
                }
              }
            });
    CheckpointFolder folder = new CheckpointFolder(root);
    folder.create(1, "a");
    root.resolve("a").resolve("files-1").resolve("rows").create(noise(6 << 20));
    assertThat(server.uploads("begun-twice")).hasSize(1);

    var training = new Manifest.Training(Map.of(), List.of());
    folder.publish(
        1,
        new Manifest(
            Manifest.Versions.CURRENT,
            1,
            "a",
            Manifest.NAMED,
            1,
            0,
            null,
            true,
            "",
            List.of(),
            training,
            List.of(),
            null));

    assertThat(server.uploads("begun-twice")).isEmpty();
  }

  @Test
  void aDownloadThatBreaksOffIsRepeated() throws IOException {
    location("cut").create(noise(100));
    AtomicBoolean cut = new AtomicBoolean();
    Location file =
        server.location(
            "cut",
            new ExecutionInterceptor() {
              @Override
              public Optional<InputStream> modifyHttpResponseContent(
                  Context.ModifyHttpResponse context, ExecutionAttributes attributes) {
                return cut.getAndSet(true)
                    ? context.responseBody()
                    : Optional.of(new ByteArrayInputStream(new byte[5]));
              }
            });
    assertThat(file.read()).isEqualTo(noise(100));
  }

  @Test
  void aFullStoreIsNamedAndKeepsNoUpload() throws IOException {
    Location file =
        server.location(
            "full",
            before(
                request -> {
                  if (request.request() instanceof UploadPartRequest part
                      && part.partNumber() > 1) {
                    throw answer(507, "XMinioStorageFull");
                  }
                }));
    assertThatThrownBy(() -> file.create(noise(12 << 20)))
        .hasMessage("s3://models/full: S3 answered 507 XMinioStorageFull");
    assertThat(server.uploads("full")).isEmpty();
    assertThat(server.objects("full")).isEmpty();
  }

  @Test
  void aStoreThatIsDownOrDeniesOrLacksTheBucketIsNotTakenForEmpty() {
    S3Connection down = SeaweedFs.connection("http://127.0.0.1:" + FreePorts.next(), "any");
    Map.of(
            "403 SignatureDoesNotMatch", server.withWrongSecret("x"),
            "404 NoSuchBucket", new S3Location(server.location("").connection(), "absent", "x"),
            "Connection refused", new S3Location(down, SeaweedFs.BUCKET, "x"))
        .forEach(
            (cause, place) ->
                assertThatThrownBy(place::list)
                    .isNotInstanceOf(NoSuchFileException.class)
                    .hasMessageContainingAll(place.toString(), cause));
  }

  @Test
  void theUploadsOfADeadServerAreAborted() throws IOException {
    new CheckpointFolder(location("crashed")).create(0xab, "a");
    try (Location.Output dead = location("crashed/a/files-ab/shard-0000.rows").create()) {
      dead.write(ByteBuffer.wrap(noise(6 << 20)));
      await().atMost(Duration.ofMinutes(1)).until(() -> !server.uploads("crashed").isEmpty());

      new CheckpointFolder(location("crashed")).discardAttempts();

      assertThat(server.uploads("crashed")).isEmpty();
      assertThat(server.objects("crashed")).isEmpty();
    }
  }

  @Test
  void anExportThatIsStoppedOrKilledLeavesNoUploadAfterItsRerun() throws IOException {
    try (Jar node = Jar.start("--port=0", "--json", "--memory=256m");
        PsClient ps = PsClient.connect(node.address());
        Location.Output others = location("stopped/not-a-part").create()) {
      ps.tensor(TableSpec.dense("large", 30_000_000).init(Initializer.constant(2)));
      ps.tensor(TableSpec.dense("small", 3));
      others.write(ByteBuffer.wrap(noise(6 << 20)));
      await().atMost(Duration.ofMinutes(1)).until(() -> !server.uploads("stopped").isEmpty());

      signalInMidUpload(node, "TERM");
      assertThat(server.uploads("stopped")).containsExactly("stopped/not-a-part");
      assertThat(server.objects("stopped")).isEmpty();

      signalInMidUpload(node, "KILL");
      assertThat(server.uploads("stopped")).hasSize(2);
      try (Jar rerun = export(node, "small")) {
        assertThat(rerun.exitCode()).as(rerun.err()).isZero();
      }
      assertThat(server.uploads("stopped")).containsExactly("stopped/not-a-part");
      assertThat(server.objects("stopped"))
          .containsExactlyInAnyOrder("stopped/manifest.json", "stopped/part-00000.safetensors");
    }
  }

  private Jar export(Jar node, String table) {
    return Jar.start(
        environment(),
        "export",
        "--table=" + table,
        "--output=" + location("stopped"),
        "--seeds=" + node.address());
  }

  private void signalInMidUpload(Jar node, String signal) {
    try (Jar export = export(node, "large")) {
      await()
          .atMost(Duration.ofMinutes(1))
          .pollInterval(Duration.ofMillis(10))
          .until(() -> !server.uploads("stopped/part-").isEmpty());
      export.signal(signal);
      assertThat(export.exitCode()).as(export.err()).isGreaterThan(128);
    }
  }

  @Test
  void partsStayWithinTheLimitsOfS3() {
    var sizes = IntStream.range(0, 10_000).mapToLong(S3Upload::bytesOfPart).summaryStatistics();
    assertThat(sizes.getMin()).isEqualTo(5 << 20);
    assertThat(sizes.getSum()).isGreaterThan(300L << 30);
  }
}
