#!/usr/bin/env bash
# A recogniser for your own data: --corpus is a folder of recordings, a table, or data directories.
# shellcheck disable=SC2034
set -euo pipefail
export PYSPEECH_CALLER=$PWD
cd "$(dirname "$0")"
. ./path.sh
. ./cmd.sh
. "$PYSPEECH_ROOT/utils/stages.sh"

stage=0 stop_stage=5
conf=conf/hybrid.yaml set=() exp='' corpus='' feats='' retrain=false
nj=2 nproc=1 ngpu=0 nodes=1 cmd=''
sweep=() folds='' parallel='' decode=()
. "$PYSPEECH_ROOT/utils/parse_options.sh"
begin "$@"

run_stage 0 data
run_stage 1 features
run_stage 2 targets
run_stage 3 train
run_stage 4 infer
run_stage 5 score
