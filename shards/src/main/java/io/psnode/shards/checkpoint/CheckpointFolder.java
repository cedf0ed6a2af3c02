package io.psnode.shards.checkpoint;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The folder that the servers share: one subfolder for each checkpoint. A checkpoint is written
 * under a hidden name and renamed once all of it is on disk. Failures are refusals that name a
 * file.
 */
public final class CheckpointFolder {
  private static final String MANIFEST = "manifest.json";
  private static final String PARTIAL = ".partial-";
  private static final String PASSED_OVER = "passed-over";

  /** A name is a folder's name on any system, and never a path. */
  private static final Pattern NAME =
      Pattern.compile("[A-Za-z0-9]([A-Za-z0-9._-]{0,98}[A-Za-z0-9])?");

  private record Versioned(Manifest.@Nullable Versions versions) {}

  /**
   * What the folder holds.
   *
   * @param readable oldest first
   * @param unreadable what is wrong with each of the others
   */
  public record Listing(List<Manifest> readable, List<Refusal> unreadable) {
    /** Those that a new cluster would try, newest first. */
    public List<Manifest> resumable() {
      requireNoTransientFault();
      return readable.stream().filter(Manifest::resumable).sorted(OLDEST_FIRST.reversed()).toList();
    }

    /** The newest of those, leaving out the ones with these ids. */
    public Manifest latest(List<Long> damaged) {
      return resumable().stream()
          .filter(saved -> !damaged.contains(saved.id()))
          .findFirst()
          .orElseThrow(
              () ->
                  ErrorCode.NOT_FOUND.refusal("there is no checkpoint of all tables" + describe()));
    }

    /**
     * Throws any fault other than damage, since a manifest that is unreadable for the moment may be
     * the one looked for.
     */
    private void requireNoTransientFault() {
      for (Refusal fault : unreadable) {
        if (!fault.isDamage()) {
          throw fault;
        }
      }
    }

    /** The folder of an increment's base, which may have been renamed or copied. */
    private String nameOf(Manifest.Base base) {
      List<String> names =
          readable.stream().filter(saved -> saved.id() == base.id()).map(Manifest::name).toList();
      return names.isEmpty() || names.contains(base.name()) ? base.name() : names.get(0);
    }

    String describe() {
      List<String> names = readable.stream().map(Manifest::name).toList();
      return (names.isEmpty()
              ? ""
              : "; the newest are " + names.subList(Math.max(0, names.size() - 10), names.size()))
          + (unreadable.isEmpty() ? "" : "; " + unreadable.get(0).getMessage());
    }
  }

  private static final Comparator<Manifest> OLDEST_FIRST =
      Comparator.comparingLong(Manifest::sequence).thenComparingLong(Manifest::createdMillis);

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

  public boolean exists(String name) {
    return Files.exists(root.resolve(checkName(name)));
  }

  public Listing list() {
    List<Manifest> readable = new ArrayList<>();
    List<Refusal> unreadable = new ArrayList<>();
    for (Path child : children(root, "*")) {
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
    readable.sort(OLDEST_FIRST);
    return new Listing(readable, unreadable);
  }

  /** Users keep other things beside checkpoints, such as exports, which have a manifest too. */
  private static boolean isCheckpoint(Path folder) {
    return !children(folder, "{shard-*.rows," + MANIFEST + ".crc32c}").isEmpty();
  }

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

  /** Follows a checkpoint back to a full one, and checks that every file is there in full. */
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
    return new Chain(root, links);
  }

  /** Tries the name first, as that spares reading every manifest. */
  private @Nullable Manifest find(Manifest.Base base) {
    if (isCheckpoint(root.resolve(checkName(base.name())))) {
      Manifest named = readManifest(base.name());
      if (named.id() == base.id()) {
        return named;
      }
    }
    Listing listing = list();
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
  public Path partial(long attempt) {
    return root.resolve(PARTIAL + Long.toHexString(attempt));
  }

  /**
   * Where a rescue checkpoint is written. It has its own prefix, so that the cluster that downed
   * this node does not delete it as a leftover.
   */
  public Path partialRescue(long attempt) {
    return root.resolve(".rescue-" + Long.toHexString(attempt));
  }

  public void create(Path partial) {
    try {
      Files.createDirectories(partial);
    } catch (IOException e) {
      throw FileFaults.cannot("create", partial, e);
    }
  }

  /** Gathers what each shard's writer left for the manifest. */
  public List<Manifest.Part> collectParts(Path partial, int shardCount) {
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

  /** Makes a finished checkpoint visible, in one step that survives a power cut. */
  public synchronized void publish(Path partial, Manifest manifest) {
    Manifest.Base base = manifest.base();
    if (base != null && !exists(base.name())) {
      throw ErrorCode.RETRY.refusal("its base, " + base.name() + ", was deleted meanwhile");
    }
    try {
      JsonFiles.writeDurably(partial.resolve(MANIFEST), manifest);
      syncEntries(partial);
      Files.move(partial, root.resolve(manifest.name()), StandardCopyOption.ATOMIC_MOVE);
      syncEntries(root);
    } catch (IOException e) {
      throw FileFaults.cannot("publish", root.resolve(manifest.name()), e);
    }
  }

  private static void syncEntries(Path folder) throws IOException {
    // Windows cannot open a folder, and journals its entries anyway.
    if (folder.getFileSystem().supportedFileAttributeViews().contains("posix")) {
      try (FileChannel channel = FileChannel.open(folder)) {
        channel.force(true);
      }
    }
  }

  /** Removes a checkpoint if it is there, unless another builds on it. */
  public synchronized void delete(String name) {
    Listing listing = list();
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

  /**
   * Removes automatic checkpoints but for the newest {@code keep} and their bases. Those of picked
   * tables, or of none, cannot push out one of a whole model. Those with the {@code damaged} ids
   * are neither counted nor removed, now or by a later cluster.
   */
  public synchronized void prune(int keep, List<Long> damaged) {
    Listing listing = list();
    long sparedSequence = highestPossibleBase(listing);
    Map<Boolean, Integer> seen = new HashMap<>();
    int empties = 0;
    Set<Long> bases = new HashSet<>();
    for (Manifest saved : listing.readable().stream().sorted(OLDEST_FIRST.reversed()).toList()) {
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
  private long highestPossibleBase(Listing listing) {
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
    discard(hidden);
    try {
      Files.move(root.resolve(name), hidden, StandardCopyOption.ATOMIC_MOVE);
    } catch (IOException e) {
      throw FileFaults.cannot("remove", root.resolve(name), e);
    }
    discard(hidden);
  }

  /** Removes what earlier attempts left. */
  public synchronized void discardPartials() {
    children(root, PARTIAL + "*").forEach(this::discard);
  }

  /** Removes what it can; the next save tries again. */
  public void discard(Path partial) {
    try (Stream<Path> files = Files.walk(partial)) {
      for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
        Files.deleteIfExists(file);
      }
    } catch (IOException | UncheckedIOException ignored) {
      // It is gone already, or a server that has not heard of the failure is still writing to it.
    }
  }

  private static List<Path> children(Path folder, String glob) {
    List<Path> children = new ArrayList<>();
    // Both tests also say no when the disk fails; opening it tells that from an absent folder.
    if (Files.isDirectory(folder) || !Files.exists(folder)) {
      try (DirectoryStream<Path> entries = Files.newDirectoryStream(folder, glob)) {
        entries.forEach(children::add);
      } catch (NoSuchFileException | NotDirectoryException absent) {
        return List.of();
      } catch (DirectoryIteratorException e) {
        throw FileFaults.cannot("list", folder, new IOException(e.getMessage(), e));
      } catch (IOException e) {
        throw FileFaults.cannot("list", folder, e);
      }
    }
    return children;
  }
}
