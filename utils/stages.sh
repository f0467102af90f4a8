# shellcheck shell=bash disable=SC2154
# The functions of a recipe's run.sh. Source this file from the recipe's folder.
#
#   begin "$@"             after the options are parsed: set up, check the settings, take the lock.
#                          With --sweep, --folds or --decode, it does that work and ends the script
#   run_stage NUMBER NAME  if the stage is wanted, run local/NUMBER_*.py or .sh, or else the shared script

# shellcheck source=utils/setup.sh
. "$PYSPEECH_ROOT/utils/setup.sh"

# A sweep's points and the folds are each a call of this script again, with its own options too.
_script=${0##*/} _arguments=("$@")
sweep=() folds='' parallel='' decode=() # For a run.sh that does not declare them.

# The first line of a file's opening comment.
_summary() {
  local line
  while IFS= read -r line; do
    [[ $line == '#!'* ]] && continue
    [[ $line != '# '* ]] || printf '%s' "${line#'# '}"
    break
  done <"$1"
}

_configurations() {
  local file
  for file in conf/*.yaml; do
    [[ ! -f $file ]] || printf '  %s\n      %s\n' "$file" "$(_summary "$file")"
  done
}

print_help() {
  cat <<END
usage: ./run.sh [options]

$([[ ! -f run.sh ]] || _summary run.sh)

Stages; those that are finished are skipped:
  0 data      turn the corpus into Kaldi data directories: data/train, dev and test
  1 features  compute features into archives, under data/
  2 targets   make what the network learns to give, and any graph, under data/targets
  3 train     train, or resume training, into exp/NAME/final
  4 infer     run the model on dev, choose its weights there, and run it on test
  5 score     write exp/NAME/results.json and report.html

Options:
  --stage N, --stop-stage N  the first and last stage
  --conf FILE                the system to build; by default $conf
  --set a.b=value            override one setting; may be repeated
  --exp DIR                  where results go; by default exp/NAME for conf/NAME.yaml
  --corpus DIR               the corpus; remembered
  --feats WHO                who makes the features: native, kaldi or existing; remembered
  --retrain true             move the old run aside and train afresh
  --nj N                     jobs in an array
  --nproc N                  training processes on each node
  --ngpu N                   GPUs to ask for on each node, with a process each
  --nodes N                  nodes to train on, under Slurm
  --cmd CMD                  the queue wrapper, in place of those in cmd.sh
  --sweep 'a.b=[x,y]'        train with each value, in exp/NAME/sweep; repeat it for a grid
  --folds N                  cross-validate by speaker, in exp/NAME/folds-N
  --parallel N               points or folds at a time; by default 1 here, and 16 on a cluster
  --decode DIR               decode and score a data directory with the trained experiment,
                             in exp/NAME/decode; may be repeated

Configurations:
$(_configurations)
END
}

begin() {
  (($# == 0)) || _die "unexpected argument '$1'; ./run.sh --help lists the options"
  find_python "$PYSPEECH_ROOT" demo
  # Commands that users put between stages find python, pyspeech and the wrappers by name.
  PATH=$(dirname "$PYSPEECH_PYTHON"):$PATH:$PYSPEECH_ROOT/utils
  if [[ -z $exp ]]; then
    exp=${conf##*/}
    exp=exp/${exp%.*}
  fi
  if [[ -n ${PYSPEECH_PART-} ]]; then # One point or fold, whose --conf holds all of its settings.
    set=() sweep=() folds='' parallel=''
    unset PYSPEECH_PART
  fi
  export cpu_cmd=${cmd:-$cpu_cmd} train_cmd=${cmd:-$train_cmd} # Any stage may have jobs for a GPU.
  _resources=("--exp=$exp" "--nj=$nj" "--nproc=$nproc" "--ngpu=$ngpu" "--nodes=$nodes")
  local word command=(
    "$PYSPEECH_PYTHON" -P -c 'from pyspeech.api.scripts import begin; begin()' "${_resources[@]}"
    "--stage=$stage" "--stop-stage=$stop_stage" "--conf=$conf" "--retrain=$retrain"
    "--cmd=$cpu_cmd" "--train-cmd=$train_cmd" "--caller=$PYSPEECH_CALLER"
    "--corpus=$corpus" ${feats:+"--feats=$feats"} "--script=$_script"
    ${folds:+"--folds=$folds"} ${parallel:+"--parallel=$parallel"}
  )
  for word in ${set[@]+"${set[@]}"}; do command+=("--set=$word"); done
  for word in ${sweep[@]+"${sweep[@]}"}; do command+=("--sweep=$word"); done
  for word in ${decode[@]+"${decode[@]}"}; do command+=("--decode=$word"); done
  for word in ${_arguments[@]+"${_arguments[@]}"}; do command+=("--argument=$word"); done
  if [[ ! -f $exp/lock ]]; then
    "${command[@]}" # Only checks, so that a mistake leaves no folder behind.
    mkdir -p -- "$exp"
  fi
  # The lock belongs to this open file, so it lasts until run.sh ends, however that is.
  exec 9>>"$exp/lock"
  if [[ -n $folds ]] || ((${#sweep[@]} + ${#decode[@]})); then
    _run_and_forward_signals "${command[@]}" --lock 9
    exit
  fi
  "${command[@]}" --lock 9
}

run_stage() {
  local number=$1 name=$2 queue=${cmd:-$cpu_cmd} scripts command status=0
  ((stage <= number && number <= stop_stage)) || return 0
  [[ $name != train ]] || queue=${cmd:-$train_cmd}
  scripts=(local/"$number"_*.py)
  [[ -f ${scripts[0]} ]] || scripts=(local/"$number"_*.sh)
  [[ -f ${scripts[0]} ]] || scripts=("stages/${number}_$name.py")
  [[ -f ${scripts[0]} ]] || scripts=("$PYSPEECH_ROOT/egs/stages/${number}_$name.py")
  ((${#scripts[@]} == 1)) || _die "stage $number has several scripts: ${scripts[*]}"
  [[ -f ${scripts[0]} ]] || _die "stage $number needs a script, local/${number}_$name.py"

  # Kaldi's scripts refuse options that they do not know, so a shell script gets only variables.
  local -x PYSPEECH_EXP=$exp PYSPEECH_NJ=$nj PYSPEECH_CMD=$queue PYSPEECH_CORPUS=$corpus
  if [[ -n $corpus && $corpus != /* && -e $PYSPEECH_CALLER/$corpus ]]; then
    PYSPEECH_CORPUS=$PYSPEECH_CALLER/$corpus
  fi
  command=("$PYSPEECH_PYTHON" "${scripts[0]}" "${_resources[@]}" "--cmd=$queue")
  [[ ${scripts[0]} != *.sh ]] || command=(bash "${scripts[0]}")
  if [[ ${scripts[0]} != local/[124]_* ]]; then
    _run_and_forward_signals "${command[@]}"
    return
  fi
  _stamp_own_stage before "$number" "${scripts[0]}" || status=$?
  ((status != 3)) || return 0 # It finished earlier.
  ((status == 0)) || return "$status"
  _run_and_forward_signals "${command[@]}" || {
    status=$?
    _stamp_own_stage failed "$number" "${scripts[0]}" || true
    return "$status"
  }
  _stamp_own_stage after "$number" "${scripts[0]}"
}

_stamp_own_stage() {
  "$PYSPEECH_PYTHON" -P -c 'from pyspeech.api.scripts import own_stage; own_stage()' \
    "$@" "${_resources[@]}" "--cmd=${cmd:-$cpu_cmd}"
}

# bash holds a trap back until a foreground command ends, so the command runs in the background.
_run_and_forward_signals() {
  local pid target status=0 interrupted=false without=''
  if [[ $1 == bash ]]; then
    # A shell script passes no signal on, so it gets a process group, which is signalled whole.
    set -m
    "$@" </dev/null &
    pid=$! target=-$!
    set +m
  else
    "$@" <&0 &
    pid=$! target=$!
  fi
  trap 'interrupted=true; kill -TERM -- "$target" 2>/dev/null || true' INT TERM USR1
  while
    wait "$pid" && status=0 || status=$?
    kill -0 "$pid" 2>/dev/null
  do :; done
  trap - INT TERM USR1
  if $interrupted; then
    [[ $retrain == true ]] && without=', without --retrain,'
    echo "Stopped. The same command$without goes on from here." >&2
    exit 130
  fi
  return "$status"
}
