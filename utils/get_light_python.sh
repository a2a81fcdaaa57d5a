# Source this after setup.sh. It sets $light_python to a Python that scores and decodes but has no torch, and makes
# .venv-light for that the first time. pyctcdecode needs NumPy below 2, which is why it has an environment of its own.
# To use a Python of your own instead, set RNNLM_LIGHT_PYTHON.

light_python=${RNNLM_LIGHT_PYTHON:-$root/.venv-light/bin/python}

if [ -z "${RNNLM_LIGHT_PYTHON:-}" ]; then
  light_packages=(pyctcdecode flashlight-text ${light_extras:-})
  light_stamp=$root/.venv-light/installed${light_extras:+-$light_extras}
  light_wanted=$({ echo "$root" "${light_packages[@]}"; cat "$root/pyproject.toml"; } | cksum)
  if [ ! -x "$light_python" ] || [ "$(cat "$light_stamp" 2>/dev/null)" != "$light_wanted" ]; then
    echo "$0: installing rnnlm-kit without torch into $root/.venv-light" >&2
    "$light_python" -m pip --version >/dev/null 2>&1 || "$python" -m venv --clear "$root/.venv-light"
    PIP_QUIET=1 "$light_python" "$root/utils/install_without_torch.py" --editable "${light_packages[@]}" >&2
    echo "$light_wanted" >"$light_stamp"
  fi
fi

export RNNLM_LIGHT_PYTHON=$light_python
