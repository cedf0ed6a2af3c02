package io.psnode.transport;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import java.util.List;
import org.junit.jupiter.api.Test;

class JsonTest {
  @Test
  void tablesSurviveARoundTrip() {
    TableDef dense = TableDef.of(TableSpec.dense("w", 3, 4).seed(Long.MIN_VALUE));
    Calls.Tables tables = new Calls.Tables(7, List.of(dense));

    assertThat(Json.read(Calls.Tables.class, Json.write(tables))).isEqualTo(tables);
    assertThat(new String(Json.write(dense), UTF_8)).contains("\"life_cycle\"", "\"when_full\"");
  }

  @Test
  void unknownFieldsAreIgnoredAndAbsentNumbersAreZero() {
    byte[] json = "{\"later\": [1, {}], \"ended\": true}".getBytes(UTF_8);

    assertThat(Json.read(GroupCalls.Taken.class, json)).isEqualTo(new GroupCalls.Taken(0, true));
    assertThat(new String(Json.write(new Calls.None()), UTF_8)).isEqualTo("{}");
    assertThat(Json.read(Calls.None.class, json)).isNotNull();
  }

  @Test
  void brokenJsonIsARefusal() {
    assertThatThrownBy(() -> Json.read(Calls.Name.class, "{\"name\"".getBytes(UTF_8)))
        .isInstanceOf(Refusal.class);
    assertThatThrownBy(() -> Json.read(Calls.Name.class, "{}".getBytes(UTF_8)))
        .hasMessageContaining("name is missing");
  }
}
