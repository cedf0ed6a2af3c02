package io.psnode.transport;

/** Offsets and constants of ROWS and ROWS_REPLY frames, from the start of the frame or part. */
public final class RowsFrame {
  // The request.
  public static final int LAYOUT_VERSION = 16;
  public static final int CLIENT = 24;
  public static final int FLOOR = 32;
  public static final int PART_COUNT = 40;
  public static final int AGE_MILLIS = 44;
  public static final int GROUP = 48;
  public static final int RANK = 52;
  public static final int MEMBER = 56;
  public static final int WAIT_MILLIS = 64;
  public static final int RESERVED = 68;
  public static final int FIRST_PART = 72;

  public static final int MAX_PARTS = 4_096;

  // A part. Its sections follow its header.
  public static final int PART_BYTES = 0;
  public static final int PART_SHARD = 4;
  public static final int PART_KIND = 6;
  public static final int PART_FLAGS = 7;
  public static final int PART_EPOCH = 8;
  public static final int PART_PIECE = 12;
  public static final int PART_NUMBER = 16;
  public static final int PART_HEADER_BYTES = 24;

  // Kinds of part.
  public static final int READ = 1;
  public static final int WRITE = 2;
  public static final int STEP = 3;

  /** The flag of a STEP part that ends its rank's step at its shard. */
  public static final int LAST_PIECE = 1;

  // The reply. Statuses come first, then the data of READ parts, then messages.
  public static final int REPLY_LAYOUT_VERSION = 16;
  public static final int REPLY_PART_COUNT = 24;
  public static final int REPLY_RESERVED = 28;
  public static final int FIRST_STATUS = 32;

  // A status.
  public static final int STATUS_CODE = 0;
  public static final int STATUS_FLAGS = 2;
  public static final int STATUS_MESSAGE_BYTES = 4;
  public static final int STATUS_VALUE = 8;
  public static final int STATUS_BYTES = 16;

  public static final int OK = 0;

  /** The flag of an OK status whose gradients were too stale for their group, and not applied. */
  public static final int DISCARDED = 1;

  /** The write left some rows as they were, and the part's message lists them. */
  public static final int OVERFLOWED = 2;

  public static final int MAX_MESSAGE_BYTES = 2_048;

  private RowsFrame() {}
}
