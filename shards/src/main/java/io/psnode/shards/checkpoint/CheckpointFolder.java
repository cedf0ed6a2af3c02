package io.psnode.shards.checkpoint;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The folder that the servers share: one subfolder for each checkpoint. A checkpoint is written
 * under a hidden name and renamed once all of it is on disk. Failures are refusals that name a
 * file.
 */
public final class CheckpointFolder implements CheckpointStore {
  private static final String MANIFEST = "manifest.json";
  private static final String PARTIAL = ".partial-";
  private static final String PASSED_OVER = "passed-over";

  /** A name is a folder's name on any system, and never a path. */
  private static final Pattern NAME =
      Pattern.compile("[A-Za-z0-9]([A-Za-z0-9._-]{0,98}[A-Za-z0-9])?");

  private record Versioned(Manifest.@Nullable Versions versions) {}

  private final Path root;

  /** For each unreadable checkpoint's fault, the highest sequence when it was first seen. */
  private final Map<String, Long> highestAtFault = new HashMap<>();

  public CheckpointFolder(Path root) {
    this.root = root.toAbsolutePath();
  }

  public Path root() {
    return root;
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
    return Files.exists(root.resolve(checkName(name)));
  }

  @Override
  public CheckpointListing list() {
    List<Manifest> readable = new ArrayList<>();
    List<Refusal> unreadable = new ArrayList<>();
    for (Path child : Folders.children(root, "*")) {
      String name = child.getFileName().toString();
      try {
        if (NAME.matcher(name).matches() && isCheckpoint(child)) {
          readable.add(readManifest(name));
        }
      } catch (Refusal fault) {
        if (!Files.notExists(child)) {
          unreadable.add(fault);
        }
      }
    }
    readable.sort(CheckpointListing.OLDEST_FIRST);
    return new CheckpointListing(readable, unreadable);
  }

  /** Users keep other things beside checkpoints, such as exports, which have a manifest too. */
  private static boolean isCheckpoint(Path folder) {
    return !Folders.children(folder, "{shard-*.rows," + MANIFEST + ".crc32c}").isEmpty();
  }

  @Override
  public Manifest read(String name) {
    if (!isCheckpoint(root.resolve(checkName(name)))) {
      throw ErrorCode.NOT_FOUND.refusal("there is no checkpoint " + name + list().describe());
    }
    return readManifest(name);
  }

  private Manifest readManifest(String name) {
    Path file = root.resolve(name).resolve(MANIFEST);
    try {
      byte[] json = JsonFiles.readChecked(file);
      Manifest.Versions versions = JsonFiles.parse(json, Versioned.class).versions();
      if (!Manifest.Versions.CURRENT.equals(versions)) {
        throw new FileFaults.BadContent(
            "it has " + versions + ", which needs a newer release of ps-node");
      }
      return JsonFiles.parse(json, Manifest.class).foundAs(name);
    } catch (IOException e) {
      throw FileFaults.cannot("read", file, e);
    }
  }

  @Override
  public Chain chain(String name) {
    List<Manifest> links = new ArrayList<>(List.of(read(name)));
    for (Manifest.Base base = links.get(0).base(); base != null; base = links.get(0).base()) {
      Manifest earlier = find(base);
      if (earlier == null || earlier.sequence() >= links.get(0).sequence()) {
        throw Refusal.damage(
            "checkpoint %s is incremental, and its base %s is missing or was replaced"
                .formatted(links.get(0).name(), root.resolve(base.name())));
      }
      links.add(0, earlier);
    }
    links.forEach(link -> checkSizes(root.resolve(link.name()), link.shards()));
    return Chain.inFolders(links, link -> root.resolve(link.name()));
  }

  /** Tries the name first, as that spares reading every manifest. */
  private @Nullable Manifest find(Manifest.Base base) {
    if (isCheckpoint(root.resolve(checkName(base.name())))) {
      Manifest named = readManifest(base.name());
      if (named.id() == base.id()) {
        return named;
      }
    }
    CheckpointListing listing = list();
    for (Manifest saved : listing.readable()) {
      if (saved.id() == base.id()) {
        return saved;
      }
    }
    listing.requireNoTransientFault();
    return null;
  }

  private static void checkSizes(Path folder, List<Manifest.Part> parts) {
    for (int shard = 0; shard < parts.size(); shard++) {
      Path file = ShardFileWriter.fileOf(folder, shard);
      try {
        long bytes = Files.size(file);
        if (bytes != parts.get(shard).bytes()) {
          throw Refusal.damage(
              file + " is damaged: it has " + bytes + " bytes, not " + parts.get(shard).bytes());
        }
      } catch (IOException e) {
        throw FileFaults.cannot("read", file, e);
      }
    }
  }

  /** Where an attempt at a checkpoint is written. */
  private Path partial(long attempt) {
    return root.resolve(PARTIAL + Long.toHexString(attempt));
  }

  @Override
  public void create(long attempt) {
    Path partial = partial(attempt);
    try {
      Files.createDirectories(partial);
    } catch (IOException e) {
      throw FileFaults.cannot("create", partial, e);
    }
  }

  @Override
  public SectionWriter write(long attempt, int shard) {
    Path partial = partial(attempt);
    if (!Files.isDirectory(partial)) {
      throw ErrorCode.FAILED.refusal(
          "it does not see " + partial + "; all servers must share one --checkpoint-dir");
    }
    return new ShardFileWriter(partial, shard);
  }

  @Override
  public List<Manifest.Part> collectParts(long attempt, int shardCount) {
    Path partial = partial(attempt);
    List<Manifest.Part> parts = new ArrayList<>();
    for (int shard = 0; shard < shardCount; shard++) {
      Path file = ShardFileWriter.partFileOf(partial, shard);
      try {
        parts.add(JsonFiles.parse(Files.readAllBytes(file), Manifest.Part.class));
        Files.delete(file);
      } catch (IOException e) {
        throw FileFaults.cannot("read", file, e);
      }
    }
    checkSizes(partial, parts);
    return parts;
  }

  @Override
  public synchronized void publish(long attempt, Manifest manifest) {
    Path partial = partial(attempt);
    Manifest.Base base = manifest.base();
    if (base != null && !exists(base.name())) {
      throw ErrorCode.RETRY.refusal("its base, " + base.name() + ", was deleted meanwhile");
    }
    try {
      JsonFiles.writeDurably(partial.resolve(MANIFEST), manifest);
      Folders.sync(partial);
      Files.move(partial, root.resolve(manifest.name()), StandardCopyOption.ATOMIC_MOVE);
      Folders.sync(root);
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
    if (isCheckpoint(root.resolve(checkName(name)))) {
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
    for (Manifest saved :
        listing.readable().stream().sorted(CheckpointListing.OLDEST_FIRST.reversed()).toList()) {
      int place = 0;
      if (saved.kind().equals(Manifest.AUTOMATIC) && !passedOver(saved, damaged)) {
        place =
            saved.tables().isEmpty()
                ? ++empties + seen.getOrDefault(true, 0)
                : seen.merge(saved.allTables(), 1, Integer::sum);
      }
      if (place > keep && saved.sequence() > sparedSequence && !bases.contains(saved.id())) {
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
    Path mark = root.resolve(saved.name()).resolve(PASSED_OVER);
    if (damaged.contains(saved.id()) && Files.notExists(mark)) {
      try {
        Files.createFile(mark);
      } catch (IOException e) {
        throw FileFaults.cannot("create", mark, e);
      }
    }
    return !Files.notExists(mark);
  }

  /** Hides it first, so that a crash cannot leave half a checkpoint. */
  private void remove(String name) {
    Path hidden = root.resolve(PARTIAL + "removing-" + name);
    Folders.remove(hidden);
    try {
      Files.move(root.resolve(name), hidden, StandardCopyOption.ATOMIC_MOVE);
    } catch (IOException e) {
      throw FileFaults.cannot("remove", root.resolve(name), e);
    }
    Folders.remove(hidden);
  }

  @Override
  public void discard(long attempt) {
    Folders.remove(partial(attempt));
  }

  @Override
  public synchronized void discardAttempts() {
    Folders.children(root, PARTIAL + "*").forEach(Folders::remove);
  }
}
