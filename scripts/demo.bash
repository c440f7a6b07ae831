# What the demos share: a Redis of their own on a loopback port, which ends with them.
# shellcheck shell=bash disable=SC2034

tracer=$(realpath "$(dirname "$0")/../build/tracer")
scratch=$(mktemp -d)
started=()
as_root=()
((EUID == 0)) || as_root=(sudo)

clean_up() {
	((${#started[@]} == 0)) || kill "${started[@]}" 2>/dev/null || true
	wait
	rm -rf "$scratch"
}
trap clean_up EXIT

client() {
	redis-cli -h 127.0.0.1 -p "$port" "$@"
}

# Waits until the process has written this text to the file. Fails if it ends first.
await() {
	until grep -qs "$3" "$2"; do
		[[ -e /proc/$1 ]] || return 1
		sleep 0.02
	done
}

# start_redis PROGRAM. Redis exits if its port is taken, so the one that comes up is ours.
start_redis() {
	for port in $(shuf -i 20000-29999 -n 20); do
		"$1" --bind 127.0.0.1 --port "$port" --dir "$scratch" --save '' \
			--enable-debug-command local >"$scratch/redis.log" &
		server=$!
		started+=("$server")
		await "$server" "$scratch/redis.log" 'Ready to accept' && return
	done
	cat "$scratch/redis.log" >&2
	return 1
}
