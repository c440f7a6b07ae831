#compdef tracer
# Zsh completion for tracer. Commands and options come from its --help.

local program=$words[1] line name value action
local -a match mbegin mend commands command specs
local separator=$words[(i)--]

if ((separator < CURRENT)); then
	shift $separator words
	((CURRENT -= separator))
	_normal
	return
fi

commands=(${(f)"$($program --help | sed -n '/^Other commands/,/^$/s/^  \([a-z]*\)  */\1:/p')"})
if ((CURRENT > 2 && $commands[(I)${(b)words[2]}:*])); then
	command=($words[2])
	shift words
	((CURRENT--))
	specs=('*:file:_files')
elif ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
	_describe command commands
	return
fi

for line in ${(f)"$($program $command --help | sed -n '/^Options/,/^$/p')"}; do
	[[ $line =~ '^ +((-.), )?(--[a-z-]+) ([^ ]*) +(.*)$' ]] || continue
	name=$match[3] value=$match[4]
	case $name in
	--pid) action=_pids ;;
	--dir | --cgroup) action=_directories ;;
	--output | --token-file) action=_files ;;
	--exits) action='(auto uretprobe instruction)' ;;
	--clock) (($#command)) && action='(wall thread-cpu)' || action='(wall dual thread-cpu)' ;;
	--to) action='(v2 v2a classic streaming chrome pprof folded)' ;;
	--format) action='(auto classic streaming v2 v2a v2b v2c long-running-dump all-methods-dump)' ;;
	--sort) action='(total self calls median p99 max name)' ;;
	--probe) action='(auto all none)' ;;
	--backend) action='(auto uprobe_multi tracefs)' ;;
	*) action=' ' ;;
	esac
	[[ $value == \[* ]] && value=":$value"
	specs+=("*$name${value:+=}[$match[5]]${value:+:$value:$action}")
	[[ -n $match[2] ]] && specs+=("*$match[2]${value:++}[$match[5]]${value:+:$value:$action}")
done
_arguments -s $specs
