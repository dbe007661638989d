# Sourced by the scripts that use kernmark as a stranger would: in a scratch folder, with no configuration.

repository=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

touch site.toml
export KERNMARK_SITE=$scratch/site.toml XDG_CONFIG_HOME=$scratch XDG_DATA_HOME=$scratch XDG_STATE_HOME=$scratch
export KERNMARK_CACHE=$repository/target/tmp/cache TMPDIR=$scratch
unset KERNMARK_PLUGIN_PATH CARGO_TARGET_DIR
# Each project keeps its own `target`, but the dependencies that the workspace has compiled are used again.
export CARGO_BUILD_BUILD_DIR=$repository/target
export CARGO_PROFILE_DEV_DEBUG=false CARGO_PROFILE_DEV_DEBUG_ASSERTIONS=false CARGO_PROFILE_DEV_OVERFLOW_CHECKS=true

plugin_kinds=(reporter validator source library database)

fail() {
  echo "error: $*" >&2
  exit 1
}

# quietly COMMAND...: keeps its output in $scratch/output, and shows that only if it fails.
quietly() {
  "$@" >"$scratch/output" 2>&1 || { cat "$scratch/output" >&2; fail "in $PWD: $*"; }
}

# blocks LANGUAGE: the lines of README.md's fenced blocks in that language.
blocks() {
  sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" README.md
}

# follow_readme PROJECT [LINE]: runs its README's commands, except that one, and looks for the output that it promises.
follow_readme() (
  cd "$1"
  quietly bash -euo pipefail -c "$(blocks sh | grep -vxF "${2:-}")"
  [ -n "$(blocks text)" ] || fail "$1/README.md promises no output"
  while read -r promise; do
    grep -qF "$promise" "$scratch/output" || { cat "$scratch/output" >&2; fail "$1: no \`$promise\` in the output"; }
  done < <(blocks text)
)
