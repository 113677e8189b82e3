# shellcheck shell=bash
# Bash completion for privcall. Commands, options and their values are read from --help.

_privcall_help() {
    "${COMP_WORDS[0]/#\~\//$HOME/}" "$@" --help 2>/dev/null
}

# _privcall_terms HEADING [COMMAND]: the left column of that section of the help.
_privcall_terms() {
    _privcall_help "${@:2}" | sed -n "/^$1:\$/,/^\$/{/^  [^ ]/{s/^  //;s/  .*//;p;};}"
}

# The help lists them in a sentence: "... of a, b and c."
_privcall_bench_parts() {
    _privcall_help bench | tr -s '\n ' ' ' |
        sed 's/.* --only PART,\.\.\. [^.]* of \([^.]*\)\..*/\1/; s/,//g; s/ and / /'
}

_privcall_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

# Readline completes file names best, with their quoting.
_privcall_offer_files() {
    compopt -o default 2>/dev/null || true
}

# _privcall_offer_value PLACEHOLDER
_privcall_offer_value() {
    case $1 in
    *'|'*) _privcall_offer -W "${1//|/ }" ;;
    PID) _privcall_offer -W "$(cd /proc && echo [0-9]*)" ;;
    PART,...)
        local chosen=${current%"${current##*,}"}
        current=${current##*,}
        _privcall_offer -P "$chosen" -W "$(_privcall_bench_parts)"
        ;;
    BACKEND) _privcall_offer -W "process pkey" ;;
    USER) _privcall_offer -u ;;
    DIR | FILE | PATH | LINK | OUT) _privcall_offer_files ;;
    esac
}

# The number of the word at which `privcall run`'s command starts, or would.
_privcall_program_start() {
    local start=2
    while [[ ${COMP_WORDS[start]-} == --?* ]]; do
        [[ ${COMP_WORDS[++start]-} == = ]] && ((start += 2))
    done
    [[ ${COMP_WORDS[start]-} == -* ]] && ((start++))
    echo "$start"
}

_privcall_offer_program() {
    local start=$1
    if declare -F _command_offset >/dev/null; then
        _command_offset "$start"
    elif ((COMP_CWORD == start)); then
        _privcall_offer -c
    else
        _privcall_offer_files
    fi
}

_privcall() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=() options=() words word term start
    COMPREPLY=()

    ((COMP_CWORD > 1)) && command=("${COMP_WORDS[1]}")
    if [[ ${command[*]} == run ]]; then
        start=$(_privcall_program_start)
        if ((COMP_CWORD >= start)); then
            _privcall_offer_program "$start"
            return
        fi
    fi
    if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        _privcall_offer_files
        return
    fi

    # Bash splits --option=value into three words.
    [[ $current == = ]] && current=
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    while read -r term; do
        # An optional value, as in --option[=VALUE], is like any other.
        [[ $term == *'[='* ]] && term=${term/\[=/ } && term=${term%]}
        read -ra words <<<"${term//, / }"
        for word in "${words[@]}"; do
            [[ $word == -* ]] || continue
            options+=("$word")
            if [[ $word == "$previous" && ${words[-1]} != -* ]]; then
                _privcall_offer_value "${words[-1]}"
                return
            fi
        done
    done < <(_privcall_terms Options "${command[@]}")

    if [[ $current == -* || ${command[*]} =~ ^(doctor|audit|bench|serve|enable|disable)$ ]]; then
        _privcall_offer -W "${options[*]}"
    elif [[ ${command[*]} == status ]]; then
        _privcall_offer -W "$(systemctl list-units --plain --no-legend --type=service 2>/dev/null | cut -d ' ' -f 1)"
    elif ((COMP_CWORD == 1)); then
        _privcall_offer -W "$(_privcall_terms Commands)"
    elif [[ ${command[*]} == key && $COMP_CWORD == 2 ]]; then
        _privcall_offer -W "$(_privcall_help key | sed -n 's/^\(usage:\)\? *privcall key \([a-z]*\).*/\2/p' | sort -u)"
    else
        _privcall_offer_files
    fi
}

complete -F _privcall privcall
