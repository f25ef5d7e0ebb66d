/* The instance, the state and the vocabulary of barrier.pml. */

/* An instance sets these with -D. LIST1 to LIST3 are the pool lists of the
   generations, as sets of pods, one bit each. */
#ifndef PODS
#define PODS 2
#endif
#ifndef FAULTS
#define FAULTS 2
#endif
#ifndef GENERATIONS
#define GENERATIONS 2
#endif
#ifndef LIST1
#define LIST1 (BIT(PODS) - 1)
#endif
#ifndef LIST2
#define LIST2 LIST1
#endif
#ifndef LIST3
#define LIST3 LIST2
#endif
#ifndef FATAL       /* the generation whose MinIO keeps exiting */
#define FATAL 9
#endif
#ifndef ROLLS       /* how often the operator replaces a pod */
#define ROLLS 0
#endif
#ifndef LOSE_RECORD
#define LOSE_RECORD 0
#endif
#ifndef UPLOADS     /* whether a late upload may land on a pool that is to leave */
#define UPLOADS 0
#endif
#ifndef ROLL_BACK
#define ROLL_BACK 0
#endif

/* -DDROP=NAME drops one of these parts of the rules. */
#define NO_START_IN_ROUND 1
#define FIRST_READ        2
#define SAVE              3
#define FENCE             4
#define FROM_RECORD       5
#define ABSENT_AFTER_OPEN 6
#define COMMITS_NOTHING   7
#define VOTE_NAMES_UID    8
#define FORMER            9
#define REVERT            10
#define SAME_POOLS        11
#define HOLD              12
#define OLD_MEMBERS       13
#define KEEP_VERIFIED     14
#define SEARCH_AFTER_STOP 15
#ifndef DROP
#define DROP 0
#endif
#define KEEPS(rule) (DROP != rule)

#define BIT(x) (1 << (x))
#define IN(x, set) ((set) & BIT(x))
#define LIST(g) ((g) == 1 -> LIST1 : ((g) == 2 -> LIST2 : ((g) == 3 -> LIST3 : 0)))
#if PODS == 2
#define ALL(P) (P(0) && P(1))
#else
#define ALL(P) (P(0) && P(1) && P(2))
#endif

/* Every version of the record, as far as it tells a pod what to run. A target
   means that a round is open. Running out of versions is an error. */
typedef Version { unsigned uid : 2; unsigned committed : 2; unsigned target : 2; unsigned round : 4 }
Version record[16];
byte latest = 1;
#define COMMITTED record[latest].committed
#define TARGET    record[latest].target
#define ROUND     record[latest].round

/* The rest of the current record. */
byte recordUID, rounds, proposed = 1, verified = 1, failed, former, leftOut;
bool hold;
#define MISSING   1
#define PODS_READ 2
byte lost;
#define IN_ROUND       (!lost && TARGET)
#define BETWEEN_ROUNDS (!lost && !TARGET)
#define ON_TRIAL       (BETWEEN_ROUNDS && COMMITTED && COMMITTED != verified)

/* Record.Pending, Record.Members and Record.Named. Without FROM_RECORD, the
   proposal is the newest generation that pod 0 has had in its Secret. */
#define NEWEST(set) (IN(3, set) -> 3 : (IN(2, set) -> 2 : 1))
#define PROPOSAL    (KEEPS(FROM_RECORD) -> proposed : NEWEST(staged[0]))
#define MAY_REVERT  (KEEPS(REVERT) && failed && failed == COMMITTED && verified && verified != COMMITTED && \
                     (LIST(verified) == LIST(COMMITTED) || !KEEPS(SAME_POOLS)))
#define PENDING     (PROPOSAL != COMMITTED && PROPOSAL != failed -> PROPOSAL : (MAY_REVERT -> verified : 0))
#define MEMBERS(g)  (LIST(g) | former | (KEEPS(OLD_MEMBERS) -> LIST(COMMITTED) : 0))
#define NAMED       (BIT(COMMITTED) | BIT(TARGET) | BIT(proposed) | BIT(edited) | (KEEPS(KEEP_VERIFIED) -> BIT(verified) : 0))

/* The cluster. secret and staged are sets of generations, votes of rounds. */
byte pods = LIST1, wanted = LIST1, secret = BIT(1), faults;
byte saved[PODS], staged[PODS], running[PODS], starting[PODS], stray[PODS];
short votes[PODS];
/* The pods whose drives hold an object, and those that have searched them in vain. */
byte holding, searched;
#define PROVEN(i) (!UPLOADS || IN(i, LIST(SAVED.target)) || (KEEPS(SEARCH_AFTER_STOP) -> !IN(i, holding) : IN(i, searched)))
#define MAY_FAIL  (faults < FAULTS)
#define EXISTS(i) IN(i, pods)
#define SAVED     record[saved[i]]
#define IDLE(i)   (!running[i] && !starting[i])

/* The leader. */
byte opening, absent;
#define APPLIED(i)         (!IN(i, pods & MEMBERS(PENDING)) || IN(PENDING, staged[i]))
#define VOTED(i)           (!IN(i, MEMBERS(TARGET)) || IN(ROUND, votes[i]) || IN(i, absent))
#define RUNS_COMMITTED(i)  (running[i] == (IN(i, LIST(COMMITTED)) -> COMMITTED : 0))
#define MAY_LEAVE_OUT(set) (!(set) || (COMMITTED -> LIST(COMMITTED) == LIST(PENDING) : !((set) & LIST(PENDING))))

/* The operator. */
#define DECIDED 1
#define DELETED 2
byte edited = 1, keep, rolls, replacing;

/* The invariants are variables so that a counterexample names the one it breaks. */
hidden byte oneGeneration, onlyWhatIsProposed, poolsAreNeverUndone, oneDisruption;
hidden byte bootsFromTheRecord, converges, fatalIsUndone, dataStays;
#define CHECK(invariant, holds) invariant = ((holds) -> 1 : 0); assert(invariant)

hidden byte newLeftOut, newCommitted, newTarget, launched;
byte each;

/* Any write to the record makes the leader's compare-and-swap fail. */
inline touch() {
  leftOut = (opening -> 0 : leftOut);
  opening = 0
}

inline write(toCommit, toOpen) {
  newCommitted = toCommit; newTarget = toOpen;
  latest++;
  record[latest].uid = recordUID;
  record[latest].committed = newCommitted;
  record[latest].target = newTarget;
  record[latest].round = (newTarget -> rounds : 0);
  opening = 0; leftOut = 0; absent = 0;
  /* Votes that name a round for ever can count for no other, so forget them. */
  for (each : 0 .. PODS - 1) { votes[each] = (KEEPS(VOTE_NAMES_UID) -> 0 : votes[each]) }
  each = 0
}

#define AGREES(j) (!running[j] || running[j] == launched)
inline launch(i, command) {
  launched = (running[i] -> running[i] : command);
  command = 0;
  running[i] = launched;
  CHECK(oneGeneration, ALL(AGREES))
}

inline remove(i) {
  pods = pods & ~BIT(i);
  saved[i] = 0; staged[i] = 0; running[i] = 0; starting[i] = 0; stray[i] = 0
}
