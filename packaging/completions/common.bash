# shellcheck shell=bash disable=SC2154
# Completes the words from position $1 on. The caller sets `flags`, which maps each flag to what follows it:
# '' for nothing, -f for a file, -d for a folder, - for free text, or else the choices. It also sets `operand`
# to "file" or "command" if any may follow.
_proctally_complete() {
    local i cur=${COMP_WORDS[COMP_CWORD]} wanted=
    for ((i = $1; i <= COMP_CWORD; i++)); do
        local word=${COMP_WORDS[i]}
        if [[ $word == = && ${COMP_WORDS[i - 1]} == --* ]]; then
            ((i == COMP_CWORD)) && cur=
        elif [[ $word == [=:] ]]; then
            # Readline makes words of these marks, but what follows one is still the same value.
            wanted=-
        elif [[ $wanted ]]; then
            ((i < COMP_CWORD)) && wanted=
        elif [[ $operand == command && ($word != -* || ($word == -- && $i -lt $COMP_CWORD)) ]]; then
            [[ $word == -- ]] && ((i++))
            if declare -F _command_offset >/dev/null; then
                _command_offset "$i"
                return
            fi
            ((i == COMP_CWORD)) && wanted=-c || wanted=-f
            break
        elif ((i < COMP_CWORD)) && [[ $word == --?* ]]; then
            wanted=${flags[$word]-}
        fi
    done

    if [[ ! $wanted ]]; then
        [[ $cur != -* && $operand == file ]] && wanted=-f || wanted="--help ${!flags[*]}"
    fi
    case $wanted in
    -) COMPREPLY=() ;;
    -[cdf])
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen "$wanted" -- "$cur")
        ;;
    *) mapfile -t COMPREPLY < <(compgen -W "$wanted" -- "$cur") ;;
    esac
}
