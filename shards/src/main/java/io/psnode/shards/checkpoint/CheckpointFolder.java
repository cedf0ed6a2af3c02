package io.psnode.shards.checkpoint;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.format.FileFaults;
import io.psnode.shards.checkpoint.format.JsonFiles;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.SectionWriter;
import io.psnode.shards.checkpoint.format.ShardFileWriter;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.shards.storage.Location;
import io.psnode.shards.storage.ParallelRequests;
import java.io.IOException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The folder that the servers share, on a disk or in a remote store: one subfolder for each
 * checkpoint. Failures are refusals that name a file.
 */
public final class CheckpointFolder implements CheckpointStore {
  static final String MANIFEST = "manifest.json";

  private static final String NAMESPACES = "namespaces";
  private static final String PASSED_OVER = "passed-over";

  /** A name is a folder's name on any system, and never a path. */
  private static final Pattern NAME =
      Pattern.compile("[A-Za-z0-9]([A-Za-z0-9._-]{0,98}[A-Za-z0-9])?");

  private record Versioned(Manifest.@Nullable Versions versions) {}

  /** A checkpoint's manifest, and the folder that has its shard files. */
  private record Found(Manifest manifest, Location files) {}

  /** A table that was dropped and declared again is another table, and stands in for nothing. */
  private record TableIdentity(String name, @Nullable Long createdMillis) {
    static TableIdentity of(TableDef table) {
      return new TableIdentity(table.name(), table.createdMillis());
    }
  }

  private final Location root;
  private final Publisher publisher;

  /** For each unreadable checkpoint's fault, the highest sequence when it was first seen. */
  private final Map<String, Long> highestAtFault = new HashMap<>();

  public CheckpointFolder(Path root) {
    this(new LocalLocation(root.toAbsolutePath()));
  }

  public CheckpointFolder(Location root) {
    this.root = root;
    this.publisher = root.canRename() ? new RenamingPublisher(root) : new ObjectPublisher(root);
  }

  public Location root() {
    return root;
  }

  /** Call it on the default namespace's folder, which holds those of the others. */
  public CheckpointFolder of(String namespace) {
    return namespace.equals(Namespaces.DEFAULT)
        ? this
        : new CheckpointFolder(root.resolve(NAMESPACES).resolve(Namespaces.folderOf(namespace)));
  }

  /** The default namespace, and then those that have a folder in this one. */
  public List<String> namespaces() {
    Stream<String> others =
        Folders.names(root.resolve(NAMESPACES)).stream()
            .flatMap(child -> Namespaces.ofFolder(child).stream());
    return Stream.concat(Stream.of(Namespaces.DEFAULT), others.sorted()).toList();
  }

  public static String checkName(String name) {
    if (!NAME.matcher(name).matches()) {
      throw ErrorCode.INVALID.refusal(
          "a checkpoint's name is no path: it has up to 100 letters, digits, '.', '_' and '-', and starts and ends with a letter or digit");
    }
    return name;
  }

  @Override
  public boolean exists(String name) {
    List<String> inside = Folders.names(root.resolve(checkName(name)));
    // In an object store a failed attempt can leave its folder behind, and that blocks nothing.
    return root.canRename()
        ? !inside.isEmpty() || Folders.names(root).contains(name)
        : inside.stream().anyMatch(entry -> !entry.startsWith(ObjectPublisher.FILES));
  }

  @Override
  public CheckpointListing list() {
    List<String> all = Folders.names(root);
    List<String> names =
        all.stream()
            .filter(name -> NAME.matcher(name).matches())
            .filter(name -> root.canRename() || !all.contains(ObjectPublisher.REMOVING + name))
            .sorted()
            .toList();
    List<Manifest> readable = new ArrayList<>();
    List<Refusal> unreadable = new ArrayList<>();
    for (CheckpointListing one : ParallelRequests.map(names, this::listOne)) {
      readable.addAll(one.readable());
      unreadable.addAll(one.unreadable());
    }
    readable.sort(CheckpointListing.OLDEST_FIRST);
    return new CheckpointListing(readable, unreadable);
  }

  private CheckpointListing listOne(String name) {
    try {
      return new CheckpointListing(lookUp(name).map(Found::manifest).stream().toList(), List.of());
    } catch (Refusal fault) {
      boolean removedMeanwhile = fault.isDamage() && !isCheckpoint(name);
      return new CheckpointListing(List.of(), removedMeanwhile ? List.of() : List.of(fault));
    }
  }

  @Override
  public boolean has(String name) {
    return isCheckpoint(name);
  }

  private boolean isCheckpoint(String name) {
    return !foldersOfFiles(root.resolve(checkName(name))).isEmpty();
  }

  /**
   * Where a checkpoint's files may be: beside its manifest, or in the subfolder of one of the
   * attempts at it in an object store. None if the folder holds something else, such as an export,
   * which has a manifest too.
   */
  private static List<Location> foldersOfFiles(Location folder) {
    List<String> names = Folders.names(folder);
    if (names.contains(MANIFEST + JsonFiles.CHECKSUM)
        || names.stream().anyMatch(ShardFileWriter::isShardFile)) {
      return List.of(folder);
    }
    return names.stream()
        .filter(name -> names.contains(MANIFEST) && name.startsWith(ObjectPublisher.FILES))
        .map(folder::resolve)
        .toList();
  }

  @Override
  public Manifest read(String name) {
    return require(name).manifest();
  }

  private Found require(String name) {
    return lookUp(name)
        .orElseThrow(
            () ->
                ErrorCode.NOT_FOUND.refusal("there is no checkpoint " + name + list().describe()));
  }

  private Optional<Found> lookUp(String name) {
    Location folder = root.resolve(checkName(name));
    List<Location> candidates = foldersOfFiles(folder);
    if (candidates.isEmpty()) {
      return Optional.empty();
    }
    try {
      byte[] json = folder.resolve(MANIFEST).read();
      Location files = withChecksumOf(json, candidates);
      Manifest.Versions versions = JsonFiles.parse(json, Versioned.class).versions();
      if (!Manifest.Versions.CURRENT.equals(versions)) {
        throw new FileFaults.BadContent(
            "it has " + versions + ", which needs a newer release of ps-node");
      }
      return Optional.of(new Found(JsonFiles.parse(json, Manifest.class).foundAs(name), files));
    } catch (IOException e) {
      throw FileFaults.cannot("read", folder.resolve(MANIFEST), e);
    }
  }

  private static Location withChecksumOf(byte[] manifest, List<Location> folders)
      throws IOException {
    IOException fault = JsonFiles.mismatch(MANIFEST);
    for (Location folder : folders) {
      try {
        if (JsonFiles.matches(folder, MANIFEST, manifest)) {
          return folder;
        }
      } catch (NoSuchFileException missing) {
        fault = missing;
      }
    }
    throw fault;
  }

  @Override
  public Chain chain(String name) {
    Found link = require(name);
    List<Manifest> links = new ArrayList<>();
    Map<String, Location> files = new HashMap<>();
    while (true) {
      Manifest manifest = link.manifest();
      links.add(0, manifest);
      files.put(manifest.name(), link.files());
      checkSizes(link.files(), manifest.shards());
      Manifest.Base base = manifest.base();
      if (base == null) {
        return Chain.inFolders(links, each -> Objects.requireNonNull(files.get(each.name())));
      }
      link = find(base);
      if (link == null || link.manifest().sequence() >= manifest.sequence()) {
        throw Refusal.damage(
            "checkpoint %s is incremental, and its base %s is missing or was replaced"
                .formatted(manifest.name(), root.resolve(base.name())));
      }
    }
  }

  /** Tries the name first, as that spares reading every manifest. */
  private @Nullable Found find(Manifest.Base base) {
    Found named = lookUp(base.name()).orElse(null);
    if (named != null && named.manifest().id() == base.id()) {
      return named;
    }
    CheckpointListing listing = list();
    Manifest renamed = listing.withId(base.id());
    if (renamed != null) {
      return lookUp(renamed.name()).orElse(null);
    }
    listing.requireNoTransientFault();
    return null;
  }

  private static void checkSizes(Location folder, List<Manifest.Part> parts) {
    List<Long> sizes =
        ParallelRequests.map(
            upTo(parts.size()), shard -> sizeOf(ShardFileWriter.fileOf(folder, shard)));
    for (int shard = 0; shard < parts.size(); shard++) {
      if (sizes.get(shard) != parts.get(shard).bytes()) {
        throw Refusal.damage(
            ShardFileWriter.fileOf(folder, shard)
                + " is damaged: it has "
                + sizes.get(shard)
                + " bytes, not "
                + parts.get(shard).bytes());
      }
    }
  }

  private static List<Integer> upTo(int count) {
    return IntStream.range(0, count).boxed().toList();
  }

  private static long sizeOf(Location file) {
    try {
      return file.size();
    } catch (IOException e) {
      throw FileFaults.cannot("read", file, e);
    }
  }

  @Override
  public void create(long attempt, String name) {
    if (name.equalsIgnoreCase(NAMESPACES)) {
      throw ErrorCode.INVALID.refusal(
          "'" + name + "' is the folder of other namespaces' checkpoints; choose another name");
    }
    try {
      publisher.begin(attempt, checkName(name));
    } catch (IOException e) {
      throw FileFaults.cannot("create", Publisher.partial(root, attempt), e);
    }
  }

  @Override
  public SectionWriter write(long attempt, int shard) {
    Location partial = Publisher.partial(root, attempt);
    try {
      Location file = ShardFileWriter.fileOf(publisher.filesOf(attempt), shard);
      return new ShardFileWriter(
          file,
          file.create(),
          shard,
          part -> {
            try {
              publisher.requireOpen(attempt);
            } catch (NoSuchFileException discarded) {
              file.delete();
              throw discarded;
            }
            ShardFileWriter.partFileOf(partial, shard).create(JsonFiles.toJson(part));
          });
    } catch (NoSuchFileException e) {
      throw ErrorCode.FAILED.refusal(
          "it does not see " + partial + "; all servers must share one --checkpoint-dir");
    } catch (IOException e) {
      throw FileFaults.cannot("write to", partial, e);
    }
  }

  @Override
  public List<Manifest.Part> collectParts(long attempt, int shardCount) {
    Location partial = Publisher.partial(root, attempt);
    List<Manifest.Part> parts =
        ParallelRequests.map(
            upTo(shardCount), shard -> readPart(ShardFileWriter.partFileOf(partial, shard)));
    try {
      checkSizes(publisher.filesOf(attempt), parts);
    } catch (IOException e) {
      throw FileFaults.cannot("read", partial, e);
    }
    return parts;
  }

  private static Manifest.Part readPart(Location file) {
    try {
      return JsonFiles.parse(file.read(), Manifest.Part.class);
    } catch (IOException e) {
      throw FileFaults.cannot("read", file, e);
    }
  }

  @Override
  public synchronized void publish(long attempt, Manifest manifest) {
    Manifest.Base base = manifest.base();
    if (base != null && !isCheckpoint(base.name())) {
      throw ErrorCode.RETRY.refusal("its base, " + base.name() + ", was deleted meanwhile");
    }
    try {
      publisher.publish(attempt, manifest);
    } catch (IOException e) {
      throw FileFaults.cannot("publish", root.resolve(manifest.name()), e);
    }
  }

  /** Removes a checkpoint if it is there, unless another builds on it. */
  public synchronized void delete(String name) {
    CheckpointListing listing = list();
    for (Manifest other : listing.readable()) {
      if (other.base() != null && listing.nameOf(other.base()).equals(name) && exists(name)) {
        throw ErrorCode.CONFLICT.refusal(
            "checkpoint " + other.name() + " builds on " + name + "; delete that one first");
      }
    }
    forEachPartial(partial -> publisher.giveUp(partial, name));
    if (isCheckpoint(name)) {
      remove(name);
    }
  }

  @Override
  public synchronized void prune(int keep, List<Long> damaged) {
    CheckpointListing listing = list();
    long sparedSequence = highestPossibleBase(listing);
    Map<Boolean, Integer> seen = new HashMap<>();
    int empties = 0;
    Set<Long> bases = new HashSet<>();
    Set<TableIdentity> newerTables = new HashSet<>();
    for (Manifest saved :
        listing.readable().stream().sorted(CheckpointListing.OLDEST_FIRST.reversed()).toList()) {
      int place = 0;
      boolean sound = !passedOver(saved, damaged);
      boolean lastOfATable =
          sound && newerTables.addAll(saved.tables().stream().map(TableIdentity::of).toList());
      if (saved.kind().equals(Manifest.AUTOMATIC) && sound) {
        place =
            saved.tables().isEmpty()
                ? ++empties + seen.getOrDefault(true, 0)
                : seen.merge(saved.allTables(), 1, Integer::sum);
      }
      if (place > keep
          && !lastOfATable
          && saved.sequence() > sparedSequence
          && !bases.contains(saved.id())) {
        remove(saved.name());
      } else if (saved.base() != null) {
        bases.add(saved.base().id());
      }
    }
  }

  /** An unreadable checkpoint may build on any that was there when it was first seen. */
  private long highestPossibleBase(CheckpointListing listing) {
    long highest = listing.readable().stream().mapToLong(Manifest::sequence).max().orElse(0);
    List<String> faults = listing.unreadable().stream().map(Refusal::getMessage).toList();
    highestAtFault.keySet().retainAll(faults);
    faults.forEach(fault -> highestAtFault.putIfAbsent(fault, highest));
    return highestAtFault.values().stream().max(Long::compare).orElse(0L);
  }

  /**
   * Whether a cluster skipped this checkpoint as damaged. That is marked on disk, since the next
   * cluster starts from a newer one and never tries this one.
   */
  private boolean passedOver(Manifest saved, List<Long> damaged) {
    Location folder = root.resolve(saved.name());
    boolean marked = Folders.names(folder).contains(PASSED_OVER);
    if (!marked && damaged.contains(saved.id())) {
      try {
        folder.resolve(PASSED_OVER).create(new byte[0]);
        return true;
      } catch (IOException e) {
        throw FileFaults.cannot("create", folder.resolve(PASSED_OVER), e);
      }
    }
    return marked;
  }

  @Override
  public synchronized void remove(String name) {
    try {
      if (name.equalsIgnoreCase(NAMESPACES)) {
        // The first release allowed this name. Its files have a dot, and no namespace's folder has.
        for (String file : root.resolve(name).list()) {
          if (file.contains(".")) {
            root.resolve(name).resolve(file).delete();
          }
        }
      } else {
        publisher.remove(name);
      }
    } catch (IOException e) {
      throw FileFaults.cannot("remove", root.resolve(name), e);
    }
  }

  @Override
  public synchronized void clear() {
    try {
      discardAttempts();
    } catch (Refusal full) {
      forEachPartial(partial -> publisher.giveUp(partial, null));
    }
    Folders.names(root).stream()
        .filter(name -> NAME.matcher(name).matches() && isCheckpoint(name))
        .forEach(this::remove);
    if (Folders.names(root).isEmpty()) {
      Folders.remove(root);
    }
  }

  @Override
  public synchronized void discard(long attempt) {
    try {
      publisher.discard(attempt);
    } catch (IOException ignored) {
      // The next save tries again, and says what fails.
    }
  }

  @Override
  public synchronized void discardAttempts() {
    forEachPartial(publisher::settle);
  }

  private interface PartialAction {
    void apply(String partial) throws IOException;
  }

  private void forEachPartial(PartialAction action) {
    for (String name : Folders.names(root)) {
      try {
        if (name.startsWith(Publisher.PARTIAL)) {
          action.apply(name);
        }
      } catch (IOException e) {
        throw FileFaults.cannot("remove", root.resolve(name), e);
      }
    }
  }
}
