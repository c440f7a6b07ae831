# Each format, quirk and wrapping. make-samples says what is in the files.
# shellcheck shell=bash disable=SC2154 # run sets the variables

in_microseconds='100000.>>f 250000..>>g 300000..<<g 1000000.<<f'
in_nanoseconds='100.>>f 250..>>g 300..<<g 1000.<<f'
from_first_event='0.>>f 150..>>g 200..<<g 900.<<f'

test_each_format_is_told_from_its_bytes() {
	local name format clock wanted
	while read -r name format clock wanted; do
		same "$name $(events "whole/$name")" "$name ${!wanted}"
		said_nothing
		holds "$(tracer report "whole/$name")" "Events: 4, in the format $format with the clock $clock"
	done <<-END
		classic-1 classic thread-cpu in_microseconds
		classic-2 classic wall in_microseconds
		classic-3 classic dual in_microseconds
		classic-3-short classic wall in_microseconds
		streaming-2 streaming wall in_microseconds
		streaming-3 streaming dual in_microseconds
		v2a v2a wall in_microseconds
		v2b v2b wall in_microseconds
		v2c v2c wall in_microseconds
		v2c-ns v2c wall in_nanoseconds
		v2d v2 wall in_nanoseconds
		dump-long long-running-dump wall from_first_event
	END
}

test_two_clocks_are_not_swapped() {
	for name in classic-3 streaming-3 v2a-dual v2b-dual v2c-dual; do
		holds "$(tracer report --detail f "whole/$name")" "longest 900 us, CPU total 80 us"
	done
	holds "$(tracer report --detail f whole/v2d-dual)" "longest 900 ns, CPU total 80 ns"
}

test_a_dump_without_times_gives_only_calls() {
	same "$(tracer dump --times quirks/dump-all-six | cut -d' ' -f1,4 | xargs)" ".>> f ..>> g ..<< g .<< f .>> g .<< g"
	same "$(tracer report --json whole/dump-all |
		value "j['format'], j['clock'], f['g']['calls'], f['g']['total_ns'], j['slowest']")" \
		"all-methods-dump none 1 None []"
	quietly report quirks/dump-all-ring >/dev/null
	said "may have wrapped"
}

test_the_format_can_be_named() {
	same "$(events --format V2B whole/v2b)" "$in_microseconds"
	same "$(events --format long-running-dump text/anr)" "$from_first_event"
	refuses 1 "is damaged at offset" dump --format v2a whole/v2b
	refuses 1 "does not begin with a classic key; drop --format" dump --format classic whole/v2b
	refuses 1 "does not begin with a V2 header; drop --format" dump --format v2 whole/classic-2
	refuses 2 "choose among auto, classic" dump --format v9 whole/v2b
}

test_unbalanced_calls() {
	same "$(events quirks/unbalanced)" "5000<<g 5000.>>f 5000..>>g 5000..<<Eg"
	same "$(tracer report --json quirks/unbalanced |
		value "j['orphan_exits'], f['g']['calls'], f['f']['total_ns'], f['f']['inexact_calls']")" "1 1 20000 1"
	holds "$(tracer report quirks/mismatched)" "warning: 1 exit named another method"
}

test_a_call_is_not_stretched_past_a_full_buffer() {
	holds "$(tracer report quirks/overflowed)" "the buffer filled"
	holds "$(tracer report --detail f quirks/overflowed)" "total >= 200 us"
	holds "$(tracer report --detail f --until 1ms quirks/overflowed)" "total >= 200 us"
}

test_names_of_threads_and_methods() {
	same "$(tracer dump --tids --thread 8 -f 0x2c quirks/undeclared | head -n 1)" "8 .>> 8 ? 0x2c () ?"
	same "$(tracer report --json quirks/whole-ids | value "[(t['tid'], t['name'], t['events']) for t in j['threads']]")" \
		"[(70007, 'main', 4), (9, 'idle', 0)]"
	same "$(tracer dump quirks/odd-lines | grep '>>')" '.>> main a/b/C zero (I)V ?
..>> main ? old () path.c
..>> main x.Y café\xff ()V Y.java'
	same "$(events quirks/v2d-names-last)" "$in_nanoseconds"
}

test_times_are_carried_past_their_wrap_aloud() {
	same "$(events quirks/wrapped | sed 's/000000000//g')" \
		"0.>>f 3600..>>g 4800..<<g 5400.>>g 5460.<<g 7800..>>g 7860..<<g 9000.<<f"
	said "wrap after 71 minutes"
	same "$(events --thread 8 quirks/late-thread)" "1000.>>g 2000.<<g"
	said_nothing
}

test_the_slow_clock_of_android_16() {
	same "$(events --thread main quirks/android-16)" "100000000.>>f 250000000..>>g 300000000..<<g 1000000000.<<f"
	said "multiplied by 1000"
	same "$(events quirks/dump-android-16)" "$from_first_event"
	said "1000 times too short"
}

test_a_stream_with_its_summary_elsewhere_or_nowhere() {
	same "$(quietly report --json quirks/second | value "j['clock'], j['truncated'], j['threads'][1]['name']")" "wall False late"
	said_nothing
	gzip <quirks/second >packed.gz
	cp quirks/second.sec packed.sec
	same "$(quietly report packed.gz)" "$(tracer report quirks/second)"
	gzip packed.sec
	same "$(quietly report packed.gz)" "$(tracer report quirks/second)"
	said_nothing
	same "$(events quirks/no-summary)" "$in_microseconds"
	said "is cut off"
	said "no summary to name its clock"
	head -c -1 quirks/second >cut-record
	cp quirks/second.sec cut-record.sec
	same "$(events cut-record)" "${in_microseconds% *}"
	said "is cut off"
}

test_counts_and_sizes_cut_to_16_bits() {
	for layout in a b; do
		holds "$(tracer report --detail f "quirks/v2$layout-16-bits")" "calls 40000, total 120 ms"
	done
	holds "$(tracer report --detail f quirks/v2c-count)" "calls 32768, total 98.3 ms"
}

test_a_block_that_goes_on_from_a_full_one() {
	holds "$(tracer report --detail f -f f quirks/v2c-continued)" "calls 1, total 3.999 s"
}

test_units_of_v2() {
	same "$(events quirks/v2d-ticks)" "$in_microseconds"
	same "$(events quirks/v2d-cpu)" "$in_nanoseconds"
	same "$(events quirks/v2c-no-unit)" "$in_microseconds"
	said "guessed to be microseconds"
}

test_blocks_of_a_dump_are_sorted_and_count_once() {
	for name in newest-first header repeated; do
		same "$(events "quirks/dump-$name")" "$from_first_event"
	done
	said "2 blocks that repeat"
	same "$(events quirks/dump-same-time)" "0.>>f 0..>>g 200..<<g 900.<<f"
	same "$(events quirks/dump-corrupt)" "$from_first_event"
	said "damaged at offset 41; skipping 40 bytes"
}

test_strings_as_people_paste_them() {
	for path in text/*; do
		same "$path $(events "$path")" "$path $from_first_event"
		said_nothing
	done
	same "$(cat text/anr text/anr | events -)" "$from_first_event"
	said "several LongRunningMethods: strings; using the first"
	same "$(base64 whole/classic-3 | events -)" "$in_microseconds"
	echo 'LongRunningMethods: ' >empty-line
	refuses 1 "line in empty-line is empty" dump empty-line
}

test_pipes_and_gzip() {
	for name in classic-3 streaming-3 v2b; do
		same "$(events - < <(cat "whole/$name"))" "$in_microseconds"
		same "$(gzip <"whole/$name" | events -)" "$in_microseconds"
	done
	holds "$(tracer report --detail f <(cat quirks/v2a-16-bits))" "calls 40000, total 120 ms"
	same "$(tracer report - < <(cat format-1.trace))" "$(tracer report format-1.trace)"
	{ head -c 50 whole/v2d | gzip && tail -c +51 whole/v2d | gzip; } >members.gz
	same "$(events members.gz)" "$in_nanoseconds"
	said_nothing
	head -c -8 members.gz >cut.gz
	same "$(events cut.gz)" "$in_nanoseconds"
	said "is cut off"
	printf 'crc-size' >>cut.gz
	refuses 1 "its gzip data does not unpack" dump cut.gz
}

test_other_files_are_named_for_what_they_look_like() {
	local bytes wanted
	while IFS='|' read -r bytes wanted; do
		printf '%b' "$bytes" >other
		refuses 1 "other $wanted" report other
	done <<-'END'
		|is empty
		\n\x0c\x32\x0a\x08\x01|looks like a Perfetto trace
		PERFILE2\x68\0\0|looks like a perf.data file
		PK\x03\x04|looks like a zip archive
		\xff\xfeS\0L\0O\0W\0|looks like a binary trace that was saved as UTF-16
		SLOW\x03\0\x20\0|holds a classic trace's records without their key
		SLO|is cut off inside its header
		Android\n|is not a method trace
		\0\0\0\0|is not a method trace
	END
	for name in classic-3 streaming-3 v2b v2d; do
		sed 's/$/\r/' "whole/$name" >mangled
		refuses 1 "line ends were converted" dump mangled
	done
}

test_damage_is_named_with_its_offset() {
	{ head -c 91 whole/v2d && printf '\x09'; } >damaged
	refuses 1 "damaged at offset 91 (an unknown kind of block)" dump damaged
	{ cat whole/classic-2 && printf '\x07\0\x03\0\0\0\0\0\0\0'; } >damaged
	refuses 1 "damaged at offset $(wc -c <whole/classic-2) (a record has an unknown action)" dump damaged
	cat whole/v2d whole/v2d >twice
	same "$(events twice)" "$in_nanoseconds"
	said "ignoring all from offset $(wc -c <whole/v2d)"
}

test_limits() {
	{ head -c 32 whole/v2d && printf '\x02\x07\0\0\0\x01\0\0\xff\xff\xff\xff'; } >huge
	refuses 1 "limit of 16 MiB" dump huge
	{ head -c 32 whole/streaming-2 && printf '\0\0\x03\xff\xff\xff\xff'; } >huge
	refuses 1 "limit of 16 MiB" dump huge
	{ echo '*version' && head -c 70000 /dev/zero; } >huge
	refuses 1 "limit of 64 kB" dump huge
	{ echo '*version' && seq -f 'k%g=v' 2001; } >huge
	refuses 1 "over 2000 summary lines" dump huge
	{ head -c 32 whole/v2d && printf '\x02\x07\0\0\0\0\0\0\0\0\x20\0' && head -c 2097152 /dev/zero; } >huge
	refuses 1 "deeper than the limit of 1000000" convert --to v2 huge
	same "$(tracer dump reports/deep | sed -n 10002p)" "10002.>> main app f () a.c"
}

# The sanitizers would take several times as long.
test_a_recording_of_over_two_million_threads() {
	"$python" -S -c "import struct, sys
out, line, summary = sys.stdout.buffer, b'app\tf\t()\ta.c\t1\n', b'*version\n4\n*end\n'
out.write(b'SLOW\4\0' + bytes(24) + b'tr' + struct.pack('<BQH', 1, 1, len(line)) + line)
thread = struct.Struct('<BIHcBIHBI3s').pack
out.writelines(thread(0, id, 1, b't', 2, id, 2, 0, 3, b'\4\1\5') for id in range(1, 2000002))
out.write(struct.pack('<BH', 3, len(summary)) + summary)" >crowded
	holds "$("$root/build/tracer" report crowded)" "Events: 4000002,"
	rm crowded
}
