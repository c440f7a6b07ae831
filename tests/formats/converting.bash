# What each output holds, what it says that it cannot, and whether other programs take it.
# shellcheck shell=bash disable=SC2154 # run sets the variables

test_a_cut_off_stream_becomes_an_ordinary_file() {
	head -c -62 whole/streaming-3 >cut-stream
	quietly convert cut-stream --to classic -o ordinary
	said "wrote ordinary"
	same "$(quietly report --json ordinary | value "j['format'], j['truncated'], f['f']['max_ns'], f['f']['inexact_calls']")" \
		"classic False 200000 1"
	said "was converted from a file that was cut off"
}

test_a_time_is_never_wrapped() {
	for format in classic streaming v2a; do
		refuses 1 "holds times up to 71 minutes, and this trace has 10860 s" convert quirks/v2d-hours --to $format -o long
		same "$(find . -name 'long*')" ""
		quietly convert quirks/v2d-hours --since 1s --to $format -o "late-$format"
		said "times now count from the first event, 10800 s into the trace"
		same "$(events "late-$format")" "0.>>g 60000000000.<<g"
	done
	quietly convert quirks/v2d-spanning --since 120m --until 121m --to classic -o spanning
	holds "$(tracer report --detail f spanning)" "total >= 60 s"
	quietly convert quirks/v2d-spanning --to classic -o spanning
	said "now ends after 71 minutes"
	same "$(quietly convert quirks/wrapped --to v2 | events -f f -)" "0.>>f 9000000000000.<<f"
}

test_what_a_format_cannot_hold_is_said() {
	local path format wanted
	while read -r path format wanted; do
		quietly convert "$path" --to "$format" >/dev/null
		said "$wanted"
	done <<-'END'
		whole/v2d classic holds whole microseconds
		quirks/whole-ids streaming threads are numbered from 1
		reports/deep classic 4 events left out, of calls nested deeper than 10000
		quirks/unbalanced chrome 1 exit left out
		quirks/unbalanced v2 1 exit left nameless
		quirks/mismatched classic in spite of naming another method
		whole/classic-1 v2 only CPU time
		whole/v2d chrome no signatures
		whole/v2d pprof no order or threads
	END
}

test_made_up_times_are_never_reported() {
	for format in v2 classic; do
		quietly convert whole/dump-all --to $format -o "untimed-$format"
		said "each event is given a microsecond"
		same "$(quietly report --json - < <(cat "untimed-$format") | value "j['clock'], f['f']['total_ns']")" "none None"
	done
	same "$(quietly convert quirks/dump-all-six --to folded)" $'f 1\nf;g 1\ng 1'
}

test_folded_stacks() {
	same "$(quietly convert reports/figures --to folded)" "p.q.A.a 50500000
p.q.A.a;p.q.A.a 139400000
p.q.A.a;p.q.A.a;p.q.B.b 10100000
p.r.C.c 40000000"
}

test_outputs_that_cannot_be_written() {
	refuses 2 "no format was named" convert whole/v2d
	refuses 2 "'svg' is not a format to write" convert whole/v2d --to svg
	for format in v2 classic chrome pprof; do
		refuses 1 "No space left on device" convert whole/v2d --to $format -o /dev/full
	done
}

test_dmtracedump_takes_classic() {
	command -v dmtracedump >/dev/null || skip "dmtracedump is not installed"
	for path in format-1.trace reports/hostile quirks/unbalanced quirks/mismatched reports/figures; do
		quietly convert "$path" --to classic >for-dmtracedump
		dmtracedump for-dmtracedump >profile
	done
	# It shows the CPU clock.
	holds "$(tr -s ' ' <profile)" "Total cycles: 120000"
	holds "$(tr -s ' ' <profile | grep -m 1 'p.q.B.b')" " 5050 "
}

test_pprof_takes_a_profile() {
	command -v go >/dev/null || skip "Go is not installed"
	quietly convert reports/figures --to pprof -o profile.pb.gz
	for column in wall:10100us cpu:5050us; do
		same "$(go tool pprof -top -unit us -sample_index "${column%:*}" profile.pb.gz | awk '/p.q.B.b/ { print $1 }')" "${column#*:}"
	done
	same "$(go tool pprof -top -sample_index calls profile.pb.gz | awk '/p.q.A.a/ { print $1, $4 }')" "2 102"
}

test_perfetto_takes_v2_classic_and_chrome() {
	[[ -x $PERFETTO_QUERY ]] || skip "$PERFETTO_QUERY is not there"
	for format in v2 classic chrome; do
		quietly convert reports/figures --to $format >for-perfetto
		holds "$("$PERFETTO_QUERY" for-perfetto "select count(*) || ' ' || sum(dur) || ' ' || max(depth) || ' ' ||
			sum(name like 'p.q.B.b%') || ' ' || (select count(*) from thread where name = 'worker') from slice" 2>&1)" \
			"103 399600000 2 100 1"
	done
}

# The sanitizers reserve terabytes, so this takes the release build.
test_a_file_larger_than_memory() {
	"$root/build/bench/make-classic" 5000000 >large
	ulimit -v 65536
	(($(wc -c <large) > 65536 * 1024))
	holds "$("$root/build/tracer" report large)" "Events: 5000000,"
	same "$("$root/build/tracer" dump - < <(cat large) | wc -l)" 5000000
	same "$("$root/build/tracer" convert large --to v2 | "$root/build/tracer" dump - | wc -l)" 5000000
	rm large
}

test_very_many_stacks_still_add_up() {
	"$root/build/bench/make-classic" 1500000 >varied
	same "$("$root/build/tracer" convert varied --to folded 2>/dev/null | awk '{ sum += $NF } END { printf "%d %.0f", (NR > 262144), sum }')" \
		"1 $("$root/build/tracer" report --json varied | value "sum(each['self_ns'] for each in j['functions'])")"
}

test_an_output_never_costs_the_input() {
	cp whole/v2d own
	quietly convert own --to classic -o own
	said "the input is now $(realpath own.old)"
	refuses 1 "own.old, which is the input" convert own.old --to folded -o own
	refuses 1 "own.old, which is the input" view own.old --no-open -o own
	# shellcheck disable=SC2094 # that is the mistake
	holds "$(tracer convert own.old --to folded 2>&1 >>own.old)" "which is the input"
	cmp own.old whole/v2d
}

# nested LEVELS: a trace with one call in another, that deep.
nested() {
	"$python" -S -c "import struct, sys
n = $1
records = b'\4\1' + b'\4\0' * (n - 1) + b'\5' + b'\4' * (n - 1)
line, summary = b'app\tf\t()\ta.c\t1\n', b'*version\n4\n*end\n'
sys.stdout.buffer.write(b'SLOW\4\0' + bytes(24) + b'tr' + struct.pack('<BIH', 0, 7, 1) + b'm' +
    struct.pack('<BQH', 1, 1, len(line)) + line + struct.pack('<BIHBI', 2, 7, 2 * n, 0, len(records)) +
    records + struct.pack('<BH', 3, len(summary)) + summary)"
}

test_a_trace_too_deep_for_perfetto_is_said_to_be() {
	nested 512 >deep-enough
	nested 513 >too-deep
	holds "$(tracer report too-deep)" "calls nest 513 levels deep, and Perfetto"
	[[ $(tracer report deep-enough) != *Perfetto* ]]
	same "$(tracer report --json too-deep | value "j['max_depth']")" 513
	for format in v2 classic streaming chrome; do
		quietly convert too-deep --to $format >/dev/null
		said "calls nest 513 levels deep, and Perfetto"
	done
	quietly convert deep-enough --to v2 >/dev/null
	said_nothing
}

test_perfetto_holds_512_levels() {
	[[ -x $PERFETTO_QUERY ]] || skip "$PERFETTO_QUERY is not there"
	for levels in 512 513; do
		nested $levels >for-perfetto
		holds "$("$PERFETTO_QUERY" for-perfetto "select 'levels ' || (max(depth) + 1) from slice" 2>&1)" "levels 512"
	done
}
