# shellcheck shell=bash
# Set a script's variables from its options. Source this file after the defaults:
#
#   stop_stage=5    # --stop-stage 3, or --stop-stage=3
#   retrain=false   # takes only true or false
#   set=()          # each --set VALUE is appended
#   . utils/parse_options.sh
#
# Options end at the first other argument, and the rest stay in "$@". Values are
# plain text. --config FILE sources FILE first, so the command line wins over it.
# --help calls print_help, or else prints $help_message. Names that begin with _po_
# belong to this file.

_po_fail() {
  printf '%s: %s\n' "$0" "$1" >&2
  exit 1
}

# List the variables that the given scripts have declared. The environment's are exported
# and bash's own are in capitals, so such a name counts only if a script assigns it,
# and a name that is both never does.
_po_declared() {
  local _po_name _po_file _po_exported _po_text='' _po_assigned
  _po_exported=$'\n'$(compgen -e)$'\n'
  for _po_file; do
    [[ -f $_po_file ]] || _po_file=${_po_file##*/} # a script often changes to its own folder
    if [[ -f $_po_file ]]; then _po_text+=$'\n'$(<"$_po_file"); fi
  done
  compgen -v | while IFS= read -r _po_name; do
    case $_po_name in _* | help_message | IFS) continue ;; esac
    _po_assigned="(^|[[:space:];])$_po_name="
    if [[ $_po_exported == *$'\n'$_po_name$'\n'* ]]; then
      [[ $_po_name == *[[:lower:]]* && $_po_text =~ $_po_assigned ]] || continue
    else
      [[ $_po_name == *[[:lower:]]* || $_po_text =~ $_po_assigned ]] || continue
    fi
    printf ' --%s' "${_po_name//_/-}"
  done
}

_po_is_option() { [[ $1 != *' '* && "$_po_valid " == *" ${1//_/-} "* ]]; }

# Only the name, which is known to be a variable's, is evaluated.
_po_assign() {
  local _po_name=${1#--}
  _po_name=${_po_name//-/_}
  if [[ $(declare -p "$_po_name") == 'declare -a'* ]]; then
    eval "$_po_name+=(\"\$2\")"
    return
  fi
  case ${!_po_name-} in
    true | false) [[ $2 == true || $2 == false ]] || _po_fail "$1 takes true or false, not '$2'" ;;
  esac
  [[ $_po_name != cmd || -n $2 ]] || _po_fail "--cmd is empty: name a queue wrapper, such as run.py"
  eval "$_po_name=\$2"
}

_po_valid=$(_po_declared "${BASH_SOURCE[@]:1}")
_po_options=()
_po_values=()

while [[ ${1-} == --* || ${1-} == -h ]]; do
  if [[ $1 == --help || $1 == -h ]]; then
    if declare -F print_help >/dev/null; then
      print_help
    else
      printf '%s\n' "${help_message:-options:$_po_valid}" >&2
    fi
    exit 0
  fi
  if [[ $1 == *=* ]]; then
    set -- "${1%%=*}" "${1#*=}" "${@:2}"
  elif _po_is_option "$1" && _po_is_option "${2-none}"; then
    _po_fail "$1 needs a value"
  fi
  [[ $1 == --config ]] || _po_is_option "$1" || _po_fail "unknown option $1; choose from$_po_valid"
  [[ $# -ge 2 ]] || _po_fail "$1 needs a value"
  if [[ $1 == --config ]]; then
    [[ -f $2 && -r $2 ]] || _po_fail "cannot read the config file '$2'"
    # A bare name would be looked for on PATH.
    # shellcheck source=/dev/null
    if [[ $2 == */* ]]; then . "$2"; else . "./$2"; fi
  fi
  if _po_is_option "$1"; then
    _po_options+=("$1")
    _po_values+=("$2")
  fi
  shift 2
done

for ((_po_index = 0; _po_index < ${#_po_options[@]}; _po_index++)); do
  _po_assign "${_po_options[_po_index]}" "${_po_values[_po_index]}"
done

unset _po_valid _po_options _po_values _po_index
unset -f _po_fail _po_declared _po_is_option _po_assign
