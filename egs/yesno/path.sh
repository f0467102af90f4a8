# shellcheck shell=bash
# Where things are. Sourced from this folder by run.sh, and by jobs on a cluster.

# export KALDI_ROOT=/path/to/kaldi    # for --feats kaldi and decode.decoder=kaldi
# export PYSPEECH_NO_PIPES=1          # refuse to run the commands that a wav.scp may hold

# The nearest folder with utils/: a checkout, or a recipe that `pyspeech new` copied.
PYSPEECH_ROOT=$PWD
until [[ -f $PYSPEECH_ROOT/utils/stages.sh || $PYSPEECH_ROOT == / ]]; do
  PYSPEECH_ROOT=$(dirname "$PYSPEECH_ROOT")
done
export PYSPEECH_ROOT
