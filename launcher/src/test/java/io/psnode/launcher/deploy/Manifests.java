package io.psnode.launcher.deploy;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.introspect.Annotated;
import com.fasterxml.jackson.databind.introspect.JacksonAnnotationIntrospector;
import io.fabric8.kubernetes.api.model.KubernetesResource;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import org.yaml.snakeyaml.Yaml;

/** Kubernetes objects in the types of its API, so an unknown field fails the reading. */
record Manifests(List<KubernetesResource> objects) {
  /** The model's classes would otherwise keep unknown fields in a map. */
  private static final ObjectMapper STRICT =
      new ObjectMapper()
          .setAnnotationIntrospector(
              new JacksonAnnotationIntrospector() {
                @Override
                public Boolean hasAnySetter(Annotated member) {
                  return false;
                }
              });

  static String text() throws IOException {
    return Files.readString(Deployment.CONFIG.resolve("kubernetes/ps-node.yaml"));
  }

  static Manifests read() throws IOException {
    return of(text());
  }

  static Manifests of(String yaml) {
    List<KubernetesResource> objects = new ArrayList<>();
    for (Object document : new Yaml().loadAll(yaml)) {
      objects.add(STRICT.convertValue(document, KubernetesResource.class));
    }
    return new Manifests(objects);
  }

  <T> T only(Class<T> kind) {
    return objects.stream().filter(kind::isInstance).map(kind::cast).findFirst().orElseThrow();
  }
}
