package io.psnode.shards.storage;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.NoSuchFileException;
import java.util.List;
import java.util.NavigableMap;

/** One client's view of an object store on the heap. A test can step in before each request. */
public record MemoryLocation(
    NavigableMap<String, byte[]> objects, boolean conditional, Hook hook, String key)
    implements Location {
  public interface Hook {
    void beforeRequest() throws IOException;

    default void beforeCreating(String key) throws IOException {}
  }

  @Override
  public Location resolve(String name) {
    return new MemoryLocation(objects, conditional, hook, key + "/" + name);
  }

  private List<String> keysBelow() {
    return objects.keySet().stream().filter(each -> each.startsWith(key + "/")).toList();
  }

  @Override
  public List<String> list() throws IOException {
    hook.beforeRequest();
    return keysBelow().stream()
        .map(each -> each.substring(key.length() + 1).split("/", -1)[0])
        .distinct()
        .toList();
  }

  @Override
  public byte[] read() throws IOException {
    hook.beforeRequest();
    byte[] content = objects.get(key);
    if (content == null) {
      throw new NoSuchFileException(key);
    }
    return content;
  }

  @Override
  public long size() throws IOException {
    return read().length;
  }

  @Override
  public void createFolder() {}

  @Override
  public Output create() {
    ByteArrayOutputStream content = new ByteArrayOutputStream();
    return new Output() {
      @Override
      public void write(ByteBuffer bytes) {
        while (bytes.hasRemaining()) {
          content.write(bytes.get());
        }
      }

      @Override
      public void finish() throws IOException {
        hook.beforeRequest();
        hook.beforeCreating(key);
        if (conditional && objects.containsKey(key)) {
          throw new FileAlreadyExistsException(key);
        }
        objects.put(key, content.toByteArray());
      }

      @Override
      public void close() {}
    };
  }

  @Override
  public Input open() {
    throw new UnsupportedOperationException("these tests read whole files");
  }

  @Override
  public void delete() throws IOException {
    hook.beforeRequest();
    objects.remove(key);
  }

  @Override
  public void deleteFolder() throws IOException {
    hook.beforeRequest();
    for (String each : keysBelow()) {
      hook.beforeRequest();
      objects.remove(each);
    }
  }

  @Override
  public boolean canRename() {
    return false;
  }

  @Override
  public void renameTo(Location target) {
    throw new UnsupportedOperationException();
  }

  @Override
  public String toString() {
    return key;
  }
}
