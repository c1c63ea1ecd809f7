# _uvtrace_describe VERB sets `verbs`, `operands`, and in `flags` what each flag takes: none, file,
# a list of words, or nothing that can be completed.

_uvtrace_offer() { # WHAT
    local word=${COMP_WORDS[COMP_CWORD]#=} listed
    case $1 in
    none) ;;
    file)
        compopt -o default 2>/dev/null
        ;;
    *)
        listed=${word%"${word##*,}"}
        mapfile -t COMPREPLY < <(compgen -P "$listed" -W "$1" -- "${word##*,}")
        ;;
    esac
}

_uvtrace_command() { # INDEX OF ITS FIRST WORD
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif ((COMP_CWORD == $1)); then
        mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[COMP_CWORD]}")
    else
        _uvtrace_offer file
    fi
}

_uvtrace() {
    local verbs operands=none index word takes=none
    local -A flags=()
    COMPREPLY=()
    _uvtrace_describe "${COMP_WORDS[1]}"
    for ((index = 2; index < COMP_CWORD; index++)); do
        word=${COMP_WORDS[index]}
        if [[ $takes != none ]]; then
            [[ $word == = ]] || takes=none
        elif [[ $operands == command && $word == -- ]]; then
            _uvtrace_command $((index + 1))
            return
        elif [[ $word == -* ]]; then
            takes=${flags[$word]-none}
        elif [[ $operands == command ]]; then
            _uvtrace_command "$index"
            return
        fi
    done
    if ((COMP_CWORD == 1)); then
        _uvtrace_offer "$verbs"
    elif [[ $takes != none ]]; then
        _uvtrace_offer "$takes"
    elif [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
        _uvtrace_offer "${!flags[*]}"
    elif [[ $operands == command ]]; then
        _uvtrace_command "$COMP_CWORD"
    else
        _uvtrace_offer "$operands"
    fi
}

complete -F _uvtrace uvtrace
