#!/usr/bin/env bash
# Install ESPnet 202511 in DIR, for against_espnet.py. Run it with pyspeech's Python 3.11 and
# micromamba on PATH. ESPnet borrows that Python's torch, so that both sides run on one build.
set -euo pipefail
if [[ $# != 1 ]]; then
  echo "usage: $0 DIR" >&2
  exit 2
fi

python -m venv "$1"
home=$(cd "$1" && pwd)
packages=$("$home/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
python -c 'import pathlib, torch; print(pathlib.Path(torch.__file__).parents[1])' \
  >"$packages/torch.pth"

# ESPnet's own list of requirements would replace torch. These are what recognition imports.
"$home/bin/pip" install --quiet --no-deps espnet==202511
"$home/bin/pip" install --quiet --no-warn-conflicts torch==2.13.0 \
  asteroid_filterbanks==0.4.0 ci_sdr configargparse editdistance einops espnet_tts_frontend \
  fast-bss-eval==0.1.3 h5py humanfriendly hydra-core 'importlib-metadata<5' jamo==0.4.1 kaldiio \
  'librosa>=0.10.2' nltk 'numpy>=2' opt-einsum packaging PyYAML scipy sentencepiece==0.2.0 \
  soundfile torch_complex typeguard

# ESPnet imports torchaudio, though it has no use for it on stored features.
micromamba create --yes --quiet --no-deps --prefix "$home/torchaudio" --channel conda-forge \
  'torchaudio=2.10.0=cpu_py311*'
echo "$home/torchaudio/lib/python3.11/site-packages" >"$packages/torchaudio.pth"

# Empty archives stop NLTK from fetching data that only synthesis reads.
for archive in taggers/averaged_perceptron_tagger_eng corpora/cmudict; do
  mkdir -p "$home/nltk_data/${archive%/*}"
  python -m zipfile --create "$home/nltk_data/$archive.zip" /dev/null
done

"$home/bin/python" -c 'import espnet2.bin.asr_inference'
echo "ESPnet's Python is $home/bin/python"
