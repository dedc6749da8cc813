# Completion of PROGRAM for bash. In ~/.bashrc: eval "$(PROGRAM --completion bash)"
_PROGRAM() {
    # COMP_WORDS would be split at = and : too. $2 is the part of the last word that an offer replaces.
    local line=${COMP_LINE:0:COMP_POINT} words answer offer kept
    # shellcheck disable=SC2162 # a backslash does protect a space
    read -a words <<<"$line."
    words[-1]=${words[-1]%.}
    kept=$((${#words[-1]} - ${#2}))
    mapfile -t answer < <("${1/#\~\//$HOME/}" --complete-words "${words[@]:1}" 2>/dev/null)
    COMPREPLY=()
    for offer in "${answer[@]:1}"; do
        offer=${offer%%$'\t'*}
        COMPREPLY+=("${offer:kept}")
    done
    if [[ ${answer[0]-} == programs && $2 != */* ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
    elif [[ ${answer[0]-} != nothing ]]; then
        compopt -o default -o filenames 2>/dev/null
        ((${#COMPREPLY[@]} == 0)) || mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -- "$2")
    fi
}
complete -F _PROGRAM PROGRAM
