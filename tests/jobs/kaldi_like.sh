# shellcheck shell=bash
# Treats its arguments as Kaldi's wrappers do, faults and all: the variable is replaced
# everywhere, the log's path is not quoted, and the command is expanded once for the header.

while [[ $1 == --* ]]; do shift 2; done
variable=no_variable last=1
if [[ $1 =~ ^([A-Za-z_]+)=1:([0-9]+)$ ]]; then
  variable=${BASH_REMATCH[1]} last=${BASH_REMATCH[2]}
  shift
fi
pattern=$1
shift

line=
for word; do
  if [[ $word =~ ^[^[:space:]]+$ ]]; then
    line+="$word "
  elif [[ $word == *\"* ]]; then
    line+="'$word' "
  else
    line+="\"$word\" "
  fi
done

children=()
for ((task = 1; task <= last; task++)); do
  log=${pattern//$variable/$task} command=${line//$variable/$task}
  bash -c "cat >$log <<END
# $command
END
    ( $command ) >>$log 2>&1
    code=\$?
    echo \"# Ended (code \$code) at some time\" >>$log
    exit \$code" &
  children+=($!)
done

failed=0
for child in "${children[@]}"; do wait "$child" || failed=$((failed + 1)); done
if ((failed)); then
  echo "run.pl: $failed / $last failed, log is in ${pattern//$variable/*}" >&2
  exit 1
fi
