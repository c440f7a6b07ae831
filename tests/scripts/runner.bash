# For tests written in shell.
# shellcheck shell=bash

same() {
	[[ $1 == "$2" ]] || { printf 'wanted: %s\ngot:    %s\n' "$2" "$1" && false; }
}

# run_tests LABEL: runs each function named test_*, or those whose names hold $TEST_NAME.
run_tests() {
	local passed=0 failed=0 name
	for name in $(compgen -A function test_ | grep -- "${TEST_NAME-}"); do
		(
			set -e
			"$name"
		)
		# Testing the subshell directly would switch off its set -e.
		# shellcheck disable=SC2181
		if (($? == 0)); then
			echo "[PASS] $name" && ((++passed))
		else
			echo "[FAIL] $name" && ((++failed))
		fi
	done
	echo "$1: $passed passed, $failed failed"
	((failed == 0))
}
