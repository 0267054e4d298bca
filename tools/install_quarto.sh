#!/bin/sh
# Put conda-forge's Quarto behind .venv/bin/quarto. It runs only inside its own environment.
set -eu
command -v micromamba >/dev/null || { echo "Install Quarto (quarto.org), or micromamba to have it fetched." >&2; exit 2; }
case $PWD in
  *" "*) prefix=${XDG_CACHE_HOME:-$HOME/.cache}/eb_nbdev/quarto ;; # that build cannot start from a path with a space
  *) prefix=$PWD/.venv/quarto ;;
esac
[ -x "$prefix/bin/quarto" ] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge quarto
printf '#!/bin/sh\nexec micromamba run --prefix "%s" "%s/bin/quarto" "$@"\n' "$prefix" "$prefix" >.venv/bin/quarto
chmod +x .venv/bin/quarto
