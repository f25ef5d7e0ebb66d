#!/usr/bin/env bash
# Searches every state of some small instances of barrier.pml, and checks that
# dropping any one rule breaks the invariant that it is there for.
#
#   check.sh                          all the checks below
#   check.sh PODS=3 FAULTS=2 ...      one instance; prints its counterexample, if any
set -euo pipefail
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp "$(dirname "$0")"/*.pml "$work"
cd "$work"

# search OPTIMISATION SETTING... leaves Spin's report in the file "report".
search() {
  local optimisation=$1; shift
  rm -f ./*.trail
  spin "${@/#/-D}" -a barrier.pml
  cc "$optimisation" -w -DSAFETY -DNOREDUCE -DMEMLIM=4096 -o pan pan.c
  ./pan -m10000 -w22 -n >report || true
}

fail() { cat report; echo "FAILED: $*" >&2; exit 1; }

holds() {
  search -O1 "$@"
  if [ -e barrier.pml.trail ]; then spin "${@/#/-D}" -t -p barrier.pml; fi
  grep -q 'errors: 0$' report || fail "an invariant is broken with $*"
  ! grep -qiE 'not completed|too small|MEMLIM|out of memory' report || fail "the search is incomplete with $*"
  printf 'holds in %9d states   %s\n' "$(awk '/states, stored/ { print $1 }' report)" "$*"
}

breaks() {
  local invariant=$1; shift
  search -O0 "$@"
  grep -q "assertion violated $invariant " report || fail "$invariant is not broken with $*"
  printf 'breaks %-20s %s\n' "$invariant" "$*"
}

if (($#)); then
  holds "$@"
  exit
fi

add=(LIST1=1 LIST2=3)
remove=(LIST1=3 LIST2=2)

holds PODS=3 FAULTS=3
holds GENERATIONS=3 FATAL=2
holds ROLLS=1 FATAL=2 LOSE_RECORD=1
holds LOSE_RECORD=1 FATAL=2 "${add[@]}"
holds LOSE_RECORD=1 FAULTS=3 "${remove[@]}"
holds UPLOADS=1 "${remove[@]}"
holds PODS=3 GENERATIONS=3 LIST1=3 LIST2=7 LIST3=4

# Rule 1
breaks oneGeneration DROP=NO_START_IN_ROUND
breaks oneGeneration DROP=FIRST_READ
breaks oneGeneration DROP=SAVE
breaks oneGeneration DROP=FENCE
# Rule 2
breaks onlyWhatIsProposed DROP=FROM_RECORD
# Rule 3
breaks oneGeneration DROP=ABSENT_AFTER_OPEN
# Rule 4
breaks oneGeneration DROP=COMMITS_NOTHING LOSE_RECORD=1
breaks oneGeneration DROP=VOTE_NAMES_UID LOSE_RECORD=1
breaks oneGeneration DROP=FORMER LOSE_RECORD=1 "${remove[@]}"
# Rule 5
breaks fatalIsUndone DROP=REVERT FATAL=2
breaks poolsAreNeverUndone DROP=SAME_POOLS FATAL=2 "${add[@]}"
breaks bootsFromTheRecord DROP=KEEP_VERIFIED FATAL=2 FAULTS=0
# Rule 6
breaks oneDisruption DROP=HOLD ROLLS=1
# Rule 10
breaks dataStays DROP=SEARCH_AFTER_STOP UPLOADS=1 "${remove[@]}"
# The pods of the old pool list vote too.
breaks oneGeneration DROP=OLD_MEMBERS "${remove[@]}"
# A known limit, with every rule kept.
breaks oneGeneration ROLL_BACK=1
