# Source this with $root set to the checkout. It puts Kaldi's programs on PATH if they are not there, installing them
# into .kaldi from conda-forge. Where that cannot be done it says so and leaves PATH alone.

if ! command -v rnnlm-sentence-probs >/dev/null; then
  if [ ! -e "$root/.kaldi/complete" ]; then
    conda=$(command -v micromamba || command -v mamba || command -v conda || true)
    if [ -z "$conda" ]; then
      echo "$0: Kaldi was not installed, because there is no micromamba or conda." >&2
    else
      echo "$0: installing Kaldi into $root/.kaldi" >&2
      rm -rf "$root/.kaldi"
      if "$conda" create --yes --quiet --prefix "$root/.kaldi" --override-channels --channel conda-forge \
        'kaldi=5.5.1172=cpu*' >&2; then
        touch "$root/.kaldi/complete"
      else
        echo "$0: Kaldi could not be installed." >&2
      fi
    fi
  fi
  if [ -e "$root/.kaldi/complete" ]; then
    export PATH=$PATH:$root/.kaldi/bin
  fi
fi
