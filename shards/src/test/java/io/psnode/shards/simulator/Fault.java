package io.psnode.shards.simulator;

/** What the simulator does to a cluster. A run counts a fault only when it has really struck. */
enum Fault {
  CRASH,
  RESTART,
  FREEZE,
  PARTITION,
  ONE_WAY_CUT,
  TRAINER_DEATH,
  LOST_ANSWERS,
  LOST_MESSAGE,
  LATE_MESSAGE,
  REPEATED_MESSAGE,
  ECHO_OF_AN_OLD_MESSAGE,
  FALSE_SUSPICION,
  SECOND_COORDINATOR,
  FULL_MEMORY,
  JOIN,
  LEAVE,
  CRASH_IN_A_DISK_CALL,
  POWER_CUT,
  OUTAGE_OF_EVERYTHING,
  STOP_OF_EVERYTHING,
  FULL_DISK,
  HUNG_DISK,
  FAILED_SYNC,
  FLIPPED_BIT,
  LOST_DISK
}
