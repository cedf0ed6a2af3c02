package io.psnode.launcher.storage;

import static org.awaitility.Awaitility.await;

import io.psnode.launcher.cli.FreePorts;
import io.psnode.launcher.cli.Program;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.auth.credentials.StaticCredentialsProvider;
import software.amazon.awssdk.core.interceptor.ExecutionInterceptor;
import software.amazon.awssdk.services.s3.model.MultipartUpload;
import software.amazon.awssdk.services.s3.model.S3Object;

/** An S3 server on loopback, with one bucket. */
final class SeaweedFs implements AutoCloseable {
  static final String BUCKET = "models";

  private static final String KEY = "tester";
  private static final String SECRET = "not-a-secret";

  private final Process process;
  private final int port = FreePorts.next();

  SeaweedFs(Path folder) throws IOException {
    Path users =
        Files.writeString(
            folder.resolve("users.json"),
            """
            {"identities": [{"name": "tester", "actions": ["Admin", "Read", "List", "Write"],
              "credentials": [{"accessKey": "%s", "secretKey": "%s"}]}]}
            """
                .formatted(KEY, SECRET));
    List<String> command =
        new ArrayList<>(List.of(Program.find("weed").path().toString(), "server"));
    command.addAll(
        List.of(
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-master.peers=none",
            "-dir=" + folder,
            "-master.volumeSizeLimitMB=256",
            "-volume.max=64",
            "-volume.minFreeSpace=0",
            "-s3",
            "-s3.config=" + users,
            "-s3.port=" + port,
            "-s3.port.iceberg=0",
            "-s3.localSocket=" + folder.resolve("s3"),
            "-filer.localSocket=" + folder.resolve("filer")));
    // Each also listens 10,000 ports higher.
    List.of("master", "volume", "filer")
        .forEach(role -> command.add("-" + role + ".port=" + FreePorts.next()));
    Path log =
        Files.createDirectories(Path.of("target", "process-logs")).resolve("weed-" + port + ".log");
    ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile());
    builder.environment().keySet().removeIf(name -> name.startsWith("AWS_"));
    builder.environment().put("AWS_EC2_METADATA_DISABLED", "true");
    process = builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
    Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
    S3Location probe = location("probe");
    await()
        .atMost(Duration.ofMinutes(2))
        .ignoreExceptions()
        .untilAsserted(
            () ->
                probe
                    .connection()
                    .call(
                        probe,
                        s3 ->
                            s3.listBuckets().buckets().isEmpty()
                                ? s3.createBucket(request -> request.bucket(BUCKET))
                                : true));
    await()
        .atMost(Duration.ofMinutes(2))
        .ignoreExceptions()
        .untilAsserted(() -> probe.create(new byte[1]));
  }

  /** A name, not an address, since only then would the SDK put the bucket into the host's name. */
  private String endpoint() {
    return "http://localhost:" + port;
  }

  Map<String, String> environment() {
    return Map.of(
        "AWS_ENDPOINT_URL",
        endpoint(),
        "AWS_ENDPOINT_URL_S3",
        endpoint(),
        "AWS_ACCESS_KEY_ID",
        KEY,
        "AWS_SECRET_ACCESS_KEY",
        SECRET,
        "AWS_SESSION_TOKEN",
        "",
        "AWS_EC2_METADATA_DISABLED",
        "true");
  }

  /** Interceptors make it behave as another server would. */
  S3Location location(String key, ExecutionInterceptor... interceptors) {
    return new S3Location(connection(endpoint(), SECRET, interceptors), BUCKET, key);
  }

  S3Location withWrongSecret(String key) {
    return new S3Location(connection(endpoint(), "wrong"), BUCKET, key);
  }

  static S3Connection connection(
      String endpoint, String secret, ExecutionInterceptor... interceptors) {
    return new S3Connection(
        builder ->
            builder
                .endpointOverride(URI.create(endpoint))
                .credentialsProvider(
                    StaticCredentialsProvider.create(AwsBasicCredentials.create(KEY, secret)))
                .overrideConfiguration(
                    builder.overrideConfiguration().toBuilder()
                        .executionInterceptors(List.of(interceptors))
                        .build()));
  }

  List<String> objects(String prefix) throws IOException {
    S3Location top = location("");
    return top.connection()
        .call(
            top,
            s3 ->
                s3
                    .listObjectsV2Paginator(request -> request.bucket(BUCKET).prefix(prefix))
                    .contents()
                    .stream()
                    .map(S3Object::key)
                    .toList());
  }

  List<String> uploads(String prefix) throws IOException {
    S3Location top = location("");
    return top.connection()
        .call(
            top,
            s3 ->
                s3.listMultipartUploads(request -> request.bucket(BUCKET)).uploads().stream()
                    .map(MultipartUpload::key)
                    .filter(key -> key.startsWith(prefix))
                    .toList());
  }

  @Override
  public void close() {
    process.destroyForcibly().onExit().join();
  }
}
