package io.psnode.shards.shard;

import com.google.gson.Gson;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.store.OverflowedRows;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * A shard's answer to one request: success, a refusal, or a push that was discarded as stale.
 *
 * @param refusal null when the request succeeded
 * @param discarded the push was too stale for its group, and was left out on purpose
 * @param message why it was refused; or, after a success, the rows that it would have overflowed
 */
public record ShardResult(@Nullable ErrorCode refusal, boolean discarded, String message) {
  public static final ShardResult DONE = new ShardResult(null, false, "");
  static final ShardResult DISCARDED = new ShardResult(null, true, "");

  private static final int MAX_MESSAGE_CHARS = 600;

  public static ShardResult refused(ErrorCode code, String message) {
    boolean fits = message.length() <= MAX_MESSAGE_CHARS;
    return new ShardResult(
        code, false, fits ? message : message.substring(0, MAX_MESSAGE_CHARS) + "...");
  }

  public static ShardResult refused(Refusal refusal) {
    return refused(refusal.code(), refusal.getMessage());
  }

  /** A write that was applied, except to these rows if there are any. */
  static ShardResult done(OverflowedRows overflowed) {
    return overflowed.isEmpty()
        ? DONE
        : new ShardResult(null, false, new Gson().toJson(overflowed));
  }

  public boolean overflowed() {
    return refusal == null && !message.isEmpty();
  }

  boolean applied() {
    return refusal == null && !discarded;
  }

  void writeTo(DataOutput out) throws IOException {
    out.writeByte(refusal == null ? 0 : refusal.number());
    out.writeBoolean(discarded);
    out.writeUTF(message);
  }

  static ShardResult readFrom(DataInput in) throws IOException {
    int code = in.readUnsignedByte();
    return new ShardResult(
        code == 0 ? null : ErrorCode.ofNumber(code), in.readBoolean(), in.readUTF());
  }

  /** For a request that a bug broke off. Its outcome is unknown, and clients do not resend it. */
  public static ShardResult failed(RuntimeException bug) {
    return refused(ErrorCode.FAILED, "the server failed: " + bug);
  }
}
