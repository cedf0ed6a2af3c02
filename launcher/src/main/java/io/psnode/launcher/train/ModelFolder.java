package io.psnode.launcher.train;

import io.psnode.client.PsClient;
import io.psnode.launcher.cli.CommandFailure;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.jspecify.annotations.Nullable;

/** Where a run without a cluster keeps its model: the user's folder, or a new one of its own. */
final class ModelFolder implements AutoCloseable {
  private static final String DEFAULT_PARENT = "ps-node-models";

  private final Path path;

  /** Whether this run made the folder, and has not yet saved a model in it. */
  private boolean unused;

  private ModelFolder(Path path, boolean unused) {
    this.path = path;
    this.unused = unused;
  }

  static ModelFolder of(@Nullable Path given, String model, Consumer<String> notes) {
    if (given != null) {
      return new ModelFolder(given, false);
    }
    try {
      return createIn(Path.of(DEFAULT_PARENT), model, notes);
    } catch (IOException readOnly) {
      // As in a container, where the command should still train.
      try {
        return createIn(Files.createTempDirectory(DEFAULT_PARENT + "-"), model, notes);
      } catch (IOException e) {
        throw CommandFailure.usage(
            "cannot make a folder for the model; give --save DIR or --no-save");
      }
    }
  }

  /**
   * Takes the number after the highest there. Creating a folder is atomic, so no two runs share
   * one.
   */
  static ModelFolder createIn(Path parent, String model, Consumer<String> notes)
      throws IOException {
    Files.createDirectories(parent);
    Pattern earlier = Pattern.compile(Pattern.quote(model) + "-(\\d{1,15})");
    long number;
    try (Stream<Path> folders = Files.list(parent)) {
      number =
          folders
              .map(folder -> earlier.matcher(String.valueOf(folder.getFileName())))
              .filter(Matcher::matches)
              .mapToLong(name -> Long.parseLong(name.group(1)))
              .max()
              .orElse(0);
    }
    while (true) {
      try {
        Path folder =
            Files.createDirectory(parent.resolve(model + "-" + ++number), ownerOnly(parent))
                .toAbsolutePath();
        notes.accept("the model will be saved in " + folder);
        return new ModelFolder(folder, true);
      } catch (FileAlreadyExistsException takenMeanwhile) {
        // Try the next number.
      }
    }
  }

  private static FileAttribute<?>[] ownerOnly(Path parent) {
    return parent.getFileSystem().supportedFileAttributeViews().contains("posix")
        ? new FileAttribute<?>[] {
          PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------"))
        }
        : new FileAttribute<?>[0];
  }

  Path path() {
    return path;
  }

  void save(PsClient ps) {
    ps.checkpoints().save();
    unused = false;
  }

  /** A run that failed leaves no folder that looks like a model. */
  @Override
  public void close() {
    if (unused) {
      FileUtils.deleteQuietly(path.toFile());
    }
  }
}
