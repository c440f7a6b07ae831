# The report's figures and looks, and the filters.
# shellcheck shell=bash disable=SC2154 # run sets the variables

figures_of() {
	value "*(f['$1'][key] for key in 'calls total_ns self_ns median_ns p99_ns max_ns'.split())"
}

test_figures_on_the_wall_clock() {
	tracer report --json reports/figures >figures.json
	same "$(figures_of b <figures.json)" "100 10100000 10100000 100000 198000 200000"
	same "$(figures_of a <figures.json)" "2 200000000 189900000 149500000 200000000 200000000"
	same "$(value "f['a']['cpu_ns'], j['slowest'][0]['name'], j['slowest'][1]['tid']" <figures.json)" "100000000 a 8"
	holds "$(tracer report reports/figures)" "
  calls    total      self    median     p99  longest  CPU total  function
      2   200 ms  189.9 ms  149.5 ms  200 ms   200 ms     100 ms  A.a(String, int[][])  [p.q]
      1    40 ms     40 ms     40 ms   40 ms    40 ms      20 ms  C.c(long)  [p.r]
    100  10.1 ms   10.1 ms    100 us  198 us   200 us    5.05 ms  B.b()  [p.q]
"
}

test_figures_on_the_cpu_clock() {
	same "$(tracer report --json --clock thread-cpu reports/figures | figures_of b)" "100 5050000 5050000 50000 99000 100000"
	holds "$(tracer report --clock cpu reports/figures)" "by function, in CPU time"
	refuses 1 "has no thread-cpu clock" report --clock cpu whole/classic-2
	refuses 1 "has no wall clock" report --clock wall whole/classic-1
}

test_a_quantile_is_a_lower_bound_only_if_a_cut_call_could_move_it() {
	holds "$(tracer report --detail b --until 100.05ms reports/figures)" "median >= 98 us, p99 >= 196 us"
	holds "$(tracer report --detail b --until 100.15ms reports/figures)" "median 100 us, p99 >= 196 us"
}

test_callers_callees_and_histogram() {
	same "$(tracer report --detail A.a reports/figures | sed -n '/^Callers/,$p')" "Callers
      calls        total  function
          1       200 ms  (none in the trace)
          1               A.a(String, int[][])  [p.q]  (1 recursive, timed in the outer call)

Callees
      calls        total  function
        100      10.1 ms  B.b()  [p.q]
          1               A.a(String, int[][])  [p.q]  (1 recursive, timed in the outer call)

Durations
       from      calls
   134.2 ms          2  ########################################"
	same "$(tracer report --json --detail b reports/figures | value "[(c['name'], c['calls']) for c in f['b']['callers']],
		f['b']['histogram'][0]['from_ns'], [bar['calls'] for bar in f['b']['histogram']], 'callers' in f['a']")" \
		"[('a', 100)] 1024 [1, 1, 2, 4, 8, 16, 33, 35] False"
	refuses 1 "no call of 'zz'" report --json --detail zz reports/figures
}

test_sorting() {
	for sorted in total:acb self:acb calls:bac median:acb p99:acb max:acb name:abc; do
		same "${sorted%:*}:$(tracer report --json --sort "${sorted%:*}" reports/figures | value "''.join(f)")" "$sorted"
	done
	same "$(tracer report --json --sort self whole/classic-2 | value "[each['self_ns'] for each in f.values()]")" "[850000, 50000]"
	refuses 2 "'size' is not a column" report --sort size reports/figures
}

# on_terminal COLUMNS ARGUMENTS
on_terminal() {
	TERM=xterm script -qec "stty cols $1; tracer report $2" /dev/null | tr -d '\r'
}

test_a_terminal_gets_colour_and_lines_that_fit() {
	holds "$(NO_COLOR='' on_terminal 80 reports/figures)" $'\e[1mSlowest calls\e[m'
	same "$(NO_COLOR=1 on_terminal 200 reports/figures)" "$(tracer report reports/figures)"
	for columns in 40 80; do
		for path in reports/figures reports/hostile format-1.trace; do
			NO_COLOR=1 on_terminal $columns $path >screen
			same "$(grep -c $'\e' screen)" 0
			(($(LC_ALL=C.UTF-8 wc -L <screen) <= columns))
		done
	done
	holds "$(NO_COLOR=1 on_terminal 60 reports/figures)" "200 ms       100 ms
    A.a(String, int[][])  [p.q]"
}

test_hostile_names_stay_text() {
	local name='</script>"\;\x1b[31m\xff\xe2\x80\xae 9\x0d'
	same "$(tracer report --json reports/hostile | value "j['threads'][0]['name'], j['functions'][0]['name']")" "$name $name"
	same "$(quietly convert --to chrome reports/hostile | value "j['traceEvents'][1]['cat']")" "$name"
	same "$(quietly convert --to folded reports/hostile | awk -F';' '{ print NF, $NF ~ / [0-9]+$/ }' | xargs)" "1 1 2 1"
	for command in dump report 'report --json' 'report --detail=*' 'convert --to folded' 'convert --to chrome'; do
		read -ra words <<<"$command"
		tracer "${words[@]}" reports/hostile >out 2>&1
		iconv -f UTF-8 -t UTF-8 out >/dev/null
		same "$command $(LC_ALL=C grep -cP '[\x00-\x09\x0b-\x1f]|\xe2\x80\xae' out)" "$command 0"
	done
}

test_each_command_takes_each_filter() {
	local options wanted calls
	while IFS='|' read -r options wanted calls; do
		read -ra options <<<"$options reports/figures"
		same "$(tracer dump "${options[@]}" | awk '$1 ~ />>/ && $3 != "[tracer]" { n[$4]++ } END { print n["a"] + 0, n["b"] + 0, n["c"] + 0 }')" "$calls"
		tracer report --json "${options[@]}" >direct.json
		quietly convert --to classic "${options[@]}" | tracer report --json - >converted.json
		for path in direct.json converted.json; do
			same "$(value "*sorted(name + '=%d' % (f[name]['total_ns'] // 1000) for name in f)" <$path)" "$wanted"
		done
	done <<-'END'
		--thread work*|c=40000|0 0 1
		--thread 7 -x a|b=10100|0 100 0
		-f p.q.* --exclude B.b --function c(J)I|a=200000 c=40000|2 0 1
		--since 60ms --until 62.1ms|a=2100 b=342 c=2100|2 3 1
		--since 0.16|a=40000|1 0 0
	END
}

test_calls_that_a_range_cuts_are_marked() {
	same "$(events --since 260us --until 290us -f g whole/classic-2)" \
		"260000.>>g 260000..>>began-earlier 260000..<<began-earlier 290000..>>end-unknown 290000..<<end-unknown 290000.<<g"
	holds "$(tracer report --detail c --since 89ms reports/figures)" "longest >= 1 ms, CPU total >= 0 ns"
	same "$(events --since 5s whole/classic-2)" ""
	said "no event is in the chosen part; widen it, as the trace ends at 1 ms"
}

test_filters_that_cannot_work() {
	refuses 1 "'wroker' matches no thread in the trace; did you mean worker?" dump --thread wroker reports/figures
	refuses 1 "'zzz' matches no function" report -f zzz reports/figures
	refuses 1 "no wall clock" dump --since 1ms whole/classic-1
	refuses 1 "no wall clock" convert --to v2 --since 1us whole/dump-all
	refuses 2 "--until comes before --since" dump --since 2 --until 1 reports/figures
	same "$(events --thread 7 text/string)" "$from_first_event"
}

test_diff_of_a_trace_with_itself_finds_nothing_and_says_so() {
	holds "$(tracer diff reports/figures <(cat reports/figures))" "Too little data to tell, or nothing changed"
	same "$(tracer diff --json reports/figures reports/figures |
		python3 -c 'import json, sys; print([list(each.values()) for each in json.load(sys.stdin)["functions"]][0])')" \
		"['p.q.A.a', 189900000, 189900000, 0, 2, 2, False]"
	refuses 2 "name two traces" diff reports/figures
	refuses 1 "cannot open missing" diff reports/figures missing
	refuses 1 "only CPU times" diff reports/figures whole/classic-1
}
