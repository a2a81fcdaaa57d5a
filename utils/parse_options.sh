# Source this after setting $usage, $options (names with `_`) and a default for each of those.
# It takes `--name value` pairs off the front of "$@", as Kaldi's recipes do.

while [[ ${1:-} == -?* ]]; do
  if [[ $1 == -h || $1 == --help ]]; then
    echo "$usage"
    exit 0
  fi
  option=${1#--}
  [[ $option != *=* ]] || set -- "${option%%=*}" "${option#*=}" "${@:2}"
  option=${option%%=*}
  option=${option//-/_}
  if [[ " $options " != *" $option "* || $# -lt 2 ]]; then
    echo "$0: '$1' is not an option, or lacks its value; see --help." >&2
    exit 2
  fi
  if [[ $option == *stage && ! $2 =~ ^-?[0-9]+$ ]]; then
    echo "$0: $1 cannot be '$2'; give a whole number." >&2
    exit 2
  fi
  printf -v "$option" %s "$2"
  shift 2
done
