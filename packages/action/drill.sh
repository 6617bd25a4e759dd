#!/usr/bin/env bash
# The drill step of action.yml. faultdrill itself writes the job summary and the annotations.
set -uo pipefail

# Split and expanded on purpose, so that `shards/*` names the folders to merge.
# shellcheck disable=SC2206
arguments=("$DRILL_COMMAND" --out "$DRILL_OUT" $DRILL_ARGS)
[ "$DRILL_COMMAND" = report ] || arguments+=(--config "$DRILL_CONFIG")
[ -z "$DRILL_SHARD" ] || arguments+=(--shard "$DRILL_SHARD")

faultdrill "${arguments[@]}"
status=$?
{
  echo "exit-code=$status"
  echo "artifact=$DRILL_ARTIFACT${DRILL_SHARD:+-shard-${DRILL_SHARD%/*}}"
} >>"$GITHUB_OUTPUT"
exit "$status"
