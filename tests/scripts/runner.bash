# For tests written in shell.
# shellcheck shell=bash

same() {
	[[ $1 == "$2" ]] || { printf 'wanted: %s\ngot:    %s\n' "$2" "$1" && false; }
}

# skip REASON: ends the test.
skip() {
	echo "       $1"
	exit 77
}

# run_tests LABEL: runs each function named test_*, or those whose names hold $TEST_NAME.
run_tests() {
	local passed=0 failed=0 skipped=0 name
	for name in $(compgen -A function test_ | grep -- "${TEST_NAME-}"); do
		(
			set -e
			"$name"
		)
		# Testing the subshell directly would switch off its set -e.
		case $? in
		0) echo "[PASS] $name" && ((++passed)) ;;
		77) echo "[SKIP] $name" && ((++skipped)) ;;
		*) echo "[FAIL] $name" && ((++failed)) ;;
		esac
	done
	echo "$1: $passed passed, $failed failed, $skipped skipped"
	((failed == 0))
}
