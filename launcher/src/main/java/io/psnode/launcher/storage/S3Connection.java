package io.psnode.launcher.storage;

import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.time.Duration;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import software.amazon.awssdk.core.checksums.RequestChecksumCalculation;
import software.amazon.awssdk.core.checksums.ResponseChecksumValidation;
import software.amazon.awssdk.core.exception.SdkException;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.regions.providers.AwsProfileRegionProvider;
import software.amazon.awssdk.regions.providers.AwsRegionProvider;
import software.amazon.awssdk.regions.providers.AwsRegionProviderChain;
import software.amazon.awssdk.regions.providers.DefaultAwsRegionProviderChain;
import software.amazon.awssdk.regions.providers.SystemSettingsRegionProvider;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.S3ClientBuilder;
import software.amazon.awssdk.services.s3.model.S3Exception;

/**
 * The client of one S3 service, made at its first use from the standard AWS settings. It keeps to
 * what servers other than Amazon's understand too.
 */
final class S3Connection {
  /**
   * A socket has no timeout for writing, so only this ends an upload that the server has stalled.
   */
  private static final Duration ATTEMPT_TIMEOUT = Duration.ofMinutes(2);

  private static final int CONFLICT_TRIES = 4;
  private static final Set<String> CODES_FOR_UNKNOWN_HEADER =
      Set.of("NotImplemented", "InvalidArgument", "InvalidRequest");

  /** A request that creates an object, with this value of If-None-Match. */
  interface Creation {
    void send(S3Client s3, @Nullable String ifNoneMatch);
  }

  final PartQueue parts = new PartQueue();

  private final Consumer<S3ClientBuilder> overrides;
  private @Nullable S3Client client;
  private volatile boolean refusesConditions;

  S3Connection(Consumer<S3ClientBuilder> overrides) {
    this.overrides = overrides;
  }

  private synchronized S3Client client() {
    if (client == null) {
      // Only a client that was built tells whether some setting or profile names an endpoint.
      boolean amazon;
      try (S3Client probe = builder().region(Region.US_EAST_1).build()) {
        amazon = probe.serviceClientConfiguration().endpointOverride().isEmpty();
      }
      AwsRegionProvider configured =
          amazon
              ? new DefaultAwsRegionProviderChain()
              : new AwsRegionProviderChain(
                  new SystemSettingsRegionProvider(), new AwsProfileRegionProvider());
      client =
          builder()
              .region(new AwsRegionProviderChain(configured, () -> Region.US_EAST_1).getRegion())
              .crossRegionAccessEnabled(amazon)
              .forcePathStyle(!amazon)
              .build();
    }
    return client;
  }

  private S3ClientBuilder builder() {
    // Many servers refuse the SDK's trailing checksums, or store them as data. Uploads carry a
    // Content-MD5 instead, and what is read has the checksums of its own format.
    return S3Client.builder()
        .httpClient(new StreamingHttpClient())
        .requestChecksumCalculation(RequestChecksumCalculation.WHEN_REQUIRED)
        .responseChecksumValidation(ResponseChecksumValidation.WHEN_REQUIRED)
        .serviceConfiguration(s3 -> s3.chunkedEncodingEnabled(false))
        .overrideConfiguration(calls -> calls.apiCallAttemptTimeout(ATTEMPT_TIMEOUT))
        .applyMutation(overrides);
  }

  /** Sends requests, which the SDK repeats after passing faults. A failure names the subject. */
  <T> T call(Location subject, Function<S3Client, T> requests) throws IOException {
    try {
      return requests.apply(client());
    } catch (S3Exception refused) {
      throw failure(subject.toString(), refused);
    } catch (SdkException
        | UncheckedIOException
        | IllegalArgumentException
        | IllegalStateException unsent) {
      throw new FileSystemException(subject.toString(), null, unsent.getMessage());
    }
  }

  private static IOException failure(String subject, S3Exception refused) {
    String code = codeOf(refused);
    // The answer to a HEAD has no body, and so no code. A missing bucket is not a missing file.
    if (refused.statusCode() == 404 && (code.isEmpty() || code.equals("NoSuchKey"))) {
      return new NoSuchFileException(subject);
    } else if (refused.statusCode() == 412) {
      return new FileAlreadyExistsException(subject, null, "it exists already");
    }
    String text =
        refused.awsErrorDetails() == null ? null : refused.awsErrorDetails().errorMessage();
    return new FileSystemException(
        subject,
        null,
        ("S3 answered " + refused.statusCode() + " " + code).strip()
            + (text == null ? "" : ": " + text));
  }

  static String codeOf(S3Exception refused) {
    return refused.awsErrorDetails() == null
        ? ""
        : Objects.requireNonNullElse(refused.awsErrorDetails().errorCode(), "");
  }

  /** Creates an object on condition that there is none, if the server knows such conditions. */
  void createIfAbsent(S3Client s3, Creation creation) {
    for (int tries = 1; !refusesConditions; tries++) {
      try {
        creation.send(s3, "*");
        return;
      } catch (S3Exception refused) {
        if (refused.statusCode() == 501 || CODES_FOR_UNKNOWN_HEADER.contains(codeOf(refused))) {
          break;
        } else if (refused.statusCode() != 409 || tries == CONFLICT_TRIES) {
          // 409 says that another write of the object was under way.
          throw refused;
        }
      }
    }
    creation.send(s3, null);
    refusesConditions = true;
  }
}
