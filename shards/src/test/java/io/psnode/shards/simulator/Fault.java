package io.psnode.shards.simulator;

/** What the simulator does to a cluster. A run counts a fault only when it has really struck. */
enum Fault {
  CRASH,
  RESTART,
  FREEZE,
  PARTITION,
  ONE_WAY_CUT,
  LOST_ANSWERS,
  LOST_MESSAGE,
  LATE_MESSAGE,
  REPEATED_MESSAGE,
  ECHO_OF_AN_OLD_MESSAGE,
  FALSE_SUSPICION,
  SECOND_COORDINATOR,
  FULL_MEMORY,
  JOIN,
  LEAVE
}
