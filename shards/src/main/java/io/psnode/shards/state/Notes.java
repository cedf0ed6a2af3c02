package io.psnode.shards.state;

import com.google.gson.Gson;
import io.psnode.api.internal.Namespaces;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Keeps records among the notes of a {@link ClusterState}, as JSON, so they can gain fields. */
public final class Notes {
  private static final Gson GSON = new Gson();

  private static final String IN = "@";

  private Notes() {}

  public static <T> @Nullable T read(Map<String, String> notes, String name, Class<T> type) {
    String json = notes.get(name);
    return json == null ? null : GSON.fromJson(json, type);
  }

  public static void write(ClusterState.Draft draft, String name, Object value) {
    draft.notes.put(name, GSON.toJson(value));
  }

  /** The name under which a namespace keeps its own note of a kind. */
  public static String nameIn(String namespace, String name) {
    return namespace.equals(Namespaces.DEFAULT) ? name : name + IN + namespace;
  }

  /** False for the default namespace's. */
  public static boolean isOfANamespace(String name) {
    return name.contains(IN);
  }

  /** The namespaces that have a note of this kind. */
  public static Stream<String> namespacesWith(Map<String, String> notes, String name) {
    return notes.keySet().stream()
        .filter(key -> key.equals(name) || key.startsWith(name + IN))
        .map(key -> key.equals(name) ? Namespaces.DEFAULT : key.substring((name + IN).length()));
  }
}
