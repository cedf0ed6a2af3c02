package io.psnode.shards.state;

import com.google.gson.Gson;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Keeps records among the notes of a {@link ClusterState}, as JSON, so they can gain fields. */
public final class Notes {
  private static final Gson GSON = new Gson();

  private Notes() {}

  public static <T> @Nullable T read(Map<String, String> notes, String name, Class<T> type) {
    String json = notes.get(name);
    return json == null ? null : GSON.fromJson(json, type);
  }

  public static void write(ClusterState.Draft draft, String name, Object value) {
    draft.notes.put(name, GSON.toJson(value));
  }
}
