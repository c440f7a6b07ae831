# Runs groups of tests, possibly side by side, and adds up their [PASS], [FAIL] and [SKIP] lines.
# shellcheck shell=bash

logs=build/test-logs

clear_logs() {
	rm -rf "$logs"
	mkdir -p "$logs"
}

results_in() {
	grep -ahvE '^\[RUN \]|^\[====\] Running|Test is disabled' "$@" || true
}

# step NAME COMMAND...: prints the command's output in one piece once it has ended.
step() {
	local name=$1 log=$logs/$1.log began=$SECONDS
	shift
	"$@" >"$log" 2>&1 || grep -aq '^\[FAIL\]' "$log" || echo "[FAIL] $name" >>"$log"
	printf '== %s, %d s\n%s\n' "$name" $((SECONDS - began)) "$(results_in "$log")"
}

count_of() {
	results_in "$logs"/*.log | grep -ac "^\[$1\]" || true
}

# Repeats the failures with their messages, prints the totals, and fails if a test did.
tally() {
	grep -ahE '^\[(FAIL|----)\]' "$logs"/*.log | grep -av '^\[----\] Criterion' | cut -c1-200 |
		tail -n 100 || true
	echo "$(count_of PASS) passed, $(count_of FAIL) failed, $(count_of SKIP) skipped"
	(($(count_of FAIL) == 0))
}
