# Bash completion for tracer. Commands and options come from its --help.
# shellcheck shell=bash

_tracer_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$word")
}

_tracer() {
	local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local program=${COMP_WORDS[0]} commands command=() i
	COMPREPLY=()

	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		((i + 1 < COMP_CWORD)) || _tracer_offer -c
		return 0
	done
	if [[ $word == = ]]; then
		word=
	elif [[ $previous == = ]]; then
		previous=${COMP_WORDS[COMP_CWORD - 2]}
	fi

	commands=$("$program" --help | sed -n '/^Other commands/,/^$/s/^  \([a-z]*\) .*/\1/p')
	if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands"; then
		command=("${COMP_WORDS[1]}")
	fi
	case $previous in
	-p | --pid) _tracer_offer -W "$(cd /proc && echo [0-9]*)" ;;
	--exits) _tracer_offer -W 'auto uretprobe instruction' ;;
	--clock) _tracer_offer -W "wall $([[ ${command[*]} ]] || echo dual) thread-cpu" ;;
	--to) _tracer_offer -W 'v2 v2a classic streaming chrome pprof folded' ;;
	--format) _tracer_offer -W 'auto classic streaming v2 v2a v2b v2c long-running-dump all-methods-dump' ;;
	--sort) _tracer_offer -W 'total self calls median p99 max name' ;;
	--probe) _tracer_offer -W 'auto all none' ;;
	--backend) _tracer_offer -W 'auto uprobe_multi tracefs' ;;
	*)
		if [[ $word == -* ]]; then
			_tracer_offer -W "$("$program" "${command[@]}" --help |
				sed -n '/^Options/,/^$/s/^ *\(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p')"
		elif ((COMP_CWORD == 1)); then
			_tracer_offer -W "$commands"
		fi
		;;
	esac
	return 0
}

complete -o default -F _tracer tracer
