package io.psnode.shards.checkpoint;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.shards.checkpoint.format.FileFaults;
import io.psnode.shards.checkpoint.format.JsonFiles;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.NoSuchFileException;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * For object stores, which cannot rename: a checkpoint exists once its manifest does.
 *
 * <pre>
 * .partial-ID/name      the checkpoint's name; first written and last deleted
 * NAME/files-ID/...     the shard files, and the manifest's checksum
 * .partial-ID/outcome   the manifest if the attempt is to be published, and empty if it is not
 * NAME/manifest.json
 * </pre>
 *
 * Each attempt has files of its own, so a late write or delete cannot harm another. A leader and
 * its successor race to create the outcome, and whoever finds one carries it out.
 */
final class ObjectPublisher implements Publisher {
  static final String FILES = "files-";
  static final String REMOVING = PARTIAL + "removing-";

  private static final String NAME = "name";
  private static final String OUTCOME = "outcome";

  private record Begun(long attempt, Location folder) {
    Location files() {
      return folder.resolve(FILES + Long.toHexString(attempt));
    }
  }

  private final Location root;

  /** Spares each shard's writer a request. */
  private volatile @Nullable Begun last;

  ObjectPublisher(Location root) {
    this.root = root;
  }

  @Override
  public void begin(long attempt, String name) throws IOException {
    Publisher.partial(root, attempt).resolve(NAME).create(name.getBytes(UTF_8));
  }

  @Override
  public Location filesOf(long attempt) throws IOException {
    Begun known = last;
    if (known == null || known.attempt() != attempt) {
      known = new Begun(attempt, folderOf(Publisher.partial(root, attempt)));
      last = known;
    }
    return known.files();
  }

  private Location folderOf(Location partial) throws IOException {
    return root.resolve(nameOf(partial));
  }

  private static Location filesIn(Location folder, String partial) {
    return folder.resolve(FILES + partial.substring(PARTIAL.length()));
  }

  private static String nameOf(Location partial) throws IOException {
    return CheckpointFolder.checkName(new String(partial.resolve(NAME).read(), UTF_8));
  }

  @Override
  public void requireOpen(long attempt) throws IOException {
    Location partial = Publisher.partial(root, attempt);
    List<String> names = partial.list();
    if (names.contains(OUTCOME) || !names.contains(NAME)) {
      throw new NoSuchFileException(partial.toString());
    }
  }

  @Override
  public void publish(long attempt, Manifest manifest) throws IOException {
    Location partial = Publisher.partial(root, attempt);
    byte[] json = JsonFiles.toJson(manifest);
    requireOpen(attempt);
    Location files = filesOf(attempt);
    JsonFiles.writeChecksum(files, CheckpointFolder.MANIFEST, json);
    if (!Arrays.equals(json, createOrRead(partial.resolve(OUTCOME), json))) {
      throw new NoSuchFileException(partial.toString());
    }
    // A successor that was done before the outcome was created has deleted the name as well.
    Location folder = folderOf(partial);
    if (!Arrays.equals(json, createManifest(folder, json))) {
      throw new FileAlreadyExistsException(folder.toString(), null, "the name is taken");
    }
    try {
      forget(partial);
      // A request to begin an upload that was repeated, since its answer was lost, has begun two.
      files.abortUploads(any -> true);
    } catch (IOException ignored) {
      // The checkpoint is whole. The next save removes the notes, and its own removal the uploads.
    }
  }

  /** A successor may be publishing the outcome at this moment, so it cannot be taken back. */
  private static byte[] createManifest(Location folder, byte[] json) throws IOException {
    try {
      return createOrRead(folder.resolve(CheckpointFolder.MANIFEST), json);
    } catch (IOException refused) {
      throw new IOException(
          FileFaults.reason(refused)
              + ". Its rows are all stored, so unless you delete it, it appears once the store takes its manifest",
          refused);
    }
  }

  /** What the file holds, once it exists. It looks first, since some servers would overwrite it. */
  private static byte[] createOrRead(Location file, byte[] content) throws IOException {
    try {
      return file.read();
    } catch (NoSuchFileException absent) {
      try {
        file.create(content);
        return content;
      } catch (FileAlreadyExistsException lostRace) {
        return file.read();
      }
    }
  }

  /** Creates no outcome, since no other leader would publish it, and a full store takes no file. */
  @Override
  public void discard(long attempt) throws IOException {
    Location partial = Publisher.partial(root, attempt);
    List<String> names = partial.list();
    if (names.contains(NAME) && !names.contains(OUTCOME)) {
      filesOf(attempt).deleteFolder();
      forget(partial);
      return;
    }
    settle(PARTIAL + Long.toHexString(attempt));
    // This leader may have written a file after its successor had tidied up.
    Begun known = last;
    if (known != null && known.attempt() == attempt) {
      deleteUnlessPublished(known.files(), known.folder().resolve(CheckpointFolder.MANIFEST));
    }
  }

  @Override
  public void settle(String name) throws IOException {
    if (name.startsWith(REMOVING)) {
      remove(CheckpointFolder.checkName(name.substring(REMOVING.length())));
      return;
    }
    Location partial = root.resolve(name);
    try {
      Location folder = folderOf(partial);
      byte[] outcome = createOrRead(partial.resolve(OUTCOME), new byte[0]);
      Location files = filesIn(folder, name);
      Location manifest = folder.resolve(CheckpointFolder.MANIFEST);
      // The files are gone if the checkpoint was published and has been deleted since.
      if (outcome.length == 0
          || files.list().isEmpty()
          || !Arrays.equals(outcome, createOrRead(manifest, outcome))) {
        deleteUnlessPublished(files, manifest);
      }
    } catch (NoSuchFileException settledAlready) {
      // Only notes of late writers are left.
    }
    forget(partial);
  }

  @Override
  public void giveUp(String name, @Nullable String checkpoint) throws IOException {
    if (name.startsWith(REMOVING)) {
      settle(name);
      return;
    }
    Location partial = root.resolve(name);
    try {
      String own = nameOf(partial);
      Location folder = root.resolve(own);
      // Without an outcome, it may be a save that is still running.
      if (checkpoint != null && !(own.equals(checkpoint) && partial.list().contains(OUTCOME))) {
        return;
      }
      // First, or a crash would leave some of the files, for the next leader to publish.
      partial.resolve(OUTCOME).delete();
      deleteUnlessPublished(filesIn(folder, name), folder.resolve(CheckpointFolder.MANIFEST));
    } catch (NoSuchFileException settledAlready) {
      // Only notes of late writers are left.
    }
    forget(partial);
  }

  /** An empty outcome may have been created just after the leader deleted its own. */
  private static void deleteUnlessPublished(Location files, Location manifest) throws IOException {
    try {
      if (JsonFiles.matches(files, CheckpointFolder.MANIFEST, manifest.read())) {
        return;
      }
    } catch (NoSuchFileException unpublished) {
      // There is no manifest, or it is another attempt's.
    }
    files.deleteFolder();
  }

  private static void forget(Location partial) throws IOException {
    partial.resolve(NAME).delete();
    partial.deleteFolder();
  }

  @Override
  public void remove(String name) throws IOException {
    Location mark = root.resolve(REMOVING + name);
    try {
      mark.create(new byte[0]);
    } catch (IOException fullOrMarked) {
      // The mark only lets the next save finish after a crash, and deleting must work when full.
    }
    root.resolve(name).resolve(CheckpointFolder.MANIFEST).delete();
    root.resolve(name).deleteFolder();
    mark.delete();
  }
}
