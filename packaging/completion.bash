# shellcheck shell=bash
# Bash completion for probelet. Commands, options and built-in scripts come from the program's own --help.

_probelet_listed() {
	"$@" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z0-9_]*\)  *.*/\1/p'
}

_probelet() {
	local program=$1 word=$2 previous=$3 command=("${COMP_WORDS[1]}") choices='' index
	COMPREPLY=()
	[[ ${COMP_WORDS[*]:1:2} != 'trace record' ]] || command+=(record)

	for ((index = 2; index < COMP_CWORD; index++)); do
		if [[ ${COMP_WORDS[index]} == -- ]]; then
			# The rest is the traced command's line.
			((index + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
			return 0
		fi
	done
	if ((COMP_CWORD == 1)); then
		choices="$(_probelet_listed "$program") --help --version"
	elif [[ $word == -* ]]; then
		choices="$("$program" "${command[@]}" --help 2>/dev/null | sed -n 's/^  \(-., \|    \)\(--[a-z0-9-]*\).*/\2/p') --help"
	elif [[ $previous == --format ]]; then
		choices='text json'
	elif [[ $previous == new ]]; then
		choices=$(_probelet_listed "$program" new)
	elif [[ $previous == run || $previous == -e || $previous == --event ]]; then
		choices=$(_probelet_listed "$program" new)
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -f -- "$word")
	fi
	mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _probelet probelet
