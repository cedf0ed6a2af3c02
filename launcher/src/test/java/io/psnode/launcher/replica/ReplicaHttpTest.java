package io.psnode.launcher.replica;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.launcher.cli.Program;
import io.psnode.testkit.TestCluster;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ReplicaHttpTest {
  private static final String ITEMS = "/api/tables/shop%2Fitems+1/";

  private static TestCluster cluster;
  private static TestReplica replica;

  @BeforeAll
  static void start() {
    cluster = TestCluster.builder().shards(1).build().start();
    try (PsClient ps = cluster.connect()) {
      ps.table(TableSpec.sparse("shop/items+1", 2))
          .assign(new long[] {7, Long.MAX_VALUE, -1}, new float[] {1, 0, 3, 4, 0, -2});
      ps.table(TableSpec.sparse("wide", 1_024));
      ps.tensor(TableSpec.dense("layer", 4));
    }
    replica = TestReplica.start("--seeds=" + cluster.seeds()).awaitReady();
  }

  @AfterAll
  static void stop() {
    replica.close();
    cluster.close();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          lookup  | {"ids": [7, "9223372036854775807", 8]} | {"rows":[[1.0,0.0],[3.0,4.0],[0.0,0.0]],"found":[true,true,false]}
          lookup  | {"ids": [9223372036854775807, 18446744073709551615]} | {"rows":[[3.0,4.0],[0.0,-2.0]],"found":[true,true]}
          lookup?namespace=default | {"ids": []} | {"rows":[],"found":[]}
          nearest | {"vector": [2, 0], "k": 2} | {"ids":["9223372036854775807","7"],"scores":[6.0,2.0]}
          nearest | {"id": "7", "metric": "cosine"} | {"ids":["7","9223372036854775807","-1"],"scores":[1.0,0.6,0.0]}
          """)
  void answers(String route, String body, String answer) throws Exception {
    assertThat(replica.post(ITEMS + route, body).body()).isEqualTo(answer);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          lookup  | ''                                      | body
          lookup  | [7]                                     | body
          lookup  | {"ids": [7]} x                          | body
          lookup  | {"idz": [7]}                            | body has the unknown field 'idz'
          lookup  | {}                                      | ids
          lookup  | {"ids": 7}                              | ids
          lookup  | {"ids": [7,                             | ids
          lookup  | {"ids": [7.5]}                          | ids
          lookup  | {"ids": [null]}                         | ids
          lookup  | {"ids": [[7]]}                          | ids
          lookup  | {"ids": ["seven"]}                      | ids
          lookup  | {"ids": [18446744073709551616]}         | ids
          lookup  | {"ids": [-9223372036854775809]}         | ids
          lookup  | {"ids": [1], "ids": [2]}                | ids
          nearest | {"k": 1}                                | vector or id
          nearest | {"id": 7, "vector": [1, 0]}             | vector or id
          nearest | {"vector": [1]}                         | vector has 1
          nearest | {"vector": [1, NaN]}                    | vector
          nearest | {"vector": [1, "NaN"]}                  | vector
          nearest | {"vector": [1, 1e39]}                   | vector
          nearest | {"vector": [3e38, 3e38]}                | vector
          nearest | {"vector": [0, 0], "metric": "cosine"}  | vector
          nearest | {"id": 7, "k": 0}                       | k
          nearest | {"id": 7, "k": 10001}                   | k
          nearest | {"id": 7, "k": 1.5}                     | k
          nearest | {"id": 7, "metric": "l2"}               | metric
          """)
  void aBadRequestGetsA400ThatNamesTheField(String route, String body, String field)
      throws Exception {
    HttpResponse<String> answer = replica.post(ITEMS + route, body);

    assertThat(answer.statusCode()).isEqualTo(400);
    assertThat(answer.body()).startsWith("{\"error\":\"" + field);
  }

  private static String ids(int count) {
    return "{\"ids\":" + Collections.nCopies(count, 1) + "}";
  }

  @Test
  void keepsTheLimitsThatItsDescriptionStates() throws Exception {
    JsonObject api =
        JsonParser.parseString(replica.get("/api/openapi.json").body()).getAsJsonObject();
    int maxIds = property(api, "Lookup", "ids").get("maxItems").getAsInt();
    int maxK = property(api, "Search", "k").get("maximum").getAsInt();

    assertThat(replica.post(ITEMS + "lookup", ids(maxIds)).statusCode()).isEqualTo(200);
    assertThat(replica.post(ITEMS + "lookup", ids(maxIds + 1)).statusCode()).isEqualTo(400);
    assertThat(replica.post(ITEMS + "nearest", "{\"id\":7,\"k\":" + maxK + "}").statusCode())
        .isEqualTo(200);
    assertThat(replica.post("/api/tables/wide/lookup", ids(257)).body()).contains("limit is 256");
    assertThat(replica.post(ITEMS + "lookup", " ".repeat(262_145)).statusCode()).isEqualTo(413);
  }

  private static JsonObject property(JsonObject api, String schema, String name) {
    JsonObject at = api;
    for (String step : new String[] {"components", "schemas", schema, "properties", name}) {
      at = at.getAsJsonObject(step);
    }
    return at;
  }

  @Test
  void servesTheMetricsThatTheManualListsAndTheAlertsUse() throws Exception {
    String scrape = replica.get("/metrics").body();

    assertThat(namesIn(Files.readString(Path.of("../docs/reference/replicas.md"))))
        .hasSameElementsAs(namesIn(scrape));
    assertThat(namesIn(Files.readString(Path.of("../config/prometheus/alerts.yml"))))
        .isNotEmpty()
        .isSubsetOf(namesIn(scrape));
    assertThat(Program.find("promtool").runOn(scrape, "check", "metrics").orFail()).isEmpty();
  }

  private static List<String> namesIn(String text) {
    return Pattern.compile("psnode_replica_\\w+")
        .matcher(text)
        .results()
        .map(MatchResult::group)
        .toList();
  }

  @Test
  void saysWhatItDoesNotHave() throws Exception {
    assertThat(replica.post("/api/tables/none/lookup", ids(1)).statusCode()).isEqualTo(404);
    assertThat(replica.post(ITEMS + "lookup?namespace=x", ids(1)).statusCode()).isEqualTo(404);
    assertThat(replica.post(ITEMS + "nearest", "{\"id\":8}").statusCode()).isEqualTo(404);
    assertThat(replica.post("/api/tables/layer/lookup", ids(1)).body()).contains("dense tensor");
    assertThat(replica.get(ITEMS + "lookup").statusCode()).isEqualTo(405);
    try (TestReplica loading = TestReplica.start("--seeds=" + cluster.seeds(), "--tables=later")) {
      assertThat(loading.get("/health/ready").statusCode()).isEqualTo(503);
      assertThat(loading.post("/api/tables/later/lookup", ids(1)).statusCode()).isEqualTo(503);
    }
  }
}
