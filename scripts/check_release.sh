#!/usr/bin/env bash
# Builds the last commit, installs it outside the checkout, and tries it. CONTRIBUTING.md has the details.
# Usage: check_release.sh [--smoke] [wheel] [sdist] [git]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH VIRTUAL_ENV "${!STREAMNB_@}"
oldest=${OLDEST_PYTHON:-3.11} newest=${NEWEST_PYTHON:-3.15}

# The parts that lean most on their libraries.
tests=(
  tests/{model,files,client,evaluation} tests/store/test_connection.py tests/worker/test_feedback.py
  tests/bot/test_webhooks.py tests/web/test_api.py tests/cli/test_commands.py tests/channels/test_slack.py
)
if [[ ${1:-} == --smoke ]]; then
  tests=()
  shift
fi
(($#)) || set -- wheel sdist git

git clone --quiet "$root" "$work/source"
uv build --quiet "$work/source" --out-dir "$work/dist"
wheel=$(echo "$work"/dist/*.whl) sdist=$(echo "$work"/dist/*.tar.gz)
tracked() { git -C "$work/source" ls-files "$@" | sort; }
diff <(tracked streamnb) <(python3 -m zipfile --list "$wheel" | awk 'NR > 1 && !/dist-info/ {print $1}' | sort)
diff <(tracked ':!.ci') <(tar --list --file "$sdist" | cut -d/ -f2- | grep -vx PKG-INFO | sort)

# The tests get a folder without the package, so that they import the installed one.
mkdir "$work/elsewhere"
cp -r "$work"/source/{tests,examples,workers,pyproject.toml} "$work/elsewhere"
cd "$work/elsewhere"

try() (
  name=$1 package=$2 python=$3 resolution=$4
  uv venv --quiet --python "$python" "$work/$name"
  export VIRTUAL_ENV=$work/$name PATH=$work/$name/bin:$PATH STREAMNB_DATA_DIR=$work/$name/data
  # Listed from pyproject.toml, the dependencies are direct, which is what `lowest-direct` lowers.
  install() { uv pip install --quiet --resolution "$resolution" -r "$work/source/pyproject.toml" "$@"; }
  install "$package"
  echo "== $name: $(python --version), $(uv pip freeze --quiet | grep -E '^(numba|numpy|pydantic|fastapi|redis)==' | xargs)"
  python workers/warm_up.py
  export NUMBA_CACHE_DIR=$work/$name/compiled-late
  python "$work/source/scripts/smoke.py"
  if [[ $name != git ]] && ((${#tests[@]})); then
    install --extra test
    pytest -q -x -p no:cacheprovider -k "not fake_rig" "${tests[@]}"
  fi
  if [[ -e $NUMBA_CACHE_DIR ]]; then
    echo "workers/warm_up.py left these to compile later: $(ls "$NUMBA_CACHE_DIR")"
    exit 1
  fi
)

for name; do
  case $name in
    wheel) try wheel "$wheel" "$oldest" lowest-direct ;;
    sdist) try sdist "$sdist" "$newest" highest ;;
    git) try git "git+file://$work/source" "$oldest" highest ;;
    *) echo "There is no check named $name. Choose wheel, sdist or git." && exit 2 ;;
  esac
done
mkdir -p "$root/dist"
cp "$wheel" "$sdist" "$root/dist"
