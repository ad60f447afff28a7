# shellcheck shell=bash
_evictd() {
    mapfile -t COMPREPLY < <(kubectl_complete-evictd "${COMP_WORDS[@]:1:COMP_CWORD}")
    [[ ${COMPREPLY[-1]} == :0 ]] && compopt -o default 2>/dev/null
    unset 'COMPREPLY[-1]'
}
complete -F _evictd evictd kubectl-evictd
