#!/bin/sh
# Runs the example from start to end in a new folder, on the script: no key, no network.
# Usage: demo.sh PATH_TO_SWARMKIT
set -eu

program=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
workspace=$(mktemp -d "${TMPDIR:-/tmp}/swarmkit-demo.XXXXXX")
(cd "$(dirname "$0")" && cp -R code-review-swarm.yaml script.yaml pr-diff.json repo "$workspace")
sed 's/^model: {fallback_script/model: {script/' "$(dirname "$0")/workspace.yaml" >"$workspace/workspace.yaml"
cd "$workspace"
unset SWARMKIT_WORKSPACE SWARMKIT_SERVER ANTHROPIC_API_KEY OPENAI_API_KEY OPENAI_BASE_URL OLLAMA_HOST

show() {
	printf '\n$ swarmkit'
	for argument; do
		case $argument in
		*" "*) printf ' "%s"' "$argument" ;;
		*) printf ' %s' "$argument" ;;
		esac
	done
	printf '\n'
	"$program" "$@" --pretty
}

# first KEY prints the start of the first id under that key in JSON lines.
first() { sed -n "1s/.*\"$1\":\"\([^\"]\{8\}\).*/\1/p"; }

# Status 3 means that the run waits for a person.
show run code-review-swarm.yaml --input @pr-diff.json --no-wait || [ $? -eq 3 ]
run=$("$program" status --json | first run_id)
show review list
show review approve "$("$program" review list --json | first request_event_id)" --comment "Approved by the demo script."
show run --resume "$run"
show status --all
show why "$run"
show ask --run "$run" "what's costing the most?"

cat <<END

The model's answers and prices were scripted; the pipeline and the log are real.
To look further:
  export SWARMKIT_WORKSPACE=$workspace
  $program trace $run
  $program logs $run
END
