package io.psnode.launcher.export;

import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.storage.Locations;
import io.psnode.serving.source.SavedCheckpoint;
import io.psnode.serving.source.SavedModel;
import io.psnode.shards.checkpoint.CheckpointFolder;
import io.psnode.shards.checkpoint.CheckpointListing;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds out what a replica's {@code --load} names. It changes no file. */
public final class SavedModels {
  private static final Logger LOG = LoggerFactory.getLogger(SavedModels.class);

  private SavedModels() {}

  /** One checkpoint, one export, or a folder of either. Of several checkpoints, the latest. */
  public static SavedModel open(String address, String namespace, Set<String> tables) {
    try {
      Location folder = parse(address);
      if (isExport(folder)) {
        return new SavedExports(List.of(folder), tables);
      }
      SavedModel named = asOneCheckpoint(folder);
      if (named != null) {
        return named;
      }
      CheckpointFolder checkpoints = new CheckpointFolder(folder).of(namespace);
      CheckpointListing listing = checkpoints.list();
      if (!listing.unreadable().isEmpty()) {
        // It may be the latest, and an older one must not be served in its place unasked.
        throw CommandFailure.usage(
            listing.unreadable().get(0).getMessage() + "; name one checkpoint's folder in --load");
      } else if (!listing.readable().isEmpty()) {
        String name = listing.latest(List.of()).name();
        LOG.info("Loading {}, the latest checkpoint of all tables", name);
        return new SavedCheckpoint(checkpoints.chain(name));
      }
      return new SavedExports(exportsIn(folder), tables);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Location parse(String address) {
    try {
      return Locations.parse(address);
    } catch (IllegalArgumentException wrong) {
      throw CommandFailure.usage("--load is '" + address + "'; it must be " + wrong.getMessage());
    }
  }

  private static boolean isExport(Location folder) throws IOException {
    return folder.list().stream()
        .anyMatch(name -> name.endsWith(".safetensors") || name.equals(ExportManifest.UNFINISHED));
  }

  /** It is read through the folder above, which has the bases of an increment. */
  private static @Nullable SavedModel asOneCheckpoint(Location folder) throws IOException {
    if (!folder.list().contains(ExportManifest.FILE)) {
      return null;
    }
    if (folder instanceof LocalLocation local) {
      Path path = local.path().toRealPath();
      return new SavedCheckpoint(
          new CheckpointFolder(path.resolve("..").normalize())
              .chain(String.valueOf(path.getFileName())));
    }
    String address = folder.toString().replaceFirst("/+$", "");
    int slash = address.lastIndexOf('/');
    return new SavedCheckpoint(
        new CheckpointFolder(parse(address.substring(0, slash)))
            .chain(address.substring(slash + 1)));
  }

  private static List<Location> exportsIn(Location folder) throws IOException {
    List<Location> exports = new ArrayList<>();
    for (String name : folder.list().stream().sorted().toList()) {
      if (isExport(folder.resolve(name))) {
        exports.add(folder.resolve(name));
      }
    }
    if (exports.isEmpty()) {
      throw CommandFailure.usage(
          "--load " + folder + " is no checkpoint and no export, and holds none of this namespace");
    }
    return exports;
  }
}
