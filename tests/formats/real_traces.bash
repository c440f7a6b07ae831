# Traces that Dalvik and ART wrote. They are not in the repository; SOURCES.md beside them has their counts.
# shellcheck shell=bash disable=SC2154 # run sets the variables

# Threads with records, records, entries, exits, unwinds, exits without entry, calls left open, depth.
count_listing() {
	awk '{
		threads += !seen[$1]++
		dots = match($2, /[<>]/) - 1
		arrow = substr($2, dots + 1)
		n[arrow]++
		orphans += !dots
		deepest = dots > deepest ? dots : deepest
	} END { print threads, NR, n[">>"], n["<<"], n["<<E"] + 0, orphans, n[">>"] - n["<<"] - n["<<E"] + orphans, deepest }'
}

test_real_traces_give_their_counts_in_every_format() {
	[[ -f $REAL_TRACES/SOURCES.md ]] || skip "there are no real traces in $REAL_TRACES; set REAL_TRACES"
	local tracer=$root/build/tracer tested=0 row path
	while read -ra row; do
		path=$REAL_TRACES/${row[0]}
		tracer dump --tids "$path" >listing
		same "$(count_listing <listing)" "${row[2]} ${row[*]:5:7}"
		same "$(tracer report --json "$path" | value "len(j['threads']), j['events'], j['orphan_exits'], j['truncated'],
			*(sum(each[key] for each in j['functions']) for key in ('calls', 'inexact_calls')),
			sum(each['name'][:2] == '0x' for each in j['functions']), j['mismatched_exits']")" \
			"${row[1]} ${row[5]} ${row[9]} False ${row[6]} ${row[10]} ${row[4]} 0"
		same "$("$tracer" dump --times "$path" | awk '$1 > latest { latest = $1 } END { printf "%.0f", latest * 1e6 }')" "${row[12]}"
		for format in classic streaming v2a v2; do
			"$tracer" convert "$path" --to $format 2>/dev/null >converted
			same "$("$tracer" report "$path" | grep -v '^Events')" "$("$tracer" report converted | grep -v '^Events')"
		done
		((++tested))
	done < <(grep -E '^\| [^ ]+\.trace( \| [0-9]+){12} \|$' "$REAL_TRACES/SOURCES.md" | tr -d '|')
	same "$tested" "$(find "$REAL_TRACES/" -name '*.trace' | wc -l)"
}
